"""covey.toml, edited after `covey deploy`."""

import pytest

from covey.client.base.settings import InvalidConfig
from covey.client.project.config import parse_config
from covey.client.project.folder import Project
from covey.client.run.deployment import deploy
from covey.client.run.local import LocalFederation
from covey.client.run.members import run_organizer, run_party
from covey.client.run.protocols import check_can_run
from tests.client.federations import table


@pytest.fixture(scope="module", params=["exchange", "relay"])
def local(request, tmp_path_factory):
    settings = {"protocol": request.param, "exchange": {"rounds": 2, "share": 0.7}}
    folder, data = tmp_path_factory.mktemp("fixed"), (table(160, 0), [table(50, 1)])
    with LocalFederation(folder, "anvil", settings, "mlp", *data, setup_power=12) as local:
        yield local


FORBIDDING = {
    "exchange": {"rounds": 1, "share": 0.5, "probes": 8, "test_inputs": 32, "minimum_score": 0.2},
    "relay": {"rounds": 5, "tries": 1, "threshold": 0.1},
}
HARMLESS = {
    "exchange": {"rounds": 3, "share": 0.9, "score": "count", "deadlines": {"prove": 7}},
    "relay": {"tries": 3, "test": "wilcoxon", "deadlines": {"seal": 7}},
}


def test_the_file_as_it_was_deployed_passes_without_a_word(local, caplog):
    check_can_run(local.project)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("command", [run_organizer, run_party, deploy])
def test_a_column_that_is_ignored_too_late_stops_every_command(local, command):
    with pytest.raises(InvalidConfig, match=r"data\.ignore names 'pulse'"):
        command(local.project.overridden({"data.ignore": [" Pulse"]}), local.organizer)


def test_what_the_file_now_forbids_is_refused(local):
    protocol = local.project.config.protocol
    for key, value in FORBIDDING[protocol].items():
        with pytest.raises(InvalidConfig, match=f"{protocol}.{key} is {value} here, but the fed"):
            check_can_run(local.project.overridden({f"{protocol}.{key}": value}))


def test_every_other_difference_is_named(local, caplog):
    protocol = local.project.config.protocol
    edits = {f"{protocol}.{key}": value for key, value in HARMLESS[protocol].items()}
    edits |= {"data.ignore": ["pluse"], "data.classes": ["ill", "healthy", "dead"]}
    check_can_run(local.project.overridden(edits))
    assert [key for key in edits if key not in caplog.text] == []


def test_a_key_that_was_never_set_refuses_nobody(local, caplog):
    config = local.project.config
    bare = {"version": 1, "protocol": config.protocol, "chain": {"url": config.chain.url}}
    check_can_run(Project(local.project.folder, parse_config(bare, "a bare file")))
    assert ("exchange.share is 0.5 here" in caplog.text) == (config.protocol == "exchange")
