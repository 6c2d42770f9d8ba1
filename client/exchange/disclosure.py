"""What a party gives away, in the numbers of the federation that it is about to join."""

from covey.client.exchange.plan import Plan
from covey.client.training.privacy_settings import PrivacySettings
from covey.coalition.mismatch import transfer_budget
from covey.coalition.score import MILLION


def disclosure(plan: Plan, parties: int, privacy: PrivacySettings | None = None) -> list[str]:
    """The organizer may change the coalitions' cap between rounds, so none is promised."""
    terms, neurons = plan.terms, plan.architecture.neurons
    budget = transfer_budget(neurons, neurons, terms.share / MILLION)
    publishing = int(plan.rule.publishes(plan.architecture).sum())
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
    ]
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
