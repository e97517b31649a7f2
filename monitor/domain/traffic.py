"""What the browser sent, and what was done to make it."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from monitor.domain.page import Control, Page

SOCKET = "SOCKET"  # the method of a message sent over a WebSocket


@dataclass(kw_only=True)
class Request:
    """Filled in as the answer arrives. The URL and the body are scrubbed."""

    method: str
    url: str
    origin: str
    started: float  # on the monotonic clock
    kind: str = "fetch"  # document, fetch, xhr, eventsource, script, image, ping...
    top: bool = False  # it loads a window's own document
    body: str = field(default="", repr=False)
    status: int | None = None
    error: str | None = None
    ended: float | None = None
    quota_spent: bool = False  # a `ratelimit-remaining` header said 0

    @property
    def path(self) -> str:
        return urlsplit(self.url).path or "/"

    @property
    def line(self) -> str:
        return f"{self.method} {self.path[:100]}"

    @property
    def answered(self) -> bool:
        return self.status is not None or self.ended is not None

    @property
    def writes(self) -> bool:
        return self.method not in ("GET", "HEAD", "OPTIONS", SOCKET)

    @property
    def broken(self) -> bool:
        """A page may cancel its own request; that is not the site failing."""
        return self.error not in (None, "net::ERR_ABORTED")


@dataclass(frozen=True, kw_only=True)
class Deed:
    """An action that reached the page."""

    tool: str
    at: float
    before: Page
    control: Control | None = None
    text: str = ""  # what was typed, chosen or pressed, with placeholders for secrets
    incidental: bool = False  # a step on the way, such as closing an overlay: its requests decide nothing
    carried: tuple[str, ...] = ()  # typed texts that this action would send
