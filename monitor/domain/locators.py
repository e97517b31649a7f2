"""Reads `testid=…` and `css=…`, which a flow may write wherever it could write a control's name."""

import re
from collections.abc import Callable, Mapping

from monitor.domain.placeholders import PLACEHOLDER, expand

TEST_ID_ATTRIBUTES = ("data-testid", "data-test-id", "data-test", "data-qa", "data-cy")
# Marks for a step's field that holds a control's name, or pairs of a name and a value.
NAME, NAMES_AND_VALUES = {"syntax": "name"}, {"syntax": "names and values"}
_LOCATOR = re.compile(r"\s*(?:(css)|(?:data-)?test[ _-]?id)\s*=(.*)", re.IGNORECASE | re.DOTALL)
_ONLY_A_NAME = "\u2060"  # before a captured value that looks like a locator; comparing labels ignores it


def is_locator(name: str) -> bool:
    return _LOCATOR.match(name) is not None


def css_of(locator: str, reveal: Callable[[str, Callable[[str], str]], str] = lambda text, _: text) -> str:
    """Returns the selector for the browser, with any secrets that `reveal` fills in."""
    is_css, value = _parts(locator)
    value = reveal(value, _escape_for(locator))
    return value if is_css else ", ".join(f'[{name}="{escaped(value)}"]' for name in TEST_ID_ATTRIBUTES)


def escaped(value: str) -> str:
    """Escapes a value so that it is one name, or part of one quoted text, in a CSS selector."""
    return re.sub(r"[^\w-]", lambda sign: f"\\{ord(sign[0]):06x}", value)


def unescaped(name: str) -> str:
    """Undoes `escaped`, so that a script can tell which part of a locator was captured."""
    return re.sub(r"\\(0[0-9a-f]{5})", lambda code: chr(int(code[1], 16)), name) if is_locator(name) else name


def with_values(name: str, values: Mapping[str, str]) -> str:
    """Fills in values that came from the site. None can change a selector's meaning, or turn a name into a selector."""
    filled = expand(name, {key: _escape_for(name)(value) for key, value in values.items()})
    return _ONLY_A_NAME + filled if is_locator(filled) and not is_locator(name) else filled


def _escape_for(name: str) -> Callable[[str], str]:
    return escaped if is_locator(name) and _parts(name)[0] else str


def check_name(name: str) -> None:
    """Raises ValueError for a locator that could never match."""
    if re.match(r"\s*xpath\s*=", name, re.IGNORECASE):
        raise ValueError("XPath is not supported; write the control's name, or testid=… or css=…")
    if not is_locator(name):
        return
    is_css, value = _parts(name)
    if not value:
        raise ValueError('has nothing after the =; write one such as testid=save or "css=#save"')
    if is_css and not PLACEHOLDER.fullmatch(value) and (mistake := _mistake_in(PLACEHOLDER.sub("x", value))):
        raise ValueError(f'not a CSS selector ({mistake}); write one such as "css=form button.primary"')


def _parts(locator: str) -> tuple[bool, str]:
    """Returns whether it is CSS, and what follows the `=`, without any quotes round the whole of it."""
    found = _LOCATOR.match(locator)
    assert found
    return bool(found[1]), re.sub(r"""^(["'])(.*)\1$""", r"\2", found[2].strip())


def _mistake_in(css: str) -> str | None:
    from bs4 import BeautifulSoup  # few flows have a selector

    if re.search(r":(-soup-)?(contains|has-text|text)\b", re.sub(r"\[.*?\]|\\.", "", css)):
        return "CSS cannot match text, but a name or `within` can"
    try:
        BeautifulSoup("", "html.parser").select(css)
    except NotImplementedError:
        return "it names no element"
    except Exception as error:  # the parser's own class of error is in another package
        return re.sub(r" (found )?at position \d+", "", str(error).splitlines()[0]).lower()
    return None
