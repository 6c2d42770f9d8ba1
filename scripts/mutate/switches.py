"""Puts every check of the contracts behind a switch, so that one compilation serves all mutants.

The switch is the block's coinbase: the check with that number is left out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

# The cast lets a `pure` function read the block.
_SWITCH = """// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

function isCoinbase(uint256 number) view returns (bool) {
    return uint160(address(block.coinbase)) == number;
}

function isOff(uint256 number) pure returns (bool) {
    function(uint256) view returns (bool) reading = isCoinbase;
    function(uint256) pure returns (bool) cast;
    assembly {
        cast := reading
    }
    return cast(number);
}
"""
_COMMENTS = re.compile(r"(?<= )//.*|^///.*", re.MULTILINE)
_REQUIRE = re.compile(r"\b_?require\((?!bool )([^;]*)\);")
_REVERT = re.compile(r"\bif \(([^;{]*)\)(\s*\{)?\s*revert [^;]*;")
_CALL = re.compile(
    r"(?:(?<=  )|(?<=\) ))(?:\w+\.)?(?:_?require[A-Z]\w*|_?validate\w*|verify)\([^;{]*\);"
)
_MODIFIER = re.compile(r"modifier (\w+)\(([^)]*)\) \{(.*?)\b_;(.*?)\n    \}", re.DOTALL)
_BODY = re.compile(
    r"^( *)(?:function|modifier) (\w+)\(([^;{]*\{\n.*?)^\1\}", re.DOTALL | re.MULTILINE
)


@dataclass(frozen=True)
class Switch:
    """A check, or one condition of it, and the errors with which it can revert.

    `entry` names the one function by which a transaction can reach it, or is empty.
    """

    number: int
    name: str
    errors: frozenset[str]
    entry: str


def add_switches(contracts: Path) -> list[Switch]:
    """Rewrite the folder's contracts, but for those that serve only the tests."""
    sources = {
        file: _COMMENTS.sub("", file.read_text()) for file in sorted(contracts.rglob("*.sol"))
    }
    whole, switches = "\n".join(sources.values()), list[Switch]()
    for file, source in sources.items():
        if file.parent.name == "testing":
            continue
        path, edits = file.relative_to(contracts).as_posix(), list[tuple[tuple[int, int], str]]()
        for span, form, what, check in _checks(source, whole):
            line = source.count("\n", 0, span[0]) + 1
            # By the file's name and not its place, so that an edit to one file changes no other.
            number = crc32(path.encode()) + len(edits)
            name = f"{path}:{line}: no {' '.join(what.split())}"
            entry = _entry_at(source, span[0], whole)
            switches.append(Switch(number, name, _errors_of(check, whole), entry))
            edits.append((span, form.replace("#", str(number))))
        file.write_text(_rewritten(source, edits))
    (contracts / "Switch.sol").write_text(_SWITCH)
    return switches


def _rewritten(source: str, edits: list[tuple[tuple[int, int], str]]) -> str:
    for (start, end), new in sorted(edits, reverse=True):
        source = source[:start] + new + source[end:]
    source = _MODIFIER.sub(_numbered_modifier, source)
    return re.sub("pragma .*", r'\g<0> import {isOff} from "../Switch.sol";', source)


def _checks(source: str, whole: str) -> Iterator[tuple[tuple[int, int], str, str, str]]:
    """Each check's place, its new text with # for its number, what is lost, and its statement."""
    for match in _REQUIRE.finditer(source):
        start, end = next(_parts(source, match.span(1), ","))
        for span in _parts(source, (start, end), "&&"):
            part = source[slice(*span)]
            yield span, f"(isOff(#) || ({part}))", part, match[0]
    for match in _REVERT.finditer(source):
        for span in _parts(source, match.span(1), "||"):
            part = source[slice(*span)]
            yield span, f"(!isOff(#) && ({part}))", f"refusal of {part}", match[0]
    for match in _CALL.finditer(source):
        yield match.span(), f"{{ if (!isOff(#)) {match[0]} }}", match[0], match[0]
    for name in sorted({match[1] for match in _MODIFIER.finditer(whole)}):
        for match in re.finditer(rf"(?<!modifier )\b{name}(?:\(([^)]*)\)|(?=\s))", source):
            numbered = f"{name}(#{', ' + match[1] if match[1] else ''})"
            yield match.span(), numbered, match[0], f"{name}("


def _parts(source: str, span: tuple[int, int], separator: str) -> Iterator[tuple[int, int]]:
    """The spans between the separators that stand in no bracket."""
    (start, end), depth = span, 0
    for at in range(start, end):
        depth += (source[at] in "([") - (source[at] in ")]")
        if not depth and source.startswith(separator, at):
            yield start, at
            start = at + len(separator)
    yield start, end


def _numbered_modifier(match: re.Match[str]) -> str:
    name, parameters, before, after = match.groups()
    head = f"modifier {name}(uint256 switched{', ' + parameters if parameters else ''})"
    before, after = (f"if (!isOff(switched)) {{{part}}}" for part in (before, after))
    return f"{head} {{ {before} _; {after}\n    }}"


def _entry_at(source: str, place: int, whole: str) -> str:
    """The function around this place, if it is external and no contract calls it."""
    for match in _BODY.finditer(source):
        is_entry = " external" in match[3].partition("{")[0] and f".{match[2]}(" not in whole
        if match.start() < place < match.end() and is_entry:
            return match[2]
    return ""


def _errors_of(check: str, whole: str) -> frozenset[str]:
    """The errors that a statement names, or else those of all that it may call."""
    errors = set(re.findall(r"\berror (\w+)\(", whole))
    called = set(re.findall(r"(\w+)\(", check))
    reached = called if called & errors else set()
    while called != reached:
        reached = called
        bodies = (body for _, name, body in _BODY.findall(whole) if name in reached)
        called = reached | set(re.findall(r"(\w+)\(", "".join(bodies)))
    return frozenset(called & errors)
