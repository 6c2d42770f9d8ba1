"""`covey demo --protocol relay`. Figures come from the chain and from the members' files."""

import re
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateFolder
from covey.client.data.examples import DataError, RawData
from covey.client.data.writers import write_npz
from covey.client.demo.common import Deal, Demo
from covey.client.project.relay_settings import FEWEST_FOR_A_SUM, SEALED_SIZES
from covey.client.relay import draw
from covey.client.relay.commands import final_model
from covey.client.relay.contract import NO_PARTNER, RelayContract
from covey.client.relay.hold_out import own_rows
from covey.client.relay.moment import RelayPhase
from covey.client.run.local import DEADLINE_SECONDS, LocalFederation
from covey.client.training.evaluate import accuracy
from covey.client.training.weights import dump_weights
from covey.prover.kzg.srs_file import load_srs
from covey.prover.proof.warm_up import warm_up

_POOL = 100  # It only gives the class names and the scaling.
_SMALLEST_SHARE = 100
_SETUP_POWER = 16
_SUMS_A_TURN = 4  # rounds of sums, for each turn that a member would have alone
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
    settings = _settings(deal, demo.rounds, network, _is_parallel(demo))
    demo.begin(f"Starting {demo.engine}, drawing a set-up (compiles once) and deploying")
    with LocalFederation(
        demo.out, demo.engine, settings, network, deal.pool, deal.shares, _SETUP_POWER
    ) as local:
        with local.project.path(local.project.config.model.code).open("a") as code:
            code.write(_TRAINING_STEP)
        for party in saboteurs:
            _shuffle_labels(local, party, deal.shares[party])
        # Once, here: otherwise every member would compile the curve's kernels at the same time.
        draw.sign(1, b"")
        warm_up(load_srs(local.project.path(local.project.config.relay.setup)))
        demo.begin(f"Starting the organizer and {demo.parties} members")
        local.start()
        proposals = _follow(demo, local, saboteurs)
        result = demo.conclude(local)
        first_member = local.parties[0], local.state_path(0)
        final = final_model(local.project, local.chain, local.address, *first_member)
    (model := demo.out / "model.safetensors").write_bytes(dump_weights(final.module))
    return result | {
        "final_accuracy": accuracy(final.module, local.manifest.data.apply(deal.held_out)),
        "model": str(model),
        "proposals": proposals,
        "results": [asdict(one) for one in final.results],
    }


def _is_parallel(demo: Demo) -> bool:
    """An attack is shown on single partners by default, since there each is voted on alone."""
    if demo.partners is None:
        return demo.parties >= FEWEST_FOR_A_SUM and demo.attack is None
    if demo.partners == "all" and demo.parties < FEWEST_FOR_A_SUM:
        raise InvalidConfig(f"--partners all needs {FEWEST_FOR_A_SUM} parties or more")
    return demo.partners == "all"


def choose_saboteurs(attack: str | None, parties: int) -> set[int]:
    """The members that attack: spread over the order of turns, after an honest first one."""
    if attack is None:
        return set()
    asked = re.fullmatch(r"shuffle-labels:([0-9]{1,4})", attack)
    if not asked or (count := int(asked[1])) >= parties:
        raise InvalidConfig(f"--attack takes shuffle-labels:COUNT, with COUNT under {parties}")
    return {1 + place * (parties - 1) // count for place in range(count)}


def _settings(deal: Deal, turns_each: int, network: str, parallel: bool) -> dict[str, Any]:
    share = min(map(len, deal.shares))
    if share < _SMALLEST_SHARE:
        raise DataError(
            f"each member would get {share} images, and needs {_SMALLEST_SHARE}: "
            "ask for fewer parties, or give more images with --data"
        )
    epochs = 40 if network == "mlp" else 10
    return {
        "protocol": "relay",
        "training": {
            "epochs": epochs // 4 if parallel else epochs,
            "batch_size": 32,
            "optimiser": "adam",
            "learning_rate": 0.002,
        },
        "relay": {
            "partners": "all" if parallel else "one",
            "rounds": turns_each * (_SUMS_A_TURN if parallel else len(deal.shares)),
            "sealed_examples": SEALED_SIZES[2],
            "lot_size": min(max(250, share // 4), 1000),
            "held_out": max(0.2, 50 / share),
            "pause": 0,
            "deadlines": dict.fromkeys(("open", "sum", "draw", "seal", "reveal"), DEADLINE_SECONDS),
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
            party = None if partner == NO_PARTNER else local.parties.index(partner) + 1
            honest = not saboteurs if party is None else party - 1 not in saboteurs
            proposals.append(
                {"round": number, "partner": party, "honest": honest, "accepted": accepted}
            )
            demo.show(proposals[-1] | {"try": attempt})
        now = status.moment
        if now > (1, 0, RelayPhase.OPEN):
            demo.begin("Relaying", f"round {now.round}: {now.phase.name.lower()}")
        return now.phase is RelayPhase.FINISHED

    local.wait(has_finished)
    return proposals
