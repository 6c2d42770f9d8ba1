"""Finding the columns that identify a person or a record, by their names and by their values.

Members see a test pool's features, so an identifier must not slip in as one.
"""

import re
import unicodedata
from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from covey.client.data.examples import ColumnKind, Content, DataError, Indices, RawData
from covey.client.data.names import column_key, listed

_HOLDER = (
    "patiente?|patienten|paciente|paziente|pat|pt|subject|subj|participant|person|user|customer|"
    "client|member|employee|staff|student|donor|record|case|fall|chart|file|dossier|hospital|nhs|"
    "hosp|chi|card|account|acct|policy|insurance|passport|licen[cs]e|security|tax|medicare|medicaid|"
    "serial|sample|samplecode|specimen|accession|encounter|study|registration|identity|national|"
    "identification|reference|invoice|claim|ticket|transaction|row|phone|telephone|tel|mobile|fax"
)
_NUMBER = "id|no|nr|num|number|nummer|numero|code|key|ref"
_IDENTIFYING_WORDS = re.compile(
    rf"({_HOLDER})({_NUMBER})|(id|nr|numero)(de|du)?({_HOLDER})|"
    "id|idno|idnumber|identifier|[ug]uid|usubjid|mrn|ssn|nino|iban|bsn|"
    "(zip|post|postal)code|zip|plz|postleitzahl|codepostal|"
    "dob|date(of)?(birth|death)|(birth|death)(date|dt)|birthday|geburtsdatum|datedenaissance|"
    "fechadenacimiento"
)
_IDENTIFYING_NAME = re.compile(
    "index|nhs|pid|born|record|account|passport|(credit|debit)card|"
    "(home|work|mobile|cell|contact|patient)?(phone|telephone|telefon|tel|mobile|fax)"
)
_NAME_OF_PERSON = re.compile(
    "(patient|subject|customer|client|employee|user|full|first|last|given|family|sur|fore|vor|nach)?"
    "name|patient|(pre)?nom|nombre|email(address)?|(home|street)?address|street"
)
_QUANTITIES = re.compile(
    "(.*income|.*salary|.*einkommen|gehalt|revenu|ingreso|pay|wage|earning|price|cost|charge|"
    "amount|balance|revenue|sale|spend|loan|debt|count|platelet|plt|wbc|rbc|load|population|area|"
    "volume|weight|pressure|distance|mileage|duration|age)s?"
)
_CHANCE_REPEATS = 8  # a measurement that should repeat so often never does in 1 of 3,000 columns
_ODDS_OF_EVEN = 100  # how much likelier an even spread must be than a heap
_SECONDS_IN_A_DAY = 86_400


def refuse_identifiers(raw: RawData, not_identifiers: Collection[str] = ()) -> None:
    raw.require_columns(not_identifiers)
    if raw.values.ndim != 2 or raw.values.dtype == np.uint8 or raw.encoder:
        return
    cleared, signs = set(map(column_key, not_identifiers)), {}
    for place, (name, values) in enumerate(raw.sample().columns()):
        content = raw.contents[place] if raw.contents else Content(ColumnKind.NUMBER)
        if content.kind is None or column_key(name) in cleared:
            continue
        if content.is_numeric:
            signs[name] = _sign(name, values[~np.isnan(values)])
        elif is_named_as_identifier(name) or _NAME_OF_PERSON.fullmatch("".join(_words(name))):
            signs[name] = "by its name"
    if found := {name: sign for name, sign in signs.items() if sign}:
        refuse_as_identifier(raw.origin, found)


def refuse_as_identifier(origin: object, signs: dict[str, str]) -> NoReturn:
    (name, sign), *others = signs.items()
    more = f", and so does {listed(name for name, _ in others)}" if others else ""
    raise DataError(
        f"{origin}: column {listed([name])} looks like an identifier ({sign}){more}. "
        "Name it in [data] ignore, or, if it is a feature that members may see, "
        "in [data] not_identifiers"
    )


def is_named_as_identifier(name: str) -> bool:
    words = _words(name)
    runs = ("".join(words[at : at + size]) for at in range(len(words)) for size in (1, 2, 3))
    return any(map(_IDENTIFYING_WORDS.fullmatch, runs)) or bool(
        _IDENTIFYING_NAME.fullmatch("".join(words))
    )


