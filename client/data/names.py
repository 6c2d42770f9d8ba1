"""When two spellings mean the same column or the same class."""

import re
import unicodedata
from collections.abc import Iterable

_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)[.,]0+")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_PLAIN = _INVISIBLE | _FULL_WIDTH


def tidy(text: str) -> str:
    """The text without stray spaces, invisible marks or full-width forms."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_PLAIN).split())


def column_key(name: str) -> str:
    """Equal for "Mean Radius", "mean_radius", "mean-radius" and "meanRadius"."""
    return re.sub(r"[ _]|(?<=\w)-(?=\w)", "", tidy(name).casefold())


def class_name(label: str) -> str:
    """The label as a name: tools that have seen a decimal anywhere write class 1 as 1.0."""
    text = tidy(label)
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def class_key(label: str) -> str:
    return class_name(label).casefold()


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Whole numbers by value, so that class 10 follows class 9, then the rest by alphabet."""

    def place(name: str) -> tuple[bool, int, str, str]:
        is_number = re.fullmatch(r"-?\d{1,18}", name) is not None
        return not is_number, int(name) if is_number else 0, name.casefold(), name

    return sorted(names, key=place)


def listed(names: Iterable[str], most: int = 12) -> str:
    """The first few names, quoted, for a message."""
    quoted = [repr(name[:60]) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
