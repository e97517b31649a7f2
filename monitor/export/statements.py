"""The statements of a test, and what cannot become one."""

from dataclasses import dataclass, field

from monitor.domain.page import Target
from monitor.domain.placeholders import is_only_a_name, names_in
from monitor.domain.script import Action
from monitor.domain.values import KEYS, MODIFIERS, parse_keys
from monitor.engine.step import Expectation
from monitor.export.code import Call, Verbatim
from monitor.export.locators import LocatedControl, locate

_PAGE = Verbatim("page")
_SELENIUM_NAMES = {"pageup": "PAGE_UP", "pagedown": "PAGE_DOWN"} | {
    f"arrow{way}": f"ARROW_{way.upper()}" for way in ("left", "up", "right", "down")
}
_KEY_NAMES = {code: _SELENIUM_NAMES.get(name, name.upper()) for name, code in (KEYS | MODIFIERS).items()}


class NotExportable(Exception):
    """With the reason, and what to do about it."""


class NotLearned(Exception):
    """The script has nothing for a step that uses a control."""


@dataclass
class Statement:
    call: Call
    assigns: str = ""  # the variable that it is given to
    loop: tuple[str, Call] | None = None  # a variable, and what it ranges over


@dataclass
class ExportedTest:
    """One check, as one test function."""

    title: str
    description: str | None
    steps: list[Statement]
    cleanup: list[Statement]
    closers: list[str] = field(default_factory=list)  # the names of controls that close this site's overlays


def act(helper: str, *args: object, **keywords: object) -> Statement:
    return Statement(Call(helper, [_PAGE, *args], keywords))


def pressing(key: str) -> Statement:
    keys = [Verbatim(f"webdriver.Keys.{_KEY_NAMES[code]}") if code in _KEY_NAMES else code for code in parse_keys(key)]
    return act("press", *keys)


def entering(helper: str, control: LocatedControl, text: str) -> Statement:
    if "totp" not in names_in(text):
        return act(helper, control, text)
    if helper != "fill" or not is_only_a_name(text):
        raise NotExportable("a test can type {{ totp }} only on its own")
    return act("type_code", control)


def wanted(expectation: Expectation | None) -> dict[str, object]:
    given = vars(expectation).items() if expectation else ()
    return {"any_of" if key == "any" else key: value for key, value in given if value}


def control_of(action: Action, target: Target | None = None) -> LocatedControl:
    if not action.control:
        raise NotLearned
    return locate(action.control, target)


def replayed(action: Action) -> Statement:
    """An action that a model chose, and whose script therefore says what to do with the control."""
    match action.tool:
        case "type_text":
            return entering("fill", control_of(action), action.text)
        case "select_option":
            return act("select", control_of(action), action.text)
        case "press_key":
            return pressing(action.text)
        case "navigate":
            return act("visit", action.text)
        case "click" | "":
            return act("click", control_of(action))
    raise NotExportable(f"its script uses `{action.tool}`, which has no counterpart in a test")
