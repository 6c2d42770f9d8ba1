"""What every validated file shares: strict keys, a format version, and errors that name the key."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from covey.client.base.json_text import parse_json
from covey.prover.errors import CoveyError
from covey.prover.formats import Format

_ERRORS_SHOWN, _ERRORS_READ = 5, 10_000

_Words = TypeVar("_Words")
_Section = TypeVar("_Section", bound="StrictModel")
AnyCase = Annotated[_Words, BeforeValidator(lambda word: str(word).strip().lower())]
Seconds = Annotated[int, Field(ge=1, lt=2**32)]


class InvalidConfig(CoveyError):
    """Settings that cannot be used."""


class StrictModel(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


def parse_json_file(kind: type[_Section], form: Format, content: bytes, origin: str) -> _Section:
    try:
        table = parse_json(content)
    except ValueError as error:
        raise InvalidConfig(f"{origin} is not JSON: {error}") from None
    return parse_versioned(kind, form, table, origin)


def parse_versioned(kind: type[_Section], form: Format, table: Any, origin: str) -> _Section:
    """Check the version, then the rest: another version's keys would give a worse error."""
    if not isinstance(table, dict) or "version" not in table:
        raise InvalidConfig(f"{origin}: version is missing; this Covey writes {form.version}")
    form.check(table["version"], InvalidConfig, origin)
    return parse_section(kind, table, origin)


def parse_section(kind: type[_Section], table: Any, origin: str) -> _Section:
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        raise InvalidConfig(explain(error, origin)) from None


def explain(error: ValidationError, origin: str) -> str:
    """Name the keys at fault. Their values are left out, since a URL may hold a secret."""
    if error.error_count() > _ERRORS_READ:
        return f"{origin} has {error.error_count():,} faults"
    problems = []
    for problem in error.errors()[:_ERRORS_SHOWN]:
        key = repr(".".join(map(str, problem["loc"]))[:100])[1:-1]  # it may be another's text
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "there is no such key"
        problems.append(f"{key}: {message}" if key else message)
    return f"{origin}: {'; '.join(problems)}"
