"""A sign-in that an account's checks share."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

_CREDENTIAL_NAME = re.compile(r"sess|token|auth|sid|jwt|login|remember", re.IGNORECASE)
_TOKEN = re.compile(r"[\w.~+/=%|-]{16,}")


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
        """What in it could let somebody else in."""
        return _TOKEN.findall(self.value) if self.http_only or _CREDENTIAL_NAME.search(self.name) else []


class FormPart(NamedTuple):
    name: str
    field_name: str
    type: str


class KnownForm(_Frozen):
    """Enough of a sign-in form to know it again. It has no parts where there was no form."""

    parts: tuple[FormPart, ...] = ()


class Storage(_Frozen):
    """Of one origin."""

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
        for name, value in (self.storage.local | self.storage.session).items() if self.storage else ():
            yield from _TOKEN.findall(value) if _CREDENTIAL_NAME.search(name) else ()
