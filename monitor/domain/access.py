"""What a profile needs to reach its site and be let in, besides a password."""

import base64
import json
import re
from dataclasses import asdict, dataclass, field
from typing import Literal, Self
from urllib.parse import unquote, urlsplit

from monitor.domain.hosts import ascii_host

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
        """Raises ValueError."""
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
    """Its binary parts are in base64."""

    credential_id: str
    rp_id: str  # the domain that it is for
    private_key: str = field(repr=False)
    user_handle: str = ""
    discoverable: bool = True

    def as_text(self) -> str:
        """One word, so that it fits wherever a password does."""
        packed = base64.urlsafe_b64encode(json.dumps(asdict(self)).encode()).decode().rstrip("=")
        return f"{PASSKEY_FORMAT}.{packed}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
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
    return "".join(f"-----BEGIN CERTIFICATE-----\n{one}\n-----END CERTIFICATE-----\n" for one in certificates)
