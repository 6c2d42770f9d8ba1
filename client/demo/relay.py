"""`covey demo --protocol relay`. Figures come from the chain and from the members' files."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateFolder
from covey.client.data.examples import DataError, RawData
from covey.client.data.writers import write_npz
from covey.client.demo.common import Deal, Demo
from covey.client.relay import draw
from covey.client.relay.commands import final_model
from covey.client.relay.contract import RelayContract, RelayPhase
from covey.client.relay.hold_out import own_rows
from covey.client.run.local import DEADLINE_SECONDS, LocalFederation
from covey.client.training.evaluate import accuracy
from covey.client.training.weights import dump_weights

_POOL = 100  # It only gives the class names and the scaling.
_SMALLEST_SHARE = 100
_TRAINING_STEP = '''

def training_step(model, optimiser, x, y):
    """Shifted images and soft labels keep a lot of a few hundred from being learnt by heart."""
    import torch

    shifted = x.roll(torch.randint(-2, 3, (2,)).tolist(), dims=(-2, -1))
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(model(shifted), y, label_smoothing=0.02).backward()
    optimiser.step()
'''


def run_demo(demo: Demo) -> dict[str, Any]:
    saboteurs, network = choose_saboteurs(demo.attack, demo.parties), demo.model or "lenet"
    deal = demo.deal_images("iid", _POOL)
    settings = _settings(deal, demo.rounds, network)
    demo.begin(f"Starting {demo.engine} and deploying")
    with LocalFederation(demo.out, demo.engine, settings, network, deal.pool, deal.shares) as local:
        with local.project.path(local.project.config.model.code).open("a") as code:
            code.write(_TRAINING_STEP)
        for party in saboteurs:
            _shuffle_labels(local, party, deal.shares[party])
        # Once, here: otherwise every member would compile the curve's kernels at the same time.
        draw.sign(1, b"")
        demo.begin(f"Starting the organizer and {demo.parties} members")
        local.start()
        proposals = _follow(demo, local, saboteurs)
        result = demo.conclude(local)
        first_member = local.parties[0], local.state_path(0)
        module = final_model(local.project, local.chain, local.address, *first_member).module
    (model := demo.out / "model.safetensors").write_bytes(dump_weights(module))
    final = accuracy(module, local.manifest.data.apply(deal.held_out))
    return result | {"final_accuracy": final, "model": str(model), "proposals": proposals}


def choose_saboteurs(attack: str | None, parties: int) -> set[int]:
    """The members that attack: spread over the order of turns, after an honest first one."""
    if attack is None:
        return set()
    asked = re.fullmatch(r"shuffle-labels:([0-9]{1,4})", attack)
    if not asked or (count := int(asked[1])) >= parties:
        raise InvalidConfig(f"--attack takes shuffle-labels:COUNT, with COUNT under {parties}")
    return {1 + place * (parties - 1) // count for place in range(count)}


def _settings(deal: Deal, turns_each: int, network: str) -> dict[str, Any]:
    share = min(map(len, deal.shares))
    if share < _SMALLEST_SHARE:
        raise DataError(
            f"each member would get {share} images, and needs {_SMALLEST_SHARE}: "
            "ask for fewer parties, or give more images with --data"
        )
    return {
        "protocol": "relay",
        "training": {
            "epochs": 40 if network == "mlp" else 10,
            "batch_size": 32,
            "optimiser": "adam",
            "learning_rate": 0.002,
        },
        "relay": {
            "rounds": turns_each * len(deal.shares),
            "lot_size": min(max(250, share // 4), 1000),
            "held_out": max(0.2, 50 / share),
            "pause": 0,
            "deadlines": dict.fromkeys(("open", "draw", "seal", "reveal"), DEADLINE_SECONDS),
        },
    }


def _shuffle_labels(local: LocalFederation, party: int, share: RawData) -> None:
    """Shuffle the labels that a member trains on, so that it proposes badly but votes honestly."""
    examples = local.manifest.data.apply(share)
    with StateFolder(local.state_path(party)) as state:
        rows = own_rows(examples, local.project.config.relay, state).training
    labels = share.required_labels().copy()
    labels[rows] = np.random.default_rng().permutation(labels[rows])
    write_npz(local.share_files[party], replace(share, labels=labels))


def _follow(demo: Demo, local: LocalFederation, saboteurs: set[int]) -> list[dict[str, Any]]:
    contract = RelayContract(local.chain, local.address)
    proposals: list[dict[str, Any]] = []

    def has_finished() -> bool:
        status = contract.status()
        for number, attempt, partner, accepted, _ in contract.history(
            len(proposals), status.decisions
        ):
            party = local.parties.index(partner)
            honest = party not in saboteurs
            proposals.append(
                {"round": number, "partner": party + 1, "honest": honest, "accepted": accepted}
            )
            demo.show(proposals[-1] | {"try": attempt})
        now = status.moment
        if now > (1, 0, RelayPhase.OPEN):
            demo.begin("Relaying", f"round {now.round}: {now.phase.name.lower()}")
        return now.phase is RelayPhase.FINISHED

    local.wait(has_finished)
    return proposals
