"""A page and its blocks. They are element trees, so no string is ever read as markup."""

import base64
import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree as ET

Element = ET.Element
Content = str | Element

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def element(tag: str, *children: Content, **attributes: str | float) -> Element:
    """An HTML element. In an attribute's name, `_` is a hyphen, and a trailing one is dropped."""
    node = Element(tag)
    for name, value in attributes.items():
        text = value if isinstance(value, str) else f"{value:.5g}"
        node.set(name.rstrip("_").replace("_", "-"), text)
    for child in children:
        if not isinstance(child, str):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + child
        else:
            node.text = (node.text or "") + child
    return node


def write_page(path: Path, title: str, subtitle: str, sections: Iterable[Element]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(page_bytes(title, subtitle, sections))


def page_bytes(
    title: str, subtitle: str, sections: Iterable[Element], *, is_live: bool = False
) -> bytes:
    """A whole page. A live one has a single script, which fetches the page again and again."""
    script = files(__package__).joinpath("live.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = _POLICY + f"; script-src 'sha256-{digest}'; connect-src 'self'" * is_live
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=policy),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", files(__package__).joinpath("style.css").read_text("utf-8")),
        *[element("script", script, type="module")] * is_live,
    )
    header = element("header", element("h1", title), element("p", subtitle, class_="note"))
    page = element("html", head, element("body", header, *sections), lang="en")
    return b"<!doctype html>\n" + bytes(ET.tostring(page, "utf-8", "html"))


def section(title: str, *blocks: Element, note: str = "") -> Element:
    notes = [element("p", note, class_="note")] if note else []
    return element("section", element("h2", title), *notes, *blocks)


def failure_section(title: str, lines: Iterable[str]) -> Element:
    failure = section(title, *map(paragraph, lines))
    failure.set("class", "failed")
    return failure


def paragraph(text: str) -> Element:
    return element("p", text)


def tiles(facts: Mapping[str, str]) -> Element:
    parts = (
        element("div", element("dt", name), element("dd", fact)) for name, fact in facts.items()
    )
    return element("dl", *parts, class_="tiles")


def table(header: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    head = element("tr", *(element("th", name) for name in header))
    body = (element("tr", *map(_cell, row)) for row in rows)
    whole = element("table", element("thead", head), element("tbody", *body))
    return element("div", whole, class_="scroll")


def shaded(fraction: float | None) -> Element:
    """A cell with a percentage, darker as it nears 100. None and NaN give an empty one."""
    if fraction is None or math.isnan(fraction):
        return element("td", "\N{EN DASH}", class_="absent")
    depth = max(fraction, 0) ** 3  # most of what matters lies in the top fifth
    style = f"--depth:{depth:.2f}"
    return element("td", f"{100 * fraction:.1f}", class_="shaded", style=style)


def figure(caption: str, chart: Element) -> Element:
    return element("figure", element("figcaption", caption), chart)


def side_by_side(*blocks: Element) -> Element:
    return element("div", *blocks, class_="columns")


def gallery(*blocks: Element) -> Element:
    """Small figures, as many to a row as fit."""
    return element("div", *blocks, class_="gallery")


def folded(summary: str, *blocks: Element, is_open: bool = False) -> Element:
    details = element("details", element("summary", summary), *blocks)
    if is_open:
        details.set("open", "")
    return details


def _cell(content: Content) -> Element:
    if isinstance(content, Element) and content.tag == "td":
        return content
    return element("td", content)
