"""How a sumcheck's rounds are sent and read.

A challenge q is the ratio `x / (1 - x)` of the point x at which the round's variable is bound, and
a round's polynomial g of degree d is sent as `(1 + q)^d g(q / (1 + q))`, a polynomial in q. Its
first and last coefficients are g(0) and g(1). The contract then works with ratios alone.
"""

from collections.abc import Iterator
from math import comb

from covey.prover.bn254.field import R, evaluate
from covey.prover.proof.transcript import ProofReader, ProofWriter, Transcript


class Rounds:
    """The rounds so far. What is sent and claimed is the true number times `scale^degree`."""

    def __init__(self, degree: int) -> None:
        self.degree = degree
        self.challenges: list[int] = []
        self.scale = 1  # the product of 1 + q

    def send(self, transcript: ProofWriter, polynomial: list[int], pads: Iterator[int]) -> int:
        """Send every coefficient but the last, each with a pad, and return the coordinate."""
        degree, scale = self.degree, pow(self.scale, self.degree, R)
        transcript.send_scalars(
            scale * sum(polynomial[k] * comb(degree - k, power - k) for k in range(power + 1))
            + next(pads)
            for power in range(degree)
        )
        return self._draw(transcript)

    def read(self, transcript: ProofReader, claim: int, count: int) -> tuple[int, list[int]]:
        """The claim that is left, and its point. The last coefficient is what fits the claim."""
        point = []
        for _ in range(count):
            sent = transcript.read_scalars(self.degree)
            point.append(self._draw(transcript))
            claim = evaluate([*sent, claim - sent[0]], self.challenges[-1])
        return claim, point

    def pad_weights(self, earlier: list[int]) -> list[int]:
        """The pads' weights in the claim that is left, from those in the claim before."""
        added, later = list[int](), 1  # `later` is this round's weight in the last
        for challenge in reversed(self.challenges):
            of_claim, of_sent = self._weights(challenge)
            added[:0] = [later * weight % R for weight in of_sent]
            later = later * of_claim % R
        return [weight * later % R for weight in earlier] + added

    def _weights(self, challenge: int) -> tuple[int, list[int]]:
        """The weights of a round's claim, and of the numbers sent, in the next claim."""
        *middle, last = (pow(challenge, power, R) for power in range(1, self.degree + 1))
        return last, [1 - last, *middle]

    def _draw(self, transcript: Transcript) -> int:
        self.challenges.append(ratio := transcript.challenge())
        self.scale = self.scale * (1 + ratio) % R
        return coordinate(ratio)


def coordinate(ratio: int) -> int:
    """The x whose `x / (1 - x)` is this ratio."""
    return ratio * pow(1 + ratio, -1, R) % R
