"""Reading JSON that someone else wrote."""

from typing import Any

from pydantic_core import from_json


def parse_json(text: bytes) -> Any:
    """Parse JSON, or raise `ValueError`, as it also does past 200 levels of nesting.

    `json.loads` stops only at the recursion limit, and py_ecc raises that so far that the stack
    overflows first.
    """
    return from_json(text)
