"""Whatever a name is made of, it stays text in a page and in a spreadsheet."""

import csv
import random
from html.parser import HTMLParser

from covey.client.data.writers import write_rows
from covey.client.report import page
from covey.client.report.charts import line_chart, stacked_bars

PIECES = [
    *"<>\"'&=+-@,;\n\t a1",
    *("</title>", "</svg>", "<script>", "<!--", "]]>", "&lt;", " onload=x ", "cmd|"),
]


def names(count):
    rng = random.Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randint(1, 5))) for _ in range(count)]


class Outline(HTMLParser):
    """The tags and attributes of a page that has `name` in every place that takes text."""

    def __init__(self, path, name):
        super().__init__()
        blocks = (
            page.tiles({name: name}),
            page.table([name], [[name]]),
            page.folded(name, page.paragraph(name)),
            page.figure(name, line_chart([name], {name: [0.5]})),
            stacked_bars([name], {name: [2]}, name),
        )
        page.write_page(path, name, name, [page.section(name, *blocks, note=name)])
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [key for key, _ in attributes]))

    def handle_data(self, text):
        self.texts.append(text)


def test_no_name_adds_a_tag_or_an_attribute(tmp_path):
    plain = Outline(tmp_path / "page.html", "plain")
    for name in names(50):
        found = Outline(tmp_path / "page.html", name)
        assert found.tags == plain.tags
        assert found.texts.count(name) >= plain.texts.count("plain")


def test_no_name_becomes_a_formula_or_another_cell(tmp_path):
    written = names(500)
    write_rows(tmp_path / "sheet.csv", written, [written])
    with (tmp_path / "sheet.csv").open(newline="") as file:
        header, row = csv.reader(file)
    for name, cell in zip(written * 2, header + row, strict=True):
        assert cell in (name, f"'{name}")
        assert not cell.startswith(("=", "+", "-", "@", "\t")) or cell[1:].isdecimal()
