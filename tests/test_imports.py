import ast
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent


@cache
def imports_of(folder):
    """Each dotted name that the folder imports, late imports too, with a file that does."""
    found = {}
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found |= {origin + alias.name: file for alias in node.names}
    assert found
    return found


def distribution(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_the_wheel_declares_every_package_that_it_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra != "dev"]
    declared = {
        distribution(name) for names in [project["dependencies"], *extras] for name in names
    }
    folders = "prover", "coalition", "client"
    packages = {name.split(".")[0] for folder in folders for name in imports_of(folder)}
    providers = packages_distributions()
    undeclared = {
        package
        for package in packages - sys.stdlib_module_names - {"covey"}
        if declared.isdisjoint(map(distribution, providers.get(package, [package])))
    }
    assert undeclared == set()


def test_the_picture_of_the_layers_is_the_one_that_is_enforced():
    picture = (ROOT / "docs/architecture.md").read_text().split("```")[1]
    drawn = re.findall(r"^.{12}(\w+(?: \| \w+)*)", picture, re.MULTILINE)
    linter = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    within_folders = [contract for contract in linter["contracts"] if "containers" in contract]
    assert drawn == [layer for contract in within_folders for layer in contract["layers"]]
