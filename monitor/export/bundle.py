"""One file out of the tests, their settings, and what they need of the runtime and the engine."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

from monitor.export.definitions import Definition, Import, globals_read_by, namespace_of
from monitor.export.runtime import scripts

_SETTINGS, _SCRIPTS = "monitor.export.runtime.settings", scripts.__name__
# In a file's order, and the engine's follow. What is used as the file loads, such as `@action`, must come earlier.
RUNTIME = tuple(
    f"monitor.export.runtime.{name}"
    for name in (
        *("settings", "locator", "actions", "expectations", "sign_in", "chat", "browser", "user_input", "waiting"),
        *("network", "reading", "origins", "placeholders", "text", "scripts"),
    )
)
_FIXTURE = "page"
_BLOCK = re.compile(r'^(def |class |\w+ = r""")', re.MULTILINE)


@dataclass(frozen=True)
class Bundle:
    above: str  # the tests: imports and settings
    below: str


def bundle_for(tests: str, settings: Mapping[str, str]) -> Bundle:
    """`settings` holds the source of a value for each name in `runtime.settings`."""
    needed = _needed_by(tests, settings)
    imports = _import_lines(one for one in needed if isinstance(one, Import))
    definitions = sorted((one for one in needed if isinstance(one, Definition)), key=_place)
    top = "\n".join(one.source for one in definitions if one.module == _SETTINGS)
    return Bundle(f"{imports}\n\n{top}", _spaced(one.source for one in definitions if one.module != _SETTINGS))


def _needed_by(tests: str, settings: Mapping[str, str]) -> set[Definition | Import]:
    """What the tests name, and what that names in turn."""
    runtime = {name: one for module in RUNTIME for name, one in namespace_of(module).items()}
    chosen: dict[str, Definition | Import] = {}
    waiting = [(name, runtime[name]) for name in {_FIXTURE, *globals_read_by(tests)}]
    while waiting:
        name, named = waiting.pop()
        found = _as_exported(name, named, settings)
        if name not in chosen and isinstance(found, Definition):
            scope = runtime if found.module == _SETTINGS else namespace_of(found.module)
            waiting += [(one, scope[one]) for one in globals_read_by(found.source)]
        if chosen.setdefault(name, found) != found:
            raise ValueError(f"`{name}` is one thing in {chosen[name].module}, and another in {found.module}")
    return set(chosen.values())


def _as_exported(name: str, found: Definition | Import, settings: Mapping[str, str]) -> Definition | Import:
    """An import from synthmon becomes what it imports, and a setting or a page script becomes its value."""
    while isinstance(found, Import) and found.module.partition(".")[0] == "monitor":
        found = namespace_of(found.module)[found.name]
    if isinstance(found, Definition) and found.module in (_SETTINGS, _SCRIPTS):
        value = settings[name] if found.module == _SETTINGS else f'r"""\n{getattr(scripts, name)}"""'
        return Definition(found.module, found.line, f"{name} = {value}")
    return found


def _place(definition: Definition) -> tuple[int, str, int]:
    rank = RUNTIME.index(definition.module) if definition.module in RUNTIME else len(RUNTIME)
    return rank, definition.module, definition.line


def _import_lines(imports: Iterable[Import]) -> str:
    """Annotations are left unevaluated, since they may name what comes later."""
    standard: list[str] = []
    installed: list[str] = []
    ordered = sorted(imports, key=lambda one: (bool(one.name), one.module, one.name))
    for (module, is_from), group in groupby(ordered, lambda one: (one.module, bool(one.name))):
        line = f"from {module} import {', '.join(one.name for one in group)}" if is_from else f"import {module}"
        (standard if module.partition(".")[0] in sys.stdlib_module_names else installed).append(line)
    return "\n".join(["from __future__ import annotations", "", *standard, "", *installed])


def _spaced(sources: Iterable[str]) -> str:
    """Constants stay together."""
    groups = groupby(sources, lambda source: bool(_BLOCK.search(source)))
    return "\n\n\n".join(("\n\n\n" if are_blocks else "\n").join(group) for are_blocks, group in groups)
