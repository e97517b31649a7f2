"""Defines the kinds of value that settings, profiles, flows and steps share, such as durations and key names."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePath
from typing import Annotated, Any, Literal, TypeVar, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from monitor.domain.options import suggest
from monitor.domain.site import origin_of
from monitor.domain.verdict import PilotChoice

T = TypeVar("T")
SECRET_NAMES = ("username", "password", "totp")
BUILT_IN_NAMES = (*SECRET_NAMES, "run_id")
HealChoice = Literal["auto", "review", "off"]


_SPELLINGS = {
    0.001: "ms msec msecs millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    604800: "w wk wks week weeks",
}
UNITS = {word: size for size, words in _SPELLINGS.items() for word in words.split()}
_NUMBER = r"(?:\d{1,12}(?:\.\d{1,9})?|\.\d{1,9})"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)")
_WHOLE = re.compile(rf"(?:{_NUMBER}\s*[a-z]+\.?(?:,\s+|\s+and\s+|\s*)){{1,6}}")
# For editors, whose regular expressions have no flag for letter case.
DURATION_PATTERN = r"^\s*([\d.]+|([\d.]+\s*[mshdwMSHDW][a-zA-Z]*\.?(,|\s+and)?\s*)+)\s*$"
_LONGEST = 100 * 365 * 86400  # keeps date arithmetic in range


def parse_duration(text: str | float) -> float:
    """Returns seconds, from `500ms`, `1h30m`, `2 minutes` or a bare number. Raises ValueError."""
    words = " ".join(str(text).lower().split())
    if re.fullmatch(_NUMBER, words):
        words += "s"
    parts = _PART.findall(words) if _WHOLE.fullmatch(words) else []
    if not parts or any(unit not in UNITS for _, unit in parts):
        raise ValueError("not a duration; write one such as 500ms, 30s, 5m, 1h30m or 2d")
    seconds = round(sum(float(number) * UNITS[unit] for number, unit in parts), 6)
    if seconds > _LONGEST:
        raise ValueError("longer than 100 years; write a shorter duration")
    return float(seconds)


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("has no value; write one, in quotes if it starts with a sign")
    return text


def not_empty(items: T) -> T:
    if not items:
        raise ValueError("is empty; give at least one")
    return items


def from_text(parse: Callable[[str], Any]) -> BeforeValidator:
    def validate(value: Any) -> Any:
        if isinstance(value, list | dict):
            raise ValueError("expected a single value, not a list or mapping")
        return parse(value) if isinstance(value, str) else value

    return BeforeValidator(validate)


def one_of(*choices: str) -> BeforeValidator:
    def choose(text: str) -> str:
        if (word := text.strip().lower()) not in choices:
            raise ValueError(f"not a choice; {suggest(word, choices)}")
        return word

    return from_text(choose)


def checked_by(parse: Callable[[str], object]) -> AfterValidator:
    """Keeps a text as it is written, if `parse` raises no ValueError for it."""

    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def matching(pattern: str, message: str) -> AfterValidator:
    """Strips a text, and refuses it with `message` unless the whole of it fits the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(message)
        return text.strip()

    return AfterValidator(check)


def looks_like(pattern: str, advice: str, **keywords: Any) -> WithJsonSchema:
    """Gives an editor what it can check of a value that only our own code can check in full."""
    return WithJsonSchema({"type": "string", "pattern": pattern, "patternErrorMessage": advice} | keywords)


