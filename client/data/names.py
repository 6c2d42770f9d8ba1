"""When two spellings mean the same column, class or category."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)[.,]0+")
_WITH_EXPONENT = re.compile(r"-?\d\.\d+[eE]\+\d\d?")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_PLAIN = _INVISIBLE | _FULL_WIDTH


def tidy(text: str) -> str:
    """The text without stray spaces, invisible marks or full-width forms."""
    plain = text if text.isascii() else unicodedata.normalize("NFC", text).translate(_PLAIN)
    return " ".join(plain.split())


def column_key(name: str) -> str:
    """A key that is equal for "Mean Radius", "mean_radius", "mean-radius" and "meanRadius"."""
    return re.sub(r"[ _]|(?<=\w)-(?=\w)", "", tidy(name).casefold())


def class_name(label: str) -> str:
    """The label as a name: tools that have seen a decimal anywhere write class 1 as 1.0."""
    text = tidy(label)
    if _WITH_EXPONENT.fullmatch(text):
        text = repr(float(text))
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def class_key(label: str) -> str:
    """A key that is equal for "Cat", "cat" and "cat.", and for "1", "+1" and "1.0"."""
    return re.sub(r"^\+(?=\d+$)|(?<=\w)\.$", "", tidy(class_name(label).casefold()))


def category_key(category: str) -> str:
    """A key that is equal for spellings of one class, and for "yes" and "true" too."""
    key = class_key(category)
    return {"true": "yes", "false": "no"}.get(key, key)


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the name of its class, which is that of the class's first label."""
    first: dict[str, str] = {}
    return {label: first.setdefault(class_key(label), class_name(label)) for label in labels}


def numbered_columns(count: int) -> list[str]:
    return [f"column {place + 1}" for place in range(count)]


def absent_columns(wanted: Iterable[str], columns: Sequence[str]) -> str | None:
    """Says which of the wanted names are no column's, if any."""
    keys = set(map(column_key, columns))
    if not (absent := [name for name in wanted if column_key(name) not in keys]):
        return None
    return f"no column {listed(absent)}{nearest(absent[0], columns)}"


def nearest(name: str, names: Collection[str]) -> str:
    """For a message, the name that was probably meant, or nothing if none is close."""
    from difflib import get_close_matches

    by_key = {column_key(each[:200]): each for each in names}
    close = get_close_matches(column_key(name[:200]), by_key, n=1, cutoff=0.5)
    return f" (did you mean {listed([by_key[close[0]]])}?)" if close else ""


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort whole numbers by value, so that class 10 follows 9, and then the rest by alphabet."""

    def place(name: str) -> tuple[bool, int, str, str]:
        is_number = re.fullmatch(r"-?\d{1,18}", name) is not None
        return not is_number, int(name) if is_number else 0, name.casefold(), name

    return sorted(names, key=place)


def listed(names: Iterable[str], most: int = 12) -> str:
    """The first few names, quoted, for a message."""
    quoted = [repr(name[:60]) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
