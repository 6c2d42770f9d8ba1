"""What a party gives away, in the numbers of the federation that it is about to join."""

from dataclasses import replace
from math import prod

from covey.client.exchange.plan import Plan
from covey.client.project.folder import Project
from covey.coalition.score import MILLION
from covey.prover.kzg.srs_file import load_ceremony
from covey.prover.kzg.trust import describe_trust


def disclosure(plan: Plan, project: Project, parties: int) -> list[str]:
    """The consent text. It promises no coalition size: the organizer can change the cap."""
    terms, shapes, budgets = plan.terms, plan.architecture.weight_shapes, plan.serving.budgets
    publishing = int(plan.rule.publishes(plan.architecture).sum())
    privacy = project.config.privacy
    bits = f"{terms.probes} activation bits each of {publishing} neurons"
    lines = [
        f"Rounds: {terms.rounds}, and a closing one. Your data stays on this machine.",
        (
            f"Your models answer at most {terms.batches} test batches of {plan.circuit.batch_size} "
            "inputs in all, void rounds included."
        ),
        (
            f"Public, for each batch: your model's tallies ({', '.join(plan.card.metrics)}), its "
            f"score, its scales, and {bits if publishing else 'no activation bits'}."
        ),
        (
            "The batches are the organizer's records, shown to members only. This machine keeps "
            "them and passes them on to other members. Any member can leak one."
        ),
        (
            f"DP-SGD protects your examples, at epsilon {privacy.epsilon:g} in all."
            if privacy
            else "A model can give away its training examples; [privacy] in covey.toml bounds that."
        ),
        describe_trust(load_ceremony(project.path(project.config.exchange.setup))),
        "The organizer decides who is a member, and could admit accounts of its own as peers.",
    ]
    if publishing > replace(plan.rule, min_inputs=None).publishes(plan.architecture).sum():
        lines.append(
            "The activation bits include neurons that read public values, "
            "and give away their direction to everyone."
        )
    exchanged = {node: shapes[node][0] for node, budget in budgets.items() if budget}
    if not exchanged:
        return [*lines, "No peer can get any of your neurons."]

    def taken_by(peers: int) -> str:
        taken = {node: min(peers * budgets[node], count) for node, count in exchanged.items()}
        weights = sum(count * prod(shapes[node][1:]) for node, count in taken.items())
        part = weights / sum(prod(shapes[node]) for node in exchanged)
        return (
            f"{sum(taken.values())} of the {sum(exchanged.values())} neurons that you train "
            f"({part:.0%} of their weights) in each round"
        )

    peers = max(parties - 1, 1)
    enough = max(-(-count // budgets[node]) for node, count in exchanged.items())
    return [
        *lines,
        (
            f"One peer can get {taken_by(1)}: {terms.share / MILLION:.0%} of each layer, "
            "rounded up. You do not learn which."
        ),
        (
            f"A coalition that pools what it gets has the whole model from {enough} peers on. "
            f"Today's other members ({peers}) could get up to {taken_by(peers)}."
        ),
    ]
