"""What the browser sent, and what was done to make it."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from monitor.domain import statuses
from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import without_ids

SOCKET = "SOCKET"  # the method of a message sent over a WebSocket
NAVIGATIONS = ("navigate", "reload", "back", "open_link")  # tools


@dataclass(kw_only=True)
class Request:
    """Filled in as the answer arrives. The URL and what was sent are scrubbed, and what came back is not kept."""

    method: str
    url: str
    origin: str
    started: float  # on the `awake` clock
    kind: str = "fetch"  # document, fetch, xhr, eventsource, websocket, script, image, ping...
    top: bool = False  # it loads a window's own document
    body: str = field(default="", repr=False)
    status: int | None = None
    error: str | None = None
    ended: float | None = None
    waited: float | None = None  # seconds of that which were the site's, by the browser's own clock if it sent it
    quota_spent: bool = False  # a `ratelimit-remaining` header said 0
    retry_after: float | None = None  # seconds
    sets_cookie: bool = False
    media: str = ""  # the answer's content type
    size: int | None = None  # its length in bytes, where it says
    held: bool = False  # the monitor kept it from being sent
    socket: "Request | None" = None  # the connection that a message went over
    reading: bool = False  # its body has yet to be looked at
    is_stream: bool = False  # of events
    is_shell: bool = False  # a document with no text of its own, which a script draws
    heard_at: float | None = None  # when a socket last received anything
    error_inside_at: float | None = None  # it holds only errors, or its events have ended in one
    end_marker_at: float | None = None  # when an event last said that an answer was complete
    finish_reason: str | None = None  # why a model stopped writing, where the answer says
    finish_reason_at: float | None = None
    text_at: float | None = None  # when its events last held words of a reply
    text_length: int = 0  # of those words
    totals: frozenset[int] = field(default=frozenset(), repr=False)  # numbers in its stream that could answer a sum

    @property
    def path(self) -> str:
        return urlsplit(self.url).path or "/"

    @property
    def line(self) -> str:
        return f"{self.method} {self.path[:100]}"

    @property
    def route(self) -> str:
        """Its line without the numbers and ids, which change from run to run."""
        return without_ids(self.line)

    @property
    def channel(self) -> "Request":
        """Where its answer comes."""
        return self.socket or self

    @property
    def answered(self) -> bool:
        return self.status is not None or self.ended is not None

    @property
    def writes(self) -> bool:
        return self.method not in ("GET", "HEAD", "OPTIONS", SOCKET)

    @property
    def broken(self) -> bool:
        """A page may cancel its own request; that is not the site failing."""
        return self.error not in (None, "net::ERR_ABORTED") and not self.held

    @property
    def error_inside(self) -> bool:
        return (self.channel.error_inside_at or 0) > self.started

    @property
    def failed(self) -> bool:
        return statuses.is_error(self.status) or self.broken or self.error_inside


@dataclass(frozen=True, kw_only=True)
class Interaction:
    """An action that reached the page."""

    tool: str
    at: float
    before: Page
    control: Control | None = None
    text: str = ""  # what was typed, chosen or pressed, with placeholders for secrets
    job: Purpose = Purpose.NONE
    submits: bool = False  # it sends a sign-in form or a chat message
    carried: tuple[str, ...] = ()  # typed texts that this action would send

    @property
    def incidental(self) -> bool:
        """A step on the way, such as closing an overlay: its requests decide nothing."""
        return self.job in (Purpose.DISMISS, Purpose.OPEN, Purpose.USERNAME, Purpose.PASSWORD, Purpose.MESSAGE)
