"""From a fingerprint to the way that an exported test finds its control."""

import re
from dataclasses import dataclass, replace

from monitor.domain.page import Target
from monitor.domain.script import Fingerprint
from monitor.export.runtime.locator import Locator
from monitor.pilots.fingerprint import signature

_NATIVE = {"a", "button", "select", "summary", "textarea"}
_TELLING_TYPES = {"password", "checkbox", "radio", "file", "submit", "button", "image"}
_CLASSES_KEPT = 2
_NEEDS_NO_ESCAPE = re.compile(r"[A-Za-z_][\w-]*")


@dataclass(frozen=True)
class LocatedControl:
    """A control that a test uses. A repair gives it another locator, and can change nothing else."""

    known: Fingerprint
    locator: Locator


def locate(known: Fingerprint, target: Target | None = None) -> LocatedControl:
    """By its name, which outlasts its markup; by that too where it has no name, or shares it."""
    locator = Locator(_kind(known), known.name, target.within if target else None, target.nth if target else None)
    steady = [mark for mark in marks_of(known) if not re.search(r"\d", mark)]
    # Were it gone, its twin must not be taken for it.
    is_ambiguous = known.name in known.neighbours and not (locator.within or locator.nth)
    if steady and (is_ambiguous or not known.name):
        locator = replace(locator, css=locator.css + steady[0])
    elif not known.name:
        locator = replace(locator, name=signature(known))
    elif is_ambiguous:
        locator = replace(locator, within=known.context)
    return LocatedControl(known, locator)


def marks_of(known: Fingerprint) -> list[str]:
    """Its attributes as CSS, the most lasting first."""
    marks = {"data-testid": known.test_id, "name": known.field_name, "id": known.id, "href*": known.href}
    return [f"[{name}={_css_text(value)}]" for name, value in marks.items() if value and "{{" not in value]


def reply_css(shape: str) -> str:
    """A reply's shape as a selector, without the classes that would need escaping."""
    parts = []
    for node in shape.split(" > "):
        tag, *classes = node.split(".")
        plain = [name for name in classes if _NEEDS_NO_ESCAPE.fullmatch(name)]
        parts.append(".".join([tag, *plain[:_CLASSES_KEPT]]))
    return " > ".join(parts)


def _kind(known: Fingerprint) -> str:
    if known.tag == "input":
        return f"input[type={known.type}]" if known.type in _TELLING_TYPES else "input"
    if known.tag in _NATIVE or known.role == "clickable":
        return known.tag
    if known.role == "combobox":
        return ":is([role=combobox], [aria-haspopup=listbox])"
    return "[contenteditable]" if known.role == "textbox" else f"[role={known.role}]"


def _css_text(value: str) -> str:
    if _NEEDS_NO_ESCAPE.fullmatch(value):
        return value
    return "'" + re.sub(r"[\\'\n\r\f]", lambda found: f"\\{ord(found[0]):x} ", value) + "'"
