"""What a member notes of its own latest rounds, for its operator's eyes alone."""

import math
from dataclasses import asdict, dataclass, replace

from covey.client.base.state import StateFolder, StateReader

_NAME, _MOST_ROUNDS = "own-rounds", 50


@dataclass(frozen=True)
class OwnRound:
    """The training loss after a round's training, and in words what the round brought."""

    number: int
    loss: float | None = None
    outcome: str = ""


def own_rounds(state: StateReader) -> list[OwnRound]:
    return [OwnRound(**noted) for noted in state.read_json(_NAME) or ()]


def note_round(
    state: StateFolder, number: int, *, loss: float = math.nan, outcome: str = ""
) -> None:
    """Add to what is known of a round."""
    rounds = {noted.number: noted for noted in own_rounds(state)}
    known = rounds.get(number, OwnRound(number))
    rounds[number] = replace(
        known, loss=loss if math.isfinite(loss) else known.loss, outcome=outcome or known.outcome
    )
    state.write_json(_NAME, [asdict(rounds[each]) for each in sorted(rounds)[-_MOST_ROUNDS:]])
