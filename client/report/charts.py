"""Line and bar charts with a few named places along the x axis, such as rounds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from covey.client.report.page import Element, element

Values = Sequence[float | None]

# After Okabe and Ito, whose colours stay apart under colour blindness.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#555f6d")
_BACKGROUND = "#b9c4d2"
_WIDTH, _HEIGHT = 520, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 512, 10, 204
_MOST_LABELS = 7


def colour(index: int) -> str:
    return _PALETTE[index % len(_PALETTE)]


def short_number(value: float) -> str:
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def line_chart(
    x_labels: Sequence[str],
    series: Mapping[str, Values],
    background: Sequence[Values] = (),
    percent: bool = True,
) -> Element:
    """A chart of named lines over faint, unnamed `background` ones. None leaves a gap."""
    known = [value for line in (*series.values(), *background) for value in line if _known(value)]
    frame = _Frame.around(len(x_labels), known)
    show = (lambda value: f"{100 * value:.4g}%") if percent else short_number
    marks = [_line(frame, line, _BACKGROUND, 1) for line in background]
    for index, (name, line) in enumerate(series.items()):
        marks.append(_line(frame, line, colour(index), 2.5))
        for place, value in enumerate(line):
            if _known(value):
                tip = element("title", f"{name}, {x_labels[place]}: {show(value)}")
                x, y = frame.x(place), frame.y(value)
                marks.append(element("circle", tip, cx=x, cy=y, r=3.5, fill=colour(index)))
    return _chart(frame, x_labels, show, marks, list(series))


def stacked_bars(
    x_labels: Sequence[str], series: Mapping[str, Sequence[float]], unit: str = ""
) -> Element:
    totals = [sum(stack) for stack in zip(*series.values(), strict=True)]
    frame = _Frame.around(len(x_labels), [0, *totals])
    width, marks = min(0.6 * frame.slot, 64), []
    for place, label in enumerate(x_labels):
        base = 0.0
        for index, (name, values) in enumerate(series.items()):
            bottom, top = frame.y(base), frame.y(base := base + values[place])
            tip = element("title", f"{name}, {label}: {values[place]:,.10g}{unit}")
            left = frame.x(place) - width / 2
            box = {"x": left, "y": top, "width": width, "height": bottom - top}
            marks.append(element("rect", tip, fill=colour(index), **box))
    return _chart(frame, x_labels, lambda value: short_number(value) + unit, marks, list(series))


def drawing(width: float, height: float, description: str, marks: Sequence[Element]) -> Element:
    box = f"0 0 {width:.5g} {height:.5g}"
    return element("svg", *marks, viewBox=box, role="img", aria_label=description)


@dataclass(frozen=True)
class _Frame:
    places: int
    ticks: list[float]

    @staticmethod
    def around(places: int, values: Sequence[float]) -> "_Frame":
        """Round ticks that take in all `values`."""
        low, high = min(values, default=0.0), max(values, default=0.0)
        if low == high:
            low, high = min(low, 0), max(high, 0) or 1
        power = 10 ** math.floor(math.log10((high - low) / 5))
        gap = next(power * size for size in (1, 2, 5, 10, 20) if 5 * power * size >= high - low)
        first, last = math.floor(low / gap), math.ceil(high / gap)
        return _Frame(places, [tick * gap for tick in range(first, last + 1)])

    @property
    def slot(self) -> float:
        return (_RIGHT - _LEFT) / max(self.places, 1)

    def x(self, place: int) -> float:
        return _LEFT + (place + 0.5) * self.slot

    def y(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return _BOTTOM - share * (_BOTTOM - _TOP)


def _known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _line(frame: _Frame, values: Values, stroke: str, width: float) -> Element:
    path, pen = [], "M"
    for place, value in enumerate(values):
        if _known(value):
            path.append(f"{pen}{frame.x(place):.1f} {frame.y(value):.1f}")
        pen = "L" if _known(value) else "M"
    return element("path", d="".join(path), fill="none", stroke=stroke, stroke_width=width)


def _chart(
    frame: _Frame,
    x_labels: Sequence[str],
    show: Callable[[float], str],
    marks: list[Element],
    names: list[str],
) -> Element:
    axes = []
    for tick in frame.ticks:
        y = frame.y(tick)
        axes.append(element("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid"))
        axes.append(element("text", show(tick), x=_LEFT - 8, y=y + 4, text_anchor="end"))
    for place in range(0, len(x_labels), math.ceil(len(x_labels) / _MOST_LABELS) or 1):
        position = {"x": frame.x(place), "y": _BOTTOM + 18}
        axes.append(element("text", x_labels[place], text_anchor="middle", **position))
    keys = (
        element("span", element("i", style=f"background:{colour(index)}"), name)
        for index, name in enumerate(names)
    )
    picture = drawing(_WIDTH, _HEIGHT, ", ".join(names), [*axes, *marks])
    return element("div", picture, element("div", *keys, class_="legend"))
