"""The example of `covey init` with an encoder: made-up messages to a clinic, by who answers."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from covey.client.base.settings import InvalidConfig
from covey.client.data.writers import write_rows
from covey.client.project.folder import Project
from covey.client.project.scaffold import template, write_project

ENCODER_EXAMPLE = "encoder"

_PARTIES, _POOL, _SHARE = 3, 600, 200
_OPENINGS = ("", "Hello. ", "Good morning. ", "Sorry to write again. ", "A quick question. ")
_CLOSINGS = ("", " Thank you.", " It is rather urgent.", " Please call me.", " No hurry.")
_TOPICS = ("back", "heart", "knee", "skin", "thyroid", "asthma", "diabetes", "migraine")
_REQUESTS = {
    "appointments": (
        "Can I move my {} check-up to another day?",
        "I would like to see a doctor about my {} soon.",
        "I cannot come to the {} clinic on Friday.",
        "Is there an earlier slot for my {} scan?",
        "What time am I expected for the {} test?",
        "Please cancel my visit about the {} treatment.",
    ),
    "billing": (
        "I was charged twice for my {} check-up.",
        "Does my insurance cover the {} tablets?",
        "How much will the {} scan cost me?",
        "The invoice for the {} test looks wrong.",
        "Can I pay for the {} treatment in instalments?",
        "I need a receipt from the {} clinic.",
    ),
    "pharmacy": (
        "I have run out of my {} tablets.",
        "Could you renew the prescription for my {}?",
        "The new {} medicine makes me dizzy.",
        "Should I take the {} pills before the test?",
        "I missed a dose of my {} treatment.",
        "Is there a generic version of my {} drug?",
    ),
    "results": (
        "Has the report on my {} scan come back?",
        "What do the numbers of my {} test mean?",
        "Nobody has told me what the {} check-up found.",
        "Could you send me the laboratory values for my {}?",
        "Are my {} readings better since the treatment?",
        "Did the {} clinic see anything abnormal?",
    ),
}


def write_encoder_example(folder: Path, settings: Mapping[str, Any]) -> Project:
    """Write the project. `settings` are keys of covey.toml, and replace the example's own."""
    if (folder / "data").exists():
        raise InvalidConfig(f"{folder / 'data'} exists, and is never overwritten")
    pool = "data/sample-pool.csv"
    own = {
        "model": {"encoder": "sentence-transformers/all-MiniLM-L6-v2"},
        "data": {"label": "desk", "text": "message"},
        "party": {"data": "data/sample-party-1.csv"},
        "organizer": {"pool": pool, "shareable": pool},
    }
    tables = {name: {**table, **settings.get(name, {})} for name, table in own.items()}
    project = write_project(folder, {**settings, **tables}, template("model.py"))
    _write_messages(folder)
    return project


def _write_messages(folder: Path) -> None:
    """Write a pool and three parties' messages. Each party knows only some ways to ask."""
    rng = np.random.RandomState(0)  # whose numbers never change between versions of NumPy
    rows = [
        (way, opening + request.format(topic) + closing, desk)
        for desk, requests in _REQUESTS.items()
        for way, request in enumerate(requests)
        for opening, topic, closing in product(_OPENINGS, _TOPICS, _CLOSINGS)
    ]
    rows = [rows[place] for place in rng.permutation(len(rows))]
    parts = {"pool": rows[:_POOL]}
    for party in range(_PARTIES):
        own = [row for row in rows[_POOL:] if row[0] % _PARTIES == party]
        parts[f"party-{party + 1}"] = own[:_SHARE]
    for name, part in parts.items():
        path = folder / "data" / f"sample-{name}.csv"
        write_rows(path, ["message", "desk"], (row[1:] for row in part))
