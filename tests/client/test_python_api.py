"""The Python API, as a notebook uses it."""

import _thread
import asyncio
import json
import logging
import re
import shutil
import signal
import subprocess
import sys
import threading

import pytest
from eth_account import Account

from covey.client import api
from covey.client.chain.errors import ChainError
from covey.client.relay.commands import NothingAccepted
from scripts.toolchain.environment import ROOT

PATIENCE = 300


def test_the_documented_federation_runs_under_an_event_loop(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL
    )
    threads, names = set(threading.enumerate()), {}

    async def cell():
        exec(example, names)

    asyncio.run(cell())
    status, files = capfd.readouterr().out.splitlines()
    assert status.startswith("finished Audit clean")
    assert "model.onnx" in files
    exported = names["exported"]
    assert (exported.round, exported.origin["party"]) == (2, names["a"].address)
    assert all(file.exists() for file in exported.files)
    assert names["b"].address in (tmp_path / "report.html").read_text()
    assert "gateway" not in {thread.name for thread in set(threading.enumerate()) - threads}


def test_importing_it_loads_neither_torch_nor_web3_and_every_name_is_there():
    code = "import json, sys; from covey.client.api import prove; print(json.dumps([*sys.modules]))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert {"torch", "web3", "click", "rich"}.isdisjoint(loaded)
    assert all(callable(getattr(api, name)) for name in api.__all__)
    assert not hasattr(api, "nothing")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"example": "iris"}, "no example"), ({"relay": {"round": 3}}, "relay.round: there is no")],
)
def test_bad_settings_leave_no_project_behind(tmp_path, arguments, cause):
    with pytest.raises(api.CoveyError, match=cause):
        api.new_project(tmp_path / "project", **arguments)
    assert not (tmp_path / "project").exists()


def test_a_chain_is_not_shared_over_plain_http_nor_a_setup_replaced(tmp_path):
    with pytest.raises(ChainError, match="plain HTTP"):
        api.local_chain(tmp_path / "chain", listen="0.0.0.0:0")
    api.new_setup(tmp_path / "setup.srs", 2)
    with pytest.raises(api.CoveyError, match="exists"):
        api.new_setup(tmp_path / "setup.srs", 2)


class Relay:
    """A deployed relay of two admitted members, on the sample table."""

    def __init__(self, folder, chain, **settings):
        self.organizer, *self.keys = (Account.create() for _ in range(3))
        chain.fund(self.organizer.address)
        relay = {"rounds": 1, "tries": 1, "pause": 0}
        self.project = api.new_project(
            folder,
            example="breast-cancer",
            protocol="relay",
            chain={"url": chain.url},
            relay=relay,
            **settings,
        )
        api.new_setup(folder / "setup.srs", 12)
        self.code = folder / "model.py"

    def deploy(self):
        api.deploy(self.project, self.organizer)
        api.admit(self.project, self.organizer, *(key.address for key in self.keys))
        self.observer = api.watch(self.project)
        return self

    def run(self):
        with api.Background() as members:
            members.start(api.run_organizer, self.project, self.organizer)
            for key in self.keys:
                members.start(api.run_party, self.project, key, consent=True)
            assert members.wait(PATIENCE)
        return self

    def edit(self, old, new):
        assert old in self.code.read_text()
        self.code.write_text(self.code.read_text().replace(old, new))

    def export(self):
        return api.export(self.project, self.project.folder / "out", party=self.keys[0].address)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chain")
    with api.local_chain(folder) as chain:
        yield chain


@pytest.fixture
def relay(chain, tmp_path):
    return Relay(tmp_path, chain, training={"epochs": 20})


def test_a_party_joins_only_with_consent_and_the_deployed_model(relay):
    project, key = relay.deploy().project, relay.keys[0]
    with pytest.raises(api.NotJoined, match="every member gets the whole"):
        api.run_party(project, key)
    for consent in ("no", 1, print, lambda _: "no"):
        with pytest.raises(api.NotJoined):
            api.run_party(project, key, consent=consent)
    relay.edit("ReLU", "Tanh")
    with api.Background() as members:
        members.start(api.run_party, project, key, consent=True)
        with pytest.raises(api.CoveyError, match=r"model\.py is not the model that was deployed"):
            members.wait(PATIENCE)
    assert relay.observer.chain.web3.eth.get_transaction_count(key.address) == 0


def test_a_relay_without_a_setup_is_given_the_command(relay):
    (relay.project.folder / "setup.srs").unlink()
    with pytest.raises(api.CoveyError, match=r"`covey setup new --power 16 -o setup\.srs`"):
        relay.deploy()


def test_a_model_that_differs_each_time_is_not_deployed(relay):
    relay.code.write_text(
        "import torch\n"
        "class Projected(torch.nn.Linear):\n"
        "    def forward(self, x):\n"
        "        return super().forward(x * self.mask)\n"
        "def build_model(shape, classes):\n"
        "    model = Projected(*shape, classes)\n"
        "    model.mask = torch.randn(shape)\n"
        "    return model\n"
    )
    with pytest.raises(api.CoveyError, match="another function each time"):
        relay.deploy()
    assert not relay.project.deployment_file.exists()


@pytest.fixture
def ctrl_c_heeded():
    """A shell's background jobs, this test run perhaps among them, ignore the signal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("ctrl_c_heeded")
def test_stopped_members_carry_on_and_only_a_sound_model_is_exported(relay, caplog):
    project, key, observer = relay.deploy().project, relay.keys[0], relay.observer
    with pytest.raises(NothingAccepted, match="no proposal yet"):
        relay.export()

    def press_ctrl_c_once_joined():
        observer.chain.wait_until(lambda: observer.members()[key.address])
        _thread.interrupt_main()

    with api.Background() as members:
        members.start(api.run_organizer, project, relay.organizer)
        threading.Thread(target=press_ctrl_c_once_joined, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            api.run_party(project, key, consent=True)  # It would wait for the other member.
        assert not members.wait(timeout=0)
    assert relay.run().observer.status().details["accepted"] == 1
    assert "another state folder" not in caplog.text

    (weights,) = (project.state_path(key.address) / "models").iterdir()
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    with pytest.raises(api.CoveyError, match="is damaged"):
        relay.export()
    weights.write_bytes(whole)
    for old, new in [("ReLU", "LeakyReLU"), ("32", "33")]:
        relay.edit(old, new)
        with pytest.raises(api.CoveyError, match=r"model\.py is not the model that was deployed"):
            relay.export()
        relay.edit(new, old)
    relay.edit("import math", "import math  # a comment changes nothing")
    assert relay.export().round == 1

    shutil.rmtree(project.state_path(key.address))
    api.run_party(project, key, consent=True)
    assert "joined from another state folder" in caplog.text


def test_a_relay_that_accepted_nothing_is_no_success(relay, caplog):
    with relay.code.open("a") as code:
        code.write("\n\ndef training_step(model, optimiser, x, y):\n    pass\n")
    with caplog.at_level(logging.WARNING):
        relay.deploy().run()
    assert "without accepting any proposal" in caplog.text
    with pytest.raises(NothingAccepted, match="accepted no proposal, so"):
        relay.export()
    assert not (relay.project.folder / "out").exists()
