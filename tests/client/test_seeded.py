import secrets

import numpy as np
from eth_account import Account

from covey.client.base.state import StateFolder
from covey.client.relay.hold_out import hold_out_key
from covey.prover.bn254.field import random_scalar
from tests.client.seeded import injected


def draws(folder):
    with StateFolder(folder) as state:
        key = hold_out_key(state)
    return key, Account.create().address, np.random.default_rng().random(), secrets.randbits(64)


def test_injected_draws_repeat_for_one_member_and_end_with_the_block(tmp_path):
    with injected("a"):
        first, blinder = draws(tmp_path / "1"), random_scalar()
    with injected("a"):
        assert draws(tmp_path / "2") == first
        assert random_scalar() != blinder
    with injected("b"):
        assert set(draws(tmp_path / "3")).isdisjoint(first)
    assert set(draws(tmp_path / "4")).isdisjoint(first)
