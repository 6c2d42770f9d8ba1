"""The head of the live report: where the federation stands now, and how this site is doing."""

from collections.abc import Mapping, Sequence

from covey.client.report.page import Element, paragraph, section, table, tiles


def present_section(
    facts: Mapping[str, str], members: Sequence[Sequence[str]], awaited: Sequence[str]
) -> Element:
    """Each of `members` is an account, its latest score and its endpoint."""
    rows = ([score, account, endpoint] for account, score, endpoint in members)
    return section(
        "Now",
        tiles(facts),
        paragraph(f"Awaited: {', '.join(awaited) or 'nobody'}."),
        table(["Latest score", "Member", "Endpoint"], rows),
    )


def own_section(account: str, rounds: Sequence[tuple[int, float | None, str]]) -> Element:
    rows = (
        [str(number), "" if loss is None else f"{loss:.4g}", outcome]
        for number, loss, outcome in reversed(rounds)
    )
    own = table(["Round", "Training loss", "Result"], rows)
    own.set("class", "scroll prose")
    return section("This site", own, note=f"Private, from the state folder of {account}.")
