from unittest.mock import Mock

import pytest

from covey.client.base.state import StateFolder
from covey.client.federation.member import INHERITED_MODEL
from covey.client.run import succession
from covey.client.training.privacy_settings import ACCOUNT


@pytest.mark.parametrize("joined", [["first"], ["first", "second"]])
def test_a_member_inherits_from_the_last_federation_that_it_joined(tmp_path, monkeypatch, joined):
    for name in joined:
        with StateFolder(tmp_path / name) as earlier:
            earlier.write(ACCOUNT, name.encode())
            earlier.write("rounds/2/committed.safetensors", name.encode())
    chain = Mock(contract=lambda _, address: Mock(events=Mock(MemberRegistered=address)))
    monkeypatch.setattr(succession, "read_events", lambda _, at, *__, **___: at in joined)
    monkeypatch.setattr(succession, "describe", Mock())
    monkeypatch.setattr(succession, "Membership", lambda *_: Mock(peer=lambda _: None))
    monkeypatch.setattr(
        succession, "commands_of", lambda _: Mock(progress=lambda *_: Mock(round=2))
    )
    project = Mock(state_path=lambda _, address: tmp_path / address)
    manifest = Mock(protocol="exchange", follows=("first", "second"))
    with StateFolder(tmp_path / "third") as state:
        succession.as_heir(Mock(project=project, chain=chain, manifest=manifest, state=state))
        assert state.read(ACCOUNT) == state.read(INHERITED_MODEL) == joined[-1].encode()
