"""What a relay member under a privacy budget plans for. Importing this does not import torch."""

_SUMS = 20
# With one partner, each lot is trained on about twice, since some proposals are refused.
_PASSES_OVER_LOTS = 2
_PROPOSALS = 60


def planned_passes(*, parallel: bool) -> int:
    """How many trainings on all of its examples the budget is spread over."""
    return _SUMS if parallel else _PASSES_OVER_LOTS


def planned_votes(*, parallel: bool) -> int:
    return _SUMS if parallel else _PROPOSALS
