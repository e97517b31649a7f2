"""Describes a sign-in that an account's checks share."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from monitor.domain import streams

_CREDENTIAL_NAME = re.compile(r"sess|token|auth|sid|jwt|login|remember", re.IGNORECASE)
_TOKEN = re.compile(r"[\w.~+/=%|-]{16,}")
_ADDRESS = re.compile(r"^//|%2F%2F|%40", re.IGNORECASE)
_CHANGE_OF_KIND = re.compile(r"\d(?=[a-zA-Z])|[a-z](?=[A-Z\d])|[A-Z](?=\d)")
_CHANGES_BY_CHANCE = 2  # that a name may have
_DEEPEST = 12


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []  # nearly all of it is secret


class Cookie(_Frozen):
    name: str
    value: str
    domain: str  # with a dot before it if subdomains get it too
    path: str = "/"
    secure: bool = False
    http_only: bool = False
    same_site: str | None = None
    expiry: int | None = None  # in Unix time

    def tokens(self) -> list[str]:
        """Returns the parts of the value that could let somebody else in."""
        return tokens_in(self.value) if self.http_only or _CREDENTIAL_NAME.search(self.name) else []


class FormPart(NamedTuple):
    name: str
    field_name: str
    type: str


class KnownForm(_Frozen):
    """Enough of a sign-in form to know it again. It has no parts where there was no form."""

    parts: tuple[FormPart, ...] = ()


class Storage(_Frozen):
    """What one origin keeps in the browser besides cookies."""

    origin: str
    local: dict[str, str] = {}
    session: dict[str, str] = {}
    databases: list[Any] = []  # IndexedDB's, as the page script writes them


class Landing(_Frozen):
    """Where a sign-in ends."""

    url: str
    members_only: tuple[str, ...] = ()  # controls there that a guest does not get


class Session(_Frozen):
    signed_in_at: float  # in Unix time
    form: KnownForm = KnownForm()
    landings: dict[str, Landing] = {}  # by the address at which the sign-in began
    cookies: tuple[Cookie, ...] = ()
    storage: Storage | None = None

    def tokens(self) -> Iterator[str]:
        for cookie in self.cookies:
            yield from cookie.tokens()
        if self.storage:
            yield from _tokens_under("", [self.storage.local, self.storage.session, self.storage.databases])


def _tokens_under(name: str, value: Any, depth: int = 0) -> Iterator[str]:
    """Finds tokens by their nearest name, since an account's id, which is in every address, often lies beside one."""
    value = streams.parsed(value) or value if isinstance(value, str) else value
    if isinstance(value, str) and _CREDENTIAL_NAME.search(name):
        yield from tokens_in(value)
    elif isinstance(value, dict | list) and depth < _DEEPEST:
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _tokens_under(key, item, depth + 1)


def tokens_in(text: str) -> list[str]:
    """Returns only what looks random, since hiding a name or an address would change how pages are read."""
    runs = [run for run in _TOKEN.findall(text) if not _ADDRESS.search(run)]
    return [run for run in runs if run.isalnum() or len(_CHANGE_OF_KIND.findall(run)) > _CHANGES_BY_CHANCE]
