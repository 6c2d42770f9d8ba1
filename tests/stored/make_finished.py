"""Plays a small federation of each protocol to its end, and keeps its project, chain and export.

The relay adds hidden sums on a mixed table, whose schema comes from the sites' summaries. The
exchange reads text through an encoder of its own, under a privacy budget.
"""

import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from covey.client import api
from covey.client.base.state import StateFolder
from covey.client.data.sources import read_data
from covey.client.data.summary import summarise
from tests.client.data.test_mixed_tables import visits
from tests.stored import network
from tests.stored.files import ENCODER, PASSPHRASE, PRIVACY

LEFT_OUT = ("tls", ".*", "__pycache__", "setup.srs", "*.lock", "party-[23].*")
ENCODER_CODE = """

def build_encoder():
    return lambda texts: [[text.count(letter) for letter in "aeiu"] for text in texts]
"""


def records(seed):
    table = pd.concat([visits(3 * seed + part) for part in range(3)], ignore_index=True)
    return table.assign(y=np.where(table["age"] > 55, "ill", "well"))


def notes(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=100)
    counts = rng.integers(1, 9, size=(100, 4)) + 3 * np.outer(labels, [1, 0, 0, 1])
    texts = ["".join(np.repeat([*"aeiu"], row)) for row in counts]
    return pd.DataFrame({"note": texts, "y": np.array(["well", "ill"])[labels]})


def relay_project(folder):
    summaries = [f"site-{site}.json" for site in (1, 2, 3)]
    relay = {"rounds": 2, "pause": 0, "sealed_examples": 20}
    api.new_project(
        folder, example=None, protocol="relay", relay=relay, organizer={"summaries": summaries}
    )
    tables = [records(site) for site in range(3)]
    for name, table in zip(summaries, tables, strict=True):
        (folder / name).write_text(summarise(read_data(table, label="y")).text())
    return tables


def exchange_project(folder):
    api.new_project(
        folder,
        example=None,
        model={"encoder": ENCODER},
        data={"label": "y"},
        organizer={"pool": "pool.csv", "shareable": "pool.csv"},
        exchange={"rounds": 1, "probes": 8, "test_inputs": 32},
        privacy=PRIVACY,
    )
    notes(0).to_csv(folder / "pool.csv", index=False)
    return [notes(1), notes(2)]


def play(folder, tables):
    """Run all members, export the first party's model, and return what Covey said of it all."""
    organizer = api.new_key(folder / "key.json", PASSPHRASE)
    parties = {}
    for number, table in enumerate(tables, start=1):
        table.to_csv(data := folder / f"party-{number}.csv", index=False)
        parties[data] = api.new_key(folder / f"party-{number}.key.json", PASSPHRASE)
    addresses = [key.address for key in parties.values()]
    with api.local_chain(folder / "chain", fund=[organizer.address]) as chain:
        project = api.open_project(folder).overridden({"chain.url": chain.url})
        api.deploy(project, organizer)
        api.admit(project, organizer, *addresses)
        with api.Background() as members:
            members.start(api.run_organizer, project, organizer)
            for data, key in parties.items():
                members.start(api.run_party, project, key, consent=True, data=data)
            members.wait()
        exported = api.export(project, folder / "export", party=addresses[0], calibrated=True)
        return {"export": {"party": addresses[0]}, **said_of(project), **said_of_model(exported)}


def said_of(project):
    federation = api.watch(project)
    status = federation.status()
    return {"phase": status.phase, "scores": status.scores, "audit": federation.audit().summary}


def said_of_model(model):
    results = json.loads(json.dumps(list(map(asdict, model.results))))
    return {"round": model.round, "score": model.score, "results": results}


def answers_of(folder):
    """The stored export's probabilities for the first party's rows."""
    encoder = api.open_project(folder).config.model.encoder and f"{folder}/{ENCODER}"
    return api.predict(folder / "export", folder / "party-1.csv", encoder=encoder).probabilities


def make(folder):
    """`folder` holds the set-up."""
    for protocol, write_project in ("relay", relay_project), ("exchange", exchange_project):
        with tempfile.TemporaryDirectory() as scratch:
            project = Path(scratch) / protocol
            tables = write_project(project)
            (project / "model.py").write_text(Path(network.__file__).read_text() + ENCODER_CODE)
            shutil.copy(folder / "setup.srs", project)
            facts = play(project, tables) | {"answers": answers_of(project)[:5].tolist()}
            for journal in project.glob("state/*/*/transactions/*"):
                for path in sorted(journal.iterdir(), key=lambda one: one.stat().st_size)[1:]:
                    path.unlink()  # The shortest shows the format.
            for note in project.glob("state/*/*/data-settings"):
                with StateFolder(note.parent) as state:  # The scratch folder's name means nothing.
                    state.write(note.name, state.read(note.name).replace(bytes(project), b"."))
            (project / "facts.json").write_text(json.dumps(facts) + "\n")
            shutil.copytree(project, folder / protocol, ignore=shutil.ignore_patterns(*LEFT_OUT))