def _positive(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("must be longer than zero; write a duration such as 30s")
    return seconds


def check_url(text: str) -> str:
    url = text.strip()
    if not re.match(r"(?i)https?://", url):
        raise ValueError("not a web address; start it with https:// or http://")
    if not origin_of(url) or re.search(r"[\x00-\x1f]", url) or re.search(r"[\s\\<>{}*]", urlsplit(url).netloc):
        raise ValueError("its host or port is not valid; write one such as https://example.com:8443")
    return url


def check_site_url(text: str) -> str:
    url = check_url(text)
    if "@" in urlsplit(url).netloc:
        raise ValueError("must not hold a username or password; move them to the profile's `basic_auth`")
    return url


def typed_site_url(text: str) -> str:
    """Checks an address from the command line. A bare host gets the scheme that a browser would try."""
    if re.fullmatch(r"[\w.-]+(:\d+)?(/.*)?", text := text.strip()):
        text = f"http://{text}" if re.match(r"(localhost|127\.0\.0\.1)([:/]|$)", text) else f"https://{text}"
    return check_site_url(text)


def _placeholder_name(name: str) -> str:
    if name in BUILT_IN_NAMES:
        raise ValueError("this name is built in; choose another")
    if not re.fullmatch(r"[A-Za-z_][\w-]*", name):
        raise ValueError("cannot be used as {{ name }}; start with a letter, then use letters, digits, _ and -")
    return name


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name):
        raise ValueError("not a header name; use letters, digits and -")
    if name.lower() in ("host", "content-length", "connection", "transfer-encoding", "upgrade"):
        raise ValueError("synthmon sets this header itself; remove it")
    return name


def each_header_once(headers: dict[str, str]) -> dict[str, str]:
    if len({name.lower() for name in headers}) < len(headers):
        raise ValueError("two names differ only in letter case; keep only one")
    return headers


# A list, of which a single item may be written bare.
Many = Annotated[tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
Text = Annotated[str, AfterValidator(not_blank)]
Name = Annotated[str, AfterValidator(_placeholder_name)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[str, matching(r"[\t\x20-\x7e]+", "not a header value; write one line of ASCII text")]
_WEB_ADDRESS = looks_like("^[Hh][Tt][Tt][Pp][Ss]?://", "Start it with https:// or http://")
Url = Annotated[str, AfterValidator(check_url), _WEB_ADDRESS]
SiteUrl = Annotated[str, AfterValidator(check_site_url), _WEB_ADDRESS]
Count = Annotated[int, Field(ge=1)]
Retries = Annotated[int, Field(ge=0, le=10)]
_DURATION = looks_like(
    DURATION_PATTERN, "Write a duration such as 30s, 5m or 1h30m", type=["string", "number"], minimum=0
)
DurationOrZero = Annotated[float, from_text(parse_duration), _DURATION]
Duration = Annotated[DurationOrZero, AfterValidator(_positive)]
Pilot = Annotated[PilotChoice, one_of(*get_args(PilotChoice))]
Heal = Annotated[HealChoice, one_of(*get_args(HealChoice))]


@lru_cache(maxsize=256)
def name_of(text: str) -> str:
    """Returns a file's bare name, such as `chat` for `flows/chat.yaml`."""
    return re.sub(r"(?i)\.ya?ml$", "", PurePath(text.strip()).name)


FileName = Annotated[Text, AfterValidator(name_of)]


# Key names as people write them, and WebDriver's code for each.
# Keys have the names that a page sees in `KeyboardEvent.key`.
MODIFIERS = {name.lower(): name for name in ("Shift", "Control", "Alt", "Meta")}
ENTER, ESCAPE, BACKSPACE = "Enter", "Escape", "Backspace"
_MOVING = ("Tab", "PageUp", "PageDown", "End", "Home", "ArrowLeft", "ArrowUp", "ArrowRight", "ArrowDown")
_FUNCTION = tuple(f"F{number}" for number in range(1, 13))
KEYS = {name.lower(): name for name in (ENTER, ESCAPE, BACKSPACE, "Delete", *_MOVING, *_FUNCTION)} | {"space": " "}
_ALIASES = {"ctrl": "control", "cmd": "meta", "command": "meta", "option": "alt", "return": "enter", "esc": "escape"}
_ALIASES |= {"del": "delete"} | {way: f"arrow{way}" for way in ("left", "up", "right", "down")}


def parse_keys(text: str) -> tuple[str, ...]:
    """Returns the keys to hold down in turn for `Enter`, `Ctrl+K` or `/`. Raises ValueError for an unknown name."""
    names = [re.sub(r"\s", "", part).lower() for part in re.split(r"\+(?=.)", text.strip())]
    *held, last = [_ALIASES.get(name, name) for name in names]
    if any(name not in MODIFIERS for name in held) or (last not in KEYS and len(last) != 1):
        raise ValueError("not a key; write one such as Enter, Escape, Tab, ArrowDown or Ctrl+K")
    return (*(MODIFIERS[name] for name in held), KEYS.get(last, last))
