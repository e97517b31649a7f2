"""A profile whose references have been resolved for one run."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Site:
    url: str
    allowed_origins: tuple[str, ...] = ()  # as `origin_of` writes them
    vars: dict[str, str] = field(default_factory=dict)
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    totp_secret: str | None = field(default=None, repr=False)  # base32 without spaces, or an otpauth:// URI
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    basic_auth: tuple[str, str] | None = field(default=None, repr=False)
    referenced: tuple[str, ...] = field(default=(), repr=False)  # what references in `headers` resolved to

    @property
    def origin(self) -> str:
        return origin_of(self.url)

    @property
    def home_origins(self) -> set[str]:
        """The url's origin, and its upgrade to HTTPS."""
        return {self.origin, self.origin.replace("http://", "https://", 1)}

    def is_home(self, origin: str) -> bool:
        return origin in self.home_origins

    def trusts(self, origin: str) -> bool:
        return self.is_home(origin) or origin in self.allowed_origins


def origin_of(url: str) -> str:
    """The origin as a browser writes it; empty when the URL has none."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return ""
    if not host:
        return ""
    host = f"[{host}]" if ":" in host else host
    usual = port in (None, {"http": 80, "https": 443}.get(parts.scheme))
    return f"{parts.scheme}://{host}" if usual else f"{parts.scheme}://{host}:{port}"


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
