"""The manual's links lead somewhere, and the README's index has every page."""

import re

from scripts.toolchain.environment import ROOT

PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(r"`[^`]*`", "code", prose(page))
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
        name, _, anchor = target.partition("#")
        yield page.parent / name if name else page, anchor


def test_every_link_has_its_file_and_heading():
    broken = [
        f"{page.name} -> {target.name}#{anchor}"
        for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_names_every_page():
    assert set(PAGES) <= {target for target, _ in links(ROOT / "README.md")}
