"""Small federations on a table, for tests that start real members."""

import numpy as np

from covey.client.data.examples import RawData
from covey.client.run.local import LocalFederation

FEATURES = ("age", "pulse", "weight", "pressure")


def skip_time(local_chain, seconds):
    """Put a local chain's clock forward."""
    miner, now = local_chain._miner, local_chain._miner._now
    miner._now = lambda: now() + seconds


def table(rows, seed, rare=0.5):
    """Two classes that a small network tells apart. `rare` is the share of the ill."""
    ill = np.arange(rows) < round(rows * rare)
    values = np.random.default_rng(seed).normal(size=(rows, len(FEATURES))) + 2.0 * ill[:, None]
    return RawData(values, np.where(ill, "ill", "healthy"), FEATURES, "a test table")


def table_federation(folder, parties, rounds=1, rare=0.5, engine="anvil", **exchange):
    settings = {"exchange": {"rounds": rounds, **exchange}, "training": {"epochs": 20}}
    pool = table(40 * (rounds + 2), seed=0, rare=rare)
    shares = [table(200, seed=party + 1, rare=rare) for party in range(parties)]
    return LocalFederation(folder, engine, settings, "mlp", pool, shares, setup_power=12)
