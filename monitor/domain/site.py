"""A site is a profile whose references have been resolved for one run, with all that it needs to be let in."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from string import punctuation
from typing import Literal, Self
from urllib.parse import quote, unquote, urljoin, urlsplit, urlunsplit

import idna

from monitor.domain.origins import is_allowed
from monitor.domain.placeholders import expand, inert, literal

MAX_PORT = 65535
PASSKEY_FORMAT = "passkey1"
Security = Literal["tls", "starttls", "none"]
# The account ends at the last @, so that a password from a reference needs no escapes.
_PROXY_URL = re.compile(r"(?is)(https?)://(?:([^:]*)(?::(.*))?@)?([\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?")


@dataclass(frozen=True)
class Proxy:
    url: str  # with its port, and without its account
    account: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads a proxy's address, with its account if it has one. Raises ValueError."""
        if not (found := _PROXY_URL.fullmatch(text.strip())) or int(found[5] or 0) > MAX_PORT:
            raise ValueError("not an HTTP proxy's address; write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT")
        scheme, username, password, host, port = found.groups()
        url = f"{scheme}://{ascii_host(host)}:{port or {'http': 80, 'https': 443}[scheme.lower()]}".lower()
        return cls(url, (unquote(username), unquote(password or "")) if username else None)

    def is_at(self, origin: str) -> bool:
        return urlsplit(origin).hostname == urlsplit(self.url).hostname


@dataclass(frozen=True, kw_only=True)
class Mailbox:
    host: str
    port: int
    security: Security
    username: str = field(repr=False)
    password: str = field(repr=False)
    folder: str
    sender: str | None
    wait: float


@dataclass(frozen=True, kw_only=True)
class Passkey:
    """A credential for WebAuthn. Its binary parts are in base64."""

    credential_id: str
    rp_id: str  # the domain that it is for
    private_key: str = field(repr=False)
    user_handle: str = ""
    discoverable: bool = True

    def as_text(self) -> str:
        """Writes it as one word, so that it fits wherever a password does."""
        packed = base64.urlsafe_b64encode(json.dumps(asdict(self)).encode()).decode().rstrip("=")
        return f"{PASSKEY_FORMAT}.{packed}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads what `as_text` wrote. Raises ValueError."""
        version, _, packed = "".join(text.split()).partition(".")
        try:
            if version == PASSKEY_FORMAT:
                return cls(**json.loads(base64.urlsafe_b64decode(f"{packed}==")))
        except (ValueError, TypeError):
            pass
        raise ValueError("not a passkey that this synthmon can read; `synthmon passkey PROFILE STEP...` makes one")


@dataclass(frozen=True)
class Device:
    width: int
    height: int
    touch: bool = False  # it is also laid out, and names itself, as a mobile browser does


DEVICES = {"desktop": Device(1280, 860), "phone": Device(390, 844, touch=True), "tablet": Device(820, 1180, touch=True)}
DESKTOP = DEVICES["desktop"]


