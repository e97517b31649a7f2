"""A module's source, as the top-level names that it defines or imports."""

import ast
import builtins
import symtable
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Definition:
    module: str
    line: int
    source: str  # with the comment above it


@dataclass(frozen=True)
class Import:
    module: str
    name: str = ""  # empty for the module itself


@cache
def namespace_of(module: str) -> dict[str, Definition | Import]:
    package, _, file = module.rpartition(".")
    source = (files(package) / f"{file}.py").read_text(encoding="utf-8")
    lines, start = source.split("\n"), 0
    found: dict[str, Definition | Import] = {}
    for node in ast.parse(source).body:
        end = node.end_lineno or node.lineno
        found.update(_imported(node))
        found.update(dict.fromkeys(_defined(node), Definition(module, start, "\n".join(lines[start:end]).strip())))
        start = end
    return found


def globals_read_by(source: str) -> set[str]:
    """Less the built-in ones."""
    names, tables = set[str](), [symtable.symtable(source, "exported", "exec")]
    while tables:
        table = tables.pop()
        read = (one for one in table.get_symbols() if one.is_referenced() and not one.is_assigned())
        names |= {one.get_name() for one in read if one.is_global()}
        tables += table.get_children()
    return {name for name in names if not hasattr(builtins, name) and not name.startswith("__")}


def _imported(node: ast.stmt) -> Iterator[tuple[str, Import]]:
    """A name that `as` gives is left out, and so cannot be copied."""
    match node:
        case ast.Import(names=names):
            yield from ((one.name, Import(one.name)) for one in names if not one.asname)
        case ast.ImportFrom(module=str(module), names=names):
            yield from ((one.name, Import(module, one.name)) for one in names if not one.asname)


def _defined(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=targets):
            return [one.id for target in targets for one in ast.walk(target) if isinstance(one, ast.Name)]
    return []
