import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent


def repeated(names_in, files):
    """Each name that is declared more than once, with its files."""
    places = defaultdict(list)
    for file in files:
        for name in names_in(file.read_text()):
            places[name.lstrip("_")].append(str(file.relative_to(ROOT)))
    assert places
    return {name: files for name, files in places.items() if len(files) > 1}


def test_no_class_name_is_used_twice():
    def classes(code):
        return [node.name for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ClassDef)]

    folders = "client", "coalition", "prover"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    assert repeated(classes, files) == {}


def test_no_name_of_a_contract_or_library_is_used_twice():
    declaration = re.compile(r"^(?:abstract )?(?:contract|library|interface) (\w+)", re.MULTILINE)
    assert repeated(declaration.findall, (ROOT / "contracts").rglob("*.sol")) == {}
