import time
from contextlib import ExitStack

import pytest
from eth_account import Account

from covey.client.base.state import StateFolder
from covey.client.chain.artifacts import Artifact
from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.devnet.engines import ENGINES
from covey.client.devnet.process import running_engine
from scripts.build_artifacts import TEST_ONLY, compile_contract
from tests.client.chain.faulty_link import FaultyLink


@pytest.fixture(scope="session")
def tally_artifact():
    compiled = compile_contract(TEST_ONLY / "Tally.sol")
    return Artifact("Tally", compiled["abi"], compiled["bytecode"])


@pytest.fixture(scope="session")
def bare_engines():
    """Engines with their administrative methods, each started when first asked for."""
    started = {}
    with ExitStack() as stack:

        def start(name):
            if name not in started:
                running = running_engine(ENGINES[name], 4321, int(time.time()))
                started[name] = stack.enter_context(running)
            return started[name]

        yield start


@pytest.fixture
def engine_name():
    return "anvil"


@pytest.fixture
def engine(bare_engines, engine_name):
    rpc = bare_engines(engine_name)
    yield rpc
    if engine_name == "anvil":
        rpc.ask("evm_setIntervalMining", 0)
        rpc.ask("anvil_dropAllTransactions")
        rpc.ask("evm_setAutomine", True)


@pytest.fixture
def account(engine, engine_name):
    account = Account.create()
    engine.ask(ENGINES[engine_name].set_balance, account.address, hex(10**21))
    return account


@pytest.fixture
def link(engine):
    with FaultyLink(f"http://{engine.host}") as link:
        yield link


@pytest.fixture
def chain(link):
    return Chain(link.url, patience=30)


@pytest.fixture
def state(tmp_path):
    with StateFolder(tmp_path / "state") as state:
        yield state


@pytest.fixture
def sender(chain, account, state):
    return Sender(chain, account, state)


@pytest.fixture
def tally(sender, tally_artifact):
    return sender.deploy("tally", tally_artifact)
