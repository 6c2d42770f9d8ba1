"""What an audit of either protocol finds."""

from dataclasses import dataclass, field

CONTRACT = "the contract"


@dataclass(frozen=True)
class Finding:
    """A fault, and the member or contract at fault. `round` is None for one of the deployment."""

    round: int | None
    who: str
    cause: str

    def __str__(self) -> str:
        place = "Deployment" if self.round is None else f"Round {self.round}"
        return f"{place}, {self.who}: {self.cause}"


@dataclass
class Audit:
    """An audit's findings, and how many things of each kind it verified again."""

    findings: list[Finding] = field(default_factory=list)
    checked: dict[str, int] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{kind}: {count:,}" for kind, count in self.checked.items())
        verdict = (
            f"Audit failed; findings: {len(self.findings)}" if self.findings else "Audit clean"
        )
        return f"{verdict}. Checked {counts}." if counts else f"{verdict}."