def as_pem(certificates: tuple[str, ...]) -> str:
    return "".join(f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n" for body in certificates)


_USUAL_PERIOD = 30  # seconds, of a one-time code


@dataclass(frozen=True)
class Site:
    url: str = field(repr=False)  # a reference may have put a secret in it
    allowed_origins: tuple[str, ...] = ()  # as `origin_of` writes them, perhaps with a wildcard
    replaces: str = ""  # the origin that this is a preview of, which the run keeps away from
    vars: dict[str, str] = field(default_factory=dict)
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    totp_secret: str | None = field(default=None, repr=False)  # base32 without spaces, or an otpauth:// URI
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    basic_auth: tuple[str, str] | None = field(default=None, repr=False)
    referenced: tuple[str, ...] = field(default=(), repr=False)  # what references in `headers` resolved to
    url_parts: tuple[str, ...] = field(default=(), repr=False)  # what references have put in `url`, after its host
    header_origins: tuple[str, ...] = ()
    ignore_requests: tuple[str, ...] = ()  # patterns of addresses
    reuse: float | None = None  # seconds for which a sign-in is shared
    mailbox: Mailbox | None = field(default=None, repr=False)
    passkey: Passkey | None = field(default=None, repr=False)
    proxy: Proxy | None = None
    ca: tuple[str, ...] = field(default=(), repr=False)  # certificates, in base64
    device: Device = DESKTOP
    trace: bool = False

    @property
    def origin(self) -> str:
        return origin_of(self.url)

    @property
    def home_origins(self) -> set[str]:
        """Returns the url's origin, and its upgrade to HTTPS."""
        return {self.origin, self.origin.replace("http://", "https://", 1)}

    @property
    def named_url_parts(self) -> dict[str, str]:
        """Returns the url's referenced parts by the names of their placeholders."""
        return {f"url_part_{n}" if n > 1 else "url_part": part for n, part in enumerate(self.url_parts, start=1)}

    def is_home(self, origin: str) -> bool:
        return origin in self.home_origins

    def trusts(self, origin: str) -> bool:
        is_listed = any(is_allowed(origin, allowed) for allowed in self.allowed_origins)
        return self.is_home(origin) or (is_listed and not self.is_replaced(origin))

    def is_replaced(self, origin: str) -> bool:
        upgraded = self.replaces.replace("http://", "https://", 1)
        return bool(self.replaces) and origin in (self.replaces, upgraded) and not self.is_home(origin)

    def absolute(self, address: str) -> str:
        """Completes a step's address. In a preview, one on the real site means the preview. Raises ValueError."""
        url = urljoin(self.url, address)
        if self.is_replaced(origin_of(url)) and not (parts := urlsplit(url)).username:
            return self.origin + urlunsplit(("", "", *parts[2:]))
        return url

    def headers_for(self, origin: str, traceparent: str | None) -> dict[str, str]:
        if not self.is_home(origin) and origin not in self.header_origins:
            return {}
        return self.headers | ({"traceparent": traceparent} if traceparent else {})

    @property
    def account_name(self) -> str | None:
        """Returns what tells its account from others on the site, or None if it has none."""
        if self.username or self.password:
            return self.username or ""
        return self.passkey.credential_id if self.passkey else None

    @property
    def code_lifetime(self) -> float:
        """Returns the seconds for which a one-time code that was used just now may be refused."""
        period = re.search(r"[?&]period=(\d+)", self.totp_secret or "")
        return float(period[1] if period else _USUAL_PERIOD) if self.totp_secret else 0

    def with_headers_filled(self, run_id: str, variables: Mapping[str, str]) -> "Site":
        """Fills in the headers, with the check's `variables` too. The password goes only into a password box."""
        account = {"username": self.username} if self.username else {}
        values = {**self.vars, **variables, **self.secrets, **account, "run_id": run_id}
        values = {name: as_header(value) for name, value in values.items()}

        def filled(header: str) -> str:
            for part in self.referenced:  # what a reference gives is used as it stands
                header = header.replace(part, inert(part))
            return literal(expand(header, values))

        return replace(self, headers={name: filled(header) for name, header in self.headers.items()})


def with_cookies(session: str, added: str) -> str:
    """Joins two `Cookie` headers. A cookie that the site has set replaces an added one of its name."""
    own = cookies_in(session)
    names = {cookie.partition("=")[0] for cookie in own}
    return "; ".join([*own, *(cookie for cookie in cookies_in(added) if cookie.partition("=")[0] not in names)])


def cookies_in(header: str) -> list[str]:
    return [cookie.strip() for cookie in header.split(";") if cookie.strip()]


def as_header(text: str) -> str:
    """Escapes a text into one line of ASCII."""
    return quote(text, safe=f"{punctuation} ", errors="replace")


def ascii_host(host: str) -> str:
    """Writes the name as a browser does. Python's own codec would turn `straße` into another host, `strasse`.

    Raises ValueError.
    """
    mapped = host.lower() if host.isascii() else idna.uts46_remap(host, std3_rules=False)
    labels = [label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in mapped.split(".")]
    return ".".join(labels).encode("idna").decode()  # which refuses a label that is empty or too long


@lru_cache  # a run asks about the same few addresses dozens of times
def origin_of(url: str) -> str:
    """Returns the origin as a browser writes it; empty when the URL has none."""
    try:
        parts = urlsplit(url)
        host, port = ascii_host(parts.hostname or ""), parts.port
    except ValueError:
        return ""
    if not host or "\\" in parts.netloc:  # a browser ends the host at a backslash, and Python reads on
        return ""
    host = f"[{host}]" if ":" in host else host
    usual = port in (None, {"http": 80, "https": 443}.get(parts.scheme))
    return f"{parts.scheme}://{host}" if usual else f"{parts.scheme}://{host}:{port}"


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