def _words(name: str) -> list[str]:
    """The words of a name in small letters, without accents, however they were joined."""
    spelled = re.sub(r"(?i)\bn[°º]|[#№]", " nr ", name[:200])
    plain = unicodedata.normalize("NFKD", spelled).encode("ascii", "ignore").decode()
    return [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", plain)]


def _sign(name: str, values: NDArray[Any]) -> str | None:
    """What gives the column away, if anything does."""
    if not len(values):
        return None
    if len(values) > 2 and np.isin(values, (0, 1)).all():
        return None  # a yes or no, such as "insurance_no"
    if is_named_as_identifier(name):
        return "by its name"
    if values.min() < 0 or values.max() >= 2.0**63 or (values % 1).any():
        return None
    whole = values.astype(np.int64)
    # Zero often stands where the number was not known.
    numbers = np.unique(whole[whole > 0])
    if _are_running(whole):
        return "it holds running numbers"
    if len(numbers) >= 3 and _are_dates(numbers):
        return "it holds dates"
    if len(numbers) >= 5 and _have_check_digits(numbers):
        return "its numbers end in a check digit"
    is_quantity = any(map(_QUANTITIES.fullmatch, _words(name)))
    if len(numbers) >= 3 and not is_quantity and _are_issued(numbers, len(whole)):
        return "it holds long whole numbers of one width, as record numbers and postcodes are"
    return None


def _are_running(whole: Indices) -> bool:
    """Whether numbers are counted off row by row, or too close not to repeat if measured."""
    if len(whole) >= 8 and (np.abs(np.diff(whole)) == 1).all() and np.ptp(whole) == len(whole) - 1:
        return True
    first, third = np.percentile(whole, [25, 75])
    by_chance = len(whole) ** 2 / (4 * (third - first + 1) + len(whole) / 2)
    repeats = len(whole) - len(np.unique(whole))
    return bool(by_chance >= _CHANCE_REPEATS and repeats <= min(by_chance, len(whole)) // 20)


def _are_dates(numbers: Indices) -> bool:
    """Whether numbers are dates: 19840229, 29021984, 02291984, or seconds to a midnight."""
    if numbers[0] > 10**7 and not (numbers % _SECONDS_IN_A_DAY).any():
        return True
    start, middle, end = numbers // 10**6, numbers // 10**4 % 100, numbers % 10**4
    readings = [
        (numbers // 10**4, numbers // 100 % 100, numbers % 100),
        (end, middle, start),
        (end, start, middle),
    ]
    return any(
        np.mean((abs(year - 2000) <= 100) & (abs(month - 6.5) < 6) & (abs(day - 16) < 16)) >= 0.9
        for year, month, day in readings
    )


def _have_check_digits(numbers: Indices) -> bool:
    """Whether numbers end in a check digit: Luhn's, as on cards, or that of NHS numbers."""
    if numbers[0] < 10**5:
        return False
    digits = numbers[:1000, None] // 10 ** np.arange(19) % 10
    doubled = 2 * digits[:, 1::2]
    luhn = (digits[:, ::2].sum(axis=1) + (doubled // 10 + doubled % 10).sum(axis=1)) % 10
    eleven = digits @ np.arange(1, 20) % 11
    return bool(max(np.mean(luhn == 0), np.mean(eleven == 0)) >= 0.9)


def _are_issued(numbers: Indices, rows: int) -> bool:
    """Whether distinct numbers lie as issued ones do, and not as measured ones.

    Measurements are rounded, or of several widths, or heaped around a middle. Issued numbers have
    one width, and share their first digits or are spread evenly.
    """
    widths = np.char.str_len(numbers.astype(np.str_))
    width = int(np.bincount(widths).argmax())
    if np.mean(widths == width) < 0.8 or np.mean(numbers % 10 == 0) > 0.6:
        return False
    if width >= 8:
        return True
    least, first, middle, third, most = np.percentile(numbers, [0, 25, 50, 75, 100])
    is_even = third - first > 0.38 * (most - least)
    fills_width = least < 2 * 10 ** (width - 1) and 0.8 < most / 10**width < 1
    if width == 4:
        return bool(len(numbers) == rows >= 20 and is_even and fills_width)
    shares_start = third - first < 0.1 * middle
    is_even |= fills_width and third - first > 0.3 * (most - least)
    if width < 5 or len(numbers) < 8:
        return False
    return bool(shares_start or (is_even and _are_likelier_even(numbers[widths == width])))


def _are_likelier_even(numbers: Indices) -> bool:
    """Whether an even spread fits far better than a log-normal heap. A few incomes fit either."""
    logs, count = np.log(numbers), len(numbers)
    span = np.ptp(numbers) * (count + 1) / (count - 1)
    heaped = logs.mean() + np.log(logs.std() * np.sqrt(2 * np.pi * np.e))
    return bool(count * (heaped - np.log(span)) > np.log(_ODDS_OF_EVEN))
