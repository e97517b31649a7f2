"""Describes what the browser sent, what was done to make it, and what a healed control may send."""

import math
import re
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from monitor.domain import awake, statuses
from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import without_ids
from monitor.domain.transcript import Transcript

CANCELLED = "net::ERR_ABORTED"  # by the page itself, as on leaving, or at the end of a stream
SOCKET = "SOCKET"  # the method of a message sent over a WebSocket
NAVIGATIONS = ("navigate", "reload", "back", "open_link")  # tools


@dataclass(kw_only=True)
class Request:
    """One request, filled in as its answer arrives. All but its transcript is scrubbed."""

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
    received_at: float | None = None  # when a socket last received anything
    error_inside_at: float | None = None  # it holds only errors, or its events have ended in one
    end_marker_at: float | None = None  # when an event last said that an answer was complete
    finish_reason: str | None = None  # why a model stopped writing, where the answer says
    finish_reason_at: float | None = None
    text_at: float | None = None  # when its events last held words of a reply
    text_length: int = 0  # of those words
    event_times: deque[float] | None = field(default=None, repr=False)  # of its latest events
    totals: frozenset[int] = field(default=frozenset(), repr=False)  # numbers in its stream that could answer a sum
    transcript: Transcript | None = field(default=None, repr=False, compare=False)  # only recent ones have theirs

    @property
    def path(self) -> str:
        return urlsplit(self.url).path or "/"

    @property
    def line(self) -> str:
        return f"{self.method} {self.path[:100]}"

    @property
    def route(self) -> str:
        """Returns its line without the numbers and ids, which change from run to run."""
        return without_ids(self.line)

    @property
    def channel(self) -> "Request":
        """Returns the request on which its answer comes."""
        return self.socket or self

    @property
    def answered(self) -> bool:
        return self.status is not None or self.ended is not None

    @property
    def writes(self) -> bool:
        return self.method not in ("GET", "HEAD", "OPTIONS", SOCKET)

    @property
    def broken(self) -> bool:
        """Says whether it failed on the network. A page that cancels its own request is not the site failing."""
        return self.error not in (None, CANCELLED) and not self.held

    @property
    def error_inside(self) -> bool:
        return (self.channel.error_inside_at or 0) > self.started

    @property
    def failed(self) -> bool:
        return statuses.is_error(self.status) or self.broken or self.error_inside


def names_request(description: str, line: str) -> bool:
    return re.search(rf"{re.escape(line)}(?![\w/-]|\.\w)", description) is not None


class Transcripts:
    """Lets only so many requests keep their transcripts. Those that went well give theirs up first."""

    MOST = 100

    def __init__(self) -> None:
        self._holders: list[Request] = []

    def give(self, request: Request, transcript: Transcript) -> None:
        if len(self._holders) >= self.MOST:
            worth = [held.failed or not held.ended for held in self._holders]
            self._holders.pop(worth.index(min(worth))).transcript = None
        request.transcript = transcript
        self._holders.append(request)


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
        """Says whether it is only a step on the way, such as closing an overlay, whose requests decide nothing."""
        return self.job in (Purpose.DISMISS, Purpose.OPEN, Purpose.USERNAME, Purpose.PASSWORD, Purpose.MESSAGE)


HOLD_FOR = 2.0  # seconds
_FILE = re.compile(r"\.(m?js|css|png|jpe?g|gif|svg|webp|avif|ico|woff2?|ttf|otf)$", re.IGNORECASE)
_FILE_KINDS = ("script", "stylesheet", "image", "font", "other")
_PLAIN_WORD = re.compile(r"[A-Za-z_.-]{1,24}")
# Where one address serves every action, the body says which is meant.
_OPERATION = re.compile(
    r'"(?:operationName|method|action)"\s*:\s*"([A-Za-z_./-]{1,40})"'
    r"|(?:^|&)(?:_method|action|intent)=([A-Za-z_.-]{1,40})(?:&|$)"
    r"|\bmutation\b[^{]{0,500}\{(?:\s|\\n)*(\w{1,40})"
)


def request_key(request: Request, home: str) -> str:
    """Names what a request asks for, without what changes from run to run, as in `GET /notes?do=view&id=*`."""
    if request.socket or request.kind == "websocket":
        return SOCKET
    parts = urlsplit(request.url)
    host = "" if request.origin == home else f"//{parts.netloc}"
    fields = parse_qsl(parts.query, keep_blank_values=True) if request.kind not in ("ping", "image") or not host else []
    query = sorted({f"{without_ids(name)}={value if _PLAIN_WORD.fullmatch(value) else '*'}" for name, value in fields})
    key = f"{request.method} {host}{without_ids(request.path[:100])}" + (f"?{'&'.join(query)[:200]}" if query else "")
    operation = _OPERATION.search(request.body[:4000])
    return f"{key} {operation[operation.lastindex or 0]}" if operation else key


def route_of(key: str) -> str:
    """Returns the method and the path of a key, as `Request.route` gives them."""
    method, _, rest = key.partition(" ")
    return f"{method} {urlsplit(rest.partition(' ')[0]).path}"


def is_static_file(request: Request) -> bool:
    """Says whether it asks for a script, a style sheet, a picture or a font, whose names change with each build."""
    return request.method == "GET" and request.kind in _FILE_KINDS and bool(_FILE.search(request.path))


@dataclass(kw_only=True)
class Hold:
    """Limits what a healed control sends, until just after it has sent one of `must_send`, or its page has opened."""

    control: str  # its name
    home: str  # the site's origin
    known: Collection[str] = ()  # the keys of the requests that may go
    may_read: Callable[[Request], bool] = lambda _: False  # which others may
    must_send: tuple[str, ...] = ()
    address: str = ""  # of a link that still leads where the old one did
    on_trial: bool = True  # the step fails if the control tries anything else
    seconds: float = HOLD_FOR
    held: list[Request] = field(default_factory=list)
    has_sent: bool = False
    _ends_at: float = math.inf
    _navigation: Request | None = None

    def begin(self) -> None:
        self._ends_at = math.inf if self.must_send else awake.now() + self.seconds

    def end(self) -> None:
        self._ends_at = 0

    @property
    def is_on(self) -> bool:
        status = self._navigation and self._navigation.status
        has_arrived = bool(status) and status not in statuses.REDIRECTS
        return awake.now() < self._ends_at and not has_arrived

    def lets_through(self, request: Request, *, is_redirect: bool) -> bool:
        """Marks the request as held if it does not. A redirect is the server's doing, and not the control's."""
        if not self.is_on:
            return True
        key = request_key(request, self.home)
        if not (is_redirect or key in self.known or is_static_file(request) or self.may_read(request)):
            self.keep_back(request)
            return False
        if key in self.must_send and not self.has_sent:
            self.has_sent, self._ends_at = True, awake.now() + self.seconds / 2
        if request.top:
            self._navigation = request
        return True

    def keep_back(self, request: Request) -> None:
        request.held = True
        self.held.append(request)

    def moved_to(self, url: str) -> None:
        """Ends the hold if an app has opened the link's page without loading a document."""
        if self.address and url == self.address:
            self.end()
