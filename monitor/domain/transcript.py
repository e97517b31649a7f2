"""Holds what a request sent and got: as it was, in memory, and as the evidence keeps it of one that failed."""

import re
from collections.abc import Iterable, Iterator

from pydantic import BaseModel

Headers = list[tuple[str, str]]
MOST_READ = 128_000  # bytes of a body
_TAIL = 16_000  # bytes, in which a long stream's error is
JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|\{\{ [\w-]+ \}\}|[\[\]{}:,]|[^\s"\[\]{}:,]+', re.DOTALL)
_DEEPEST_INDENT = 12


class Transcript:
    """Nothing in it has been scrubbed, since a secret may become known only later in the run."""

    __slots__ = ("body", "headers", "sent_body", "sent_headers", "size", "tail", "url", "withheld")

    def __init__(self, url: str, sent_headers: Iterable[tuple[str, str]], sent_body: bytes | None) -> None:
        self.url, self.sent_headers = url, list(sent_headers)
        self.sent_body = sent_body and sent_body[: MOST_READ + 1]
        self.headers: Headers = []
        self.body = self.tail = b""
        self.size: int | None = None  # of the whole body once unpacked, if it was read
        self.withheld = ""  # the placeholder of a secret that the answer may hold, and that was not found in it

    def receive(self, data: bytes) -> None:
        self.body += data[: MOST_READ + 1 - len(self.body)]
        self.tail = (self.tail + data[-_TAIL:])[-_TAIL:]
        self.size = (self.size or 0) + len(data)

    def receiving(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        self.receive(b"")
        for chunk in chunks:
            self.receive(chunk)
            yield chunk


def header(headers: Headers, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


class Part(BaseModel):
    """One field of a multipart form. A file, or a long text, has no value."""

    name: str
    value: str | None = None


class Message(BaseModel):
    """One direction of a request, scrubbed and capped."""

    headers: Headers = []
    text: str = ""
    parts: list[Part] = []
    note: str = ""  # how `text` falls short of the body, if it does

    @property
    def media(self) -> str:
        return header(self.headers, "content-type")


class FailedRequest(BaseModel):
    """A line of `failed_requests.jsonl`."""

    method: str
    url: str
    status: int | None = None
    error: str | None = None
    sent: Message
    answer: Message
    step: int | None = None  # the number of the step that it failed, if any
    redirected_from: str | None = None  # the method and address that the step asked for


def looks_like_json(text: str) -> bool:
    return re.match(r'\s*(\{\s*["}]|\[\s*([\[\]{"\d-]|true|false|null))', text) is not None


def laid_out(text: str) -> str:
    """Indents JSON, even if it was cut short or has a placeholder for a number. Any other text stays as it is."""
    if not looks_like_json(text):
        return text
    pieces, depth, before = [], 0, ""
    for token in JSON_TOKEN.findall(text):
        closes, was_opened = token in ("}", "]"), before in ("{", "[")
        depth -= closes
        if closes != was_opened or before == ",":
            pieces.append("\n" + "  " * min(depth, _DEEPEST_INDENT))
        elif before and not closes and token not in (",", ":"):
            pieces.append(" ")
        pieces.append(token)
        depth += token in ("{", "[")
        before = token
    return "".join(pieces)
