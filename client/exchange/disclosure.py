"""What a party gives away, in the numbers of the federation that it is about to join."""

from covey.client.exchange.plan import Plan
from covey.client.project.folder import Project
from covey.coalition.mismatch import transfer_budget
from covey.coalition.score import MILLION
from covey.prover.kzg.srs_file import load_ceremony
from covey.prover.kzg.trust import describe_trust
from covey.prover.network.outputs import SignatureRule


def disclosure(plan: Plan, project: Project, parties: int) -> list[str]:
    """The organizer may change the coalitions' cap between rounds, so none is promised."""
    terms, neurons = plan.terms, plan.architecture.neurons
    budget = transfer_budget(neurons, neurons, terms.share / MILLION)
    publishing = int(plan.rule.publishes(plan.architecture).sum())
    privacy = project.config.privacy
    lines = [
        f"Rounds: {terms.rounds}, and a closing one. Your data stays on this machine.",
        (
            f"Public, each round: your model's answers to {terms.batch_size} test inputs, its "
            f"score, its scales, and {terms.probes} activation bits each of {publishing} neurons."
        ),
        (
            f"DP-SGD protects your examples, at epsilon {privacy.epsilon:g} in all."
            if privacy
            else "A model can give away its training examples; [privacy] in covey.toml bounds that."
        ),
        describe_trust(load_ceremony(project.path(project.config.exchange.setup))),
        "The organizer decides who is a member, and could admit accounts of its own as peers.",
    ]
    if publishing > SignatureRule().publishes(plan.architecture).sum():
        lines.append(
            "The activation bits include first-layer neurons with few inputs, "
            "and give away their direction to everyone."
        )
    if budget == 0:
        return [*lines, "No peer can get any of your neurons."]
    peers = max(parties - 1, 1)
    together = min(neurons, budget * peers)
    return [
        *lines,
        (
            f"One peer can get {budget} of your model's {neurons} neurons ({budget / neurons:.0%}) "
            "in each round, and you do not learn which."
        ),
        (
            f"A coalition that pools what it gets has the whole model from {-(-neurons // budget)} "
            f"peers on. Today's other members ({peers}) could get up to {together} "
            f"neurons ({together / neurons:.0%}) in each round."
        ),
    ]
