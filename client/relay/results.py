"""Each site's result at the end of a relay, as the report and the export give it."""

from covey.client.federation.commands import SiteResult
from covey.client.relay.contract import RelayContract
from covey.client.relay.plan import RelayPlan
from covey.client.relay.record import Record
from covey.client.relay.sites import Declaration


def site_results(contract: RelayContract, record: Record) -> list[SiteResult]:
    """A result for each member that has joined and was not removed."""
    closing = RelayPlan.read(contract).closing if record.results else None
    results = []
    for member in filter(record.sites.__contains__, record.members):
        declared, proved = record.sites[member].declaration, record.results.get(member)
        if closing and proved:
            tallies = closing.card.decode(proved.outputs)
            metrics = {str(name): tally.value for name, tally in tallies.items()}
            results.append(SiteResult(member, declared.sealed_examples, metrics))
        else:
            results.append(SiteResult(member, 0, {}, _why_unproved(declared)))
    return results


def mean_score(results: list[SiteResult]) -> tuple[str, float] | None:
    """The task's first metric, and its mean over the sites that proved it, by sealed examples."""
    metric = next((name for result in results for name in result.metrics), "")
    scores = [(result.metrics.get(metric), result.examples) for result in results]
    known = [(score, examples) for score, examples in scores if score is not None]
    if not known:
        return None
    total = sum(score * examples for score, examples in known)
    return metric, round(total / sum(examples for _, examples in known), 3)


def _why_unproved(declared: Declaration) -> str:
    if not declared.votes:
        return "too few"
    if not declared.examples:
        return "private"
    return "not proved" if declared.sealed_examples else "not sealed"
