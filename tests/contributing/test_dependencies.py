"""pyproject.toml declares what the package imports, and nothing else."""

import ast
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOR_CONTRIBUTORS = ("dev", "bench", "docs")
USED_WITHOUT_AN_IMPORT = {"tzdata", "pytest"}  # by `zoneinfo`, and to run an exported file


def declared():
    """Maps each library that a user may install to its modules."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [lines for extra, lines in project["optional-dependencies"].items() if extra not in FOR_CONTRIBUTORS]
    names = [re.match(r"[\w.-]+", line)[0] for lines in (project["dependencies"], *extras) for line in lines]
    return {name: {module_in(file) for file in metadata.files(name)} for name in names}


def module_in(file):
    return str(file).partition(".")[0].removesuffix("/__init__").replace("/", ".")


def imported():
    modules = set()
    for path in (ROOT / "monitor").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {module for module in modules if module.partition(".")[0] not in {"monitor", *sys.stdlib_module_names}}


def test_the_declared_libraries_are_the_imported_ones():
    libraries, modules = declared(), imported()
    undeclared = modules.difference(*libraries.values())
    unused = {name for name, own in libraries.items() if not own & modules} - USED_WITHOUT_AN_IMPORT
    private = {module for module in modules if "._" in module}
    assert (undeclared, unused, private) == (set(), set(), set())
