"""A chain of format version 1 keeps opening. If this fails, fix the code, never the files."""

import json
import shutil

import pytest

from covey.client.base.state import StateError
from covey.client.chain.connection import Chain
from covey.client.devnet.chain import GRANT, LocalChain
from tests.stored.files import FUNDED, VERSION_1


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(VERSION_1 / "chain", tmp_path / "chain")


def test_a_stored_chain_gives_the_same_block_and_goes_on(folder):
    kept, newcomer = json.loads((folder / "blocks.jsonl").read_text()), "0x" + "22" * 20
    with LocalChain("anvil", [newcomer], folder=folder) as local:
        chain = Chain(local.url)
        assert f"0x{chain.block(1).hash.hex()}" == kept["hash"]
        assert [chain.web3.eth.get_balance(each) for each in (FUNDED, newcomer)] == [GRANT] * 2


def test_a_chain_of_another_version_is_refused_by_name(folder):
    (folder / "covey-state.json").write_text('{"version": 2}')
    with pytest.raises(StateError, match="format version 2"):
        LocalChain("anvil", folder=folder).__enter__()
