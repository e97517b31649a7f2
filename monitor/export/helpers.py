"""The templates' helpers, and picking those that a test needs."""

import ast
import symtable
from dataclasses import dataclass
from importlib.resources import files

_FILES = ("actions", "chat", "browser", "text", "scripts")


@dataclass(frozen=True)
class Definition:
    name: str
    source: str  # with the comment above it


def template(name: str) -> str:
    return (files("monitor.export") / "templates" / f"{name}.py.in").read_text(encoding="utf-8")


def all_helpers() -> list[Definition]:
    return [definition for name in _FILES for definition in _definitions(template(name))]


def needed_by(source: str, offered: list[Definition]) -> list[Definition]:
    """Those that `source` names, and those that they name in turn; in the order given."""
    by_name, chosen, waiting = {one.name: one for one in offered}, set[str](), [source]
    while waiting:
        for name in (_free_names(waiting.pop()) & by_name.keys()) - chosen:
            chosen.add(name)
            waiting.append(by_name[name].source)
    return [one for one in offered if one.name in chosen]


def imports_for(source: str) -> str:
    used, lines = _free_names(source), []
    for line in template("imports").splitlines():
        start, _, names = line.partition("import ")
        if (kept := [name for name in names.split(", ") if name in used]) or not line:
            lines.append(line and f"{start}import {', '.join(kept)}")
    return "\n".join(lines)


def _definitions(source: str) -> list[Definition]:
    lines, found, start = source.splitlines(), [], 0
    for node in ast.parse(source).body:
        name = node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else ast.unparse(node).partition(" =")[0]
        found.append(Definition(name, "\n".join(lines[start : node.end_lineno]).strip()))
        start = node.end_lineno or start
    return found


def _free_names(source: str) -> set[str]:
    """The globals that it reads. A test's `page` is a fixture, and so counts as one."""
    names, tables = {"page"}, [symtable.symtable(source, "test", "exec")]
    while tables:
        table = tables.pop()
        names |= {one.get_name() for one in table.get_symbols() if one.is_global() and one.is_referenced()}
        tables += table.get_children()
    return names
