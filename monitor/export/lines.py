"""The lines of a test, and what cannot become one."""

from dataclasses import dataclass, field

from monitor.domain.keys import KEYS, MODIFIERS, parse_keys
from monitor.domain.script import Action, Fingerprint
from monitor.domain.steps import Expectation
from monitor.export.code import Call, Name

PAGE = Name("page")
_SELENIUM_NAMES = {"pageup": "PAGE_UP", "pagedown": "PAGE_DOWN"} | {
    f"arrow{way}": f"ARROW_{way.upper()}" for way in ("left", "up", "right", "down")
}
_KEY_NAMES = {code: _SELENIUM_NAMES.get(name, name.upper()) for name, code in (KEYS | MODIFIERS).items()}


class NotExportable(Exception):
    """With the reason, and what to do about it."""


class NotLearned(Exception):
    """The script has nothing for a step that uses a control."""


@dataclass
class Line:
    call: Call
    assigns: str = ""  # the variable that it is given to
    loop: tuple[str, Call] | None = None  # a variable, and what it ranges over


@dataclass
class Case:
    """One check, as one test function."""

    title: str
    description: str | None
    steps: list[Line]
    cleanup: list[Line]
    closers: list[str] = field(default_factory=list)  # the names of controls that close this site's overlays


def act(helper: str, *args: object, **keywords: object) -> Line:
    return Line(Call(helper, [PAGE, *args], keywords))


def pressing(key: str) -> Line:
    return act("press", *(Name(f"webdriver.Keys.{_KEY_NAMES[k]}") if k in _KEY_NAMES else k for k in parse_keys(key)))


def wanted(expectation: Expectation | None) -> dict[str, object]:
    given = vars(expectation).items() if expectation else ()
    return {"any_of" if key == "any" else key: value for key, value in given if value}


def control_of(action: Action) -> Fingerprint:
    if not action.control:
        raise NotLearned
    return action.control


def replayed(action: Action, spot: object) -> Line:
    """An action that a model chose, and whose script therefore says what to do with the control."""
    match action.tool:
        case "type_text":
            return act("fill", spot, action.text)
        case "select_option":
            return act("select", spot, action.text)
        case "press_key":
            return pressing(action.text)
        case "navigate":
            return act("visit", action.text)
        case "click" | "":
            return act("click", spot)
    raise NotExportable(f"its script uses `{action.tool}`, which has no counterpart in a test")
