"""The kinds of value that settings, profiles, flows and steps share."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePath
from typing import Annotated, Any, Literal, TypeVar, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from monitor.domain.durations import DURATION_PATTERN, parse_duration
from monitor.domain.options import suggest
from monitor.domain.site import origin_of
from monitor.domain.verdict import PilotChoice

T = TypeVar("T")
SECRET_NAMES = ("username", "password", "totp")
BUILT_IN_NAMES = (*SECRET_NAMES, "run_id")
HealChoice = Literal["auto", "review", "off"]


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


def looks_like(pattern: str, advice: str, **keywords: Any) -> WithJsonSchema:
    """What an editor can check of a value that only our own code can check in full."""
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


def _header_value(text: str) -> str:
    if not re.fullmatch(r"[\t\x20-\x7e]+", text.strip()):
        raise ValueError("not a header value; write one line of ASCII text")
    return text.strip()


def each_header_once(headers: dict[str, str]) -> dict[str, str]:
    if len({name.lower() for name in headers}) < len(headers):
        raise ValueError("two names differ only in letter case; keep only one")
    return headers


# A list, of which a single item may be written bare.
Many = Annotated[tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
Text = Annotated[str, AfterValidator(not_blank)]
Name = Annotated[str, AfterValidator(_placeholder_name)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[str, AfterValidator(_header_value)]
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
    """`chat`, from that or from `flows/chat.yaml`."""
    return re.sub(r"(?i)\.ya?ml$", "", PurePath(text.strip()).name)


FileName = Annotated[Text, AfterValidator(name_of)]
