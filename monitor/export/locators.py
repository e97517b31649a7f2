"""From a fingerprint to the way that an exported test finds its control."""

import re
from dataclasses import dataclass, replace

from monitor.domain.script import Fingerprint
from monitor.domain.steps import Target
from monitor.export.code import Call
from monitor.pilots.fingerprint import signature

_NATIVE = {"a", "button", "select", "summary", "textarea"}
_TELLING_TYPES = {"password", "checkbox", "radio", "file", "submit", "button", "image"}
_CLASSES_KEPT = 2


@dataclass(frozen=True)
class Locator:
    css: str
    name: str | None
    within: str | None = None
    nth: int | None = None

    def call(self) -> Call:
        keywords = {"within": self.within and Call("Row", [self.within]), "nth": self.nth}
        given = [self.css] if self.name is None else [self.css, self.name]
        return Call("Control", [*given], {key: value for key, value in keywords.items() if value})


@dataclass(frozen=True)
class Spot:
    """A control that a test uses. A repair gives it another locator, and can change nothing else."""

    known: Fingerprint
    locator: Locator


def spot_for(known: Fingerprint, target: Target | None = None) -> Spot:
    """By its name, which outlasts its markup; by that too where it has no name, or shares it."""
    locator = Locator(_kind(known), known.name, target.within if target else None, target.nth if target else None)
    steady = [mark for mark in marks_of(known) if not re.search(r"\d", mark)]
    if not known.name:
        locator = replace(locator, css=locator.css + steady[0]) if steady else replace(locator, name=signature(known))
    elif known.name in known.neighbours and not (locator.within or locator.nth):
        # Were it gone, its twin must not be taken for it.
        locator = replace(locator, css=locator.css + steady[0]) if steady else replace(locator, within=known.context)
    return Spot(known, locator)


def marks_of(known: Fingerprint) -> list[str]:
    """Its attributes as CSS, the most lasting first."""
    marks = {"data-testid": known.test_id, "name": known.field_name, "id": known.id, "href*": known.href}
    return [f"[{name}={_css_text(value)}]" for name, value in marks.items() if value and "{{" not in value]


def reply_css(shape: str) -> str:
    """A reply's shape as a selector, without the classes that would need escaping."""
    parts = []
    for node in shape.split(" > "):
        tag, *classes = node.split(".")
        plain = [name for name in classes if re.fullmatch(r"[A-Za-z_][\w-]*", name)]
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
    if re.fullmatch(r"[A-Za-z_][\w-]*", value):
        return value
    return "'" + re.sub(r"[\\'\n\r\f]", lambda found: f"\\{ord(found[0]):x} ", value) + "'"
