"""Reads a body or a stream of events, from a page or from an API, to tell whether the answer ended well.

A failure is told from structure, never from prose. Nothing here has been scrubbed.

Pages and APIs share this reader, so a broken reply fails in the same way wherever it arrives.
"""

import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from monitor.domain import awake

_ERROR_KEY = re.compile(r"(user|validation|field)?(errors?|exception)(message|msg|text|code)?")
_ERROR_TEXT_KEYS = ("errormessage", "errormsg", "errortext")
_CODE_KEYS = ("error", "errorcode")  # not `status`, where 0 and false often mean failure
_SPELLS_NOTHING = ("", "0", "false", "no", "null", "none")
_SUCCESS = ("ok", "success")
_ENVELOPE_KEY = re.compile(
    r"message|msg|details?|title|reason|code|status|statuscode|state|type|typename|event|error\w+|success|ok|done"
    r"|id|\w+id|jsonrpc|time|timestamp|path|extensions|meta|retry\w*"
)
_FAILED = re.compile(r"(^|[\W_])(error|fail|failed|failure|exception)$", re.IGNORECASE)
_ENDED = re.compile(r"(^|[\W_])(done|end|stop|finish(ed)?|completed?|close)($|[\W_])", re.IGNORECASE)
_LAST_FLAG = re.compile(r"(is)?(done|end|stop|finish(ed)?|completed?|final|last)")
_MAX_PAYLOAD_DEPTH = 8


class BodyContents(NamedTuple):
    error: bool = False
    data: bool = False  # something besides an error and its envelope


def parsed(text: str) -> Any:
    """Returns a JSON object or array, or None."""
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else None
    return None


def is_nothing(value: Any) -> bool:
    """Says whether a value is false, null, zero or empty, or spells one of those as text."""
    return value.strip().lower() in _SPELLS_NOTHING if isinstance(value, str) else not value


def holds_only_errors(value: Any) -> bool:
    return contents(value) == BodyContents(error=True, data=False)


def is_error_event(name: str, value: Any) -> bool:
    """Says whether an event reports a failure. `name` is its own, where its protocol gives it one."""
    fields = value if isinstance(value, dict) else {}
    vendors_own = [part for key, part in fields.items() if key.startswith("x_")]
    choices = fields["choices"] if isinstance(fields.get("choices"), list) else []
    parts = [part for part in (fields, *vendors_own, *choices) if isinstance(part, dict)]
    beside_its_data = any(_is_error(part.get("error")) for part in parts)
    return bool(_FAILED.search(name)) or beside_its_data or holds_only_errors(value)


def is_end_event(name: str, value: Any) -> bool:
    if _ENDED.search(name):
        return True
    if not isinstance(value, dict):
        return False
    kinds = [str(value.get(key, "")) for key in ("type", "event", "msg", "status")]
    return value.get("done") is True or any(map(_ENDED.search, kinds))


def contents(value: Any, depth: int = 0) -> BodyContents:
    if depth > _MAX_PAYLOAD_DEPTH or not isinstance(value, dict | list):
        return BodyContents(data=bool(value))
    if isinstance(value, list):
        parts = [contents(item, depth + 1) for item in value]
    else:
        fields = {_plain(key): item for key, item in value.items()}
        if depth <= 1 and _declares_failure(fields):  # any deeper, it may be a record of something that once failed
            return BodyContents(error=True)
        # Beside a code that says all is well, the field for the error's text only puts that into words.
        ignored = _ERROR_TEXT_KEYS if _has_success_code(fields) else ()
        parts = [_field(key, item, depth) for key, item in fields.items() if key not in ignored]
        is_record = depth > 0 and bool(fields.get("id") or fields.get("title"))
        if is_record and not any(part.error for part in parts):
            return BodyContents(data=True)
    return BodyContents(error=any(part.error for part in parts), data=any(part.data for part in parts))


def reports_failure(value: Any) -> bool:
    """Says whether an object's own fields report a failure, whatever data stands beside them."""
    fields = value.items() if isinstance(value, dict) else ()
    own = {key: item for key, item in fields if _ERROR_KEY.fullmatch(_plain(key)) or not isinstance(item, dict | list)}
    return contents(own).error


def says_if_last(value: Any, depth: int = 0) -> bool | None:
    """Returns what an event's flag, such as `done`, says. A finish reason that is still null says no."""
    if not isinstance(value, dict | list) or depth >= _MAX_EVENT_DEPTH:
        return None
    fields = [(_plain(key), item) for key, item in value.items()] if isinstance(value, dict) else []
    if flags := [item for key, item in fields if isinstance(item, bool) and _LAST_FLAG.fullmatch(key)]:
        return any(flags)
    if any(key in _REASON_KEYS and not item for key, item in fields):
        return False
    inside = (says_if_last(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value[-1:]))
    return next((said for said in inside if said is not None), None)


def is_reasoning(event: "Event") -> bool:
    return bool(re.search("reason|think", _kind_of(event)))


def _declares_failure(fields: dict[str, Any]) -> bool:
    said_no = fields.get("success") is False or fields.get("ok") is False or fields.get("iserror") is True
    return said_no or any(_FAILED.search(str(fields.get(key, ""))) for key in ("type", "event"))


def _has_success_code(fields: dict[str, Any]) -> bool:
    codes = [str(fields[key]).lower() for key in _CODE_KEYS if isinstance(fields.get(key), int | str)]
    return any(re.fullmatch(r"0+|false", code) for code in codes)


def _is_error(value: Any) -> bool:
    return not is_nothing(value) and str(value).strip().lower() not in _SUCCESS


def _field(key: str, value: Any, depth: int) -> BodyContents:
    if _ERROR_KEY.fullmatch(key):
        return BodyContents(error=_is_error(value))
    if key in ("status", "statuscode", "code") and not isinstance(value, dict | list):
        return BodyContents(error=bool(_FAILED.search(str(value)) or re.fullmatch(r"[45]\d\d", str(value))))
    if key in _SUCCESS:
        return BodyContents(data=value is True)
    if key in ("extensions", "meta") or (_ENVELOPE_KEY.fullmatch(key) and not isinstance(value, dict | list)):
        return BodyContents()
    return contents(value, depth + 1)


_FIELD = re.compile(r"(data|event|id|retry|): ?")
_LINE_END = re.compile(rb"\r\n|\r|\n")
_LONGEST_EVENT = 1_000_000  # bytes
# The AI SDK's lines are a code and JSON. React's server components look much the same, but refer to things by "$".
_CODED = re.compile(r'([0-9a-k]):(?=["{\[])')
_FIRST_CODED = re.compile(r'[03g]:"(?!\$)|[28]:\[(?!"\$)|[9bf]:\{"(messageId|toolCallId)"')
_CODES = {"0": "text", "3": "error", "d": "finish", "e": "finish-step"}

# Servers have many names for a reply that was interrupted, so it is the others that are listed.
_WHOLE = re.compile(
    r"stop(ped|sequence|word)?|word|end(ed|turn|oftext|ofturn)?|eos(token)?|eot|complete(d)?|finish(ed)?|done"
    r"|normal|success|ok|tool(call|use)s?|functioncall|pauseturn"
)
_TOKEN_LIMIT = re.compile(r"(model|max)?length|max(output|new)?tokens?|(token)?limit|modelcontextwindowexceeded")
_NO_REASON = re.compile(r"|none|null|unknown|other|\w*unspecified")
_REASON_KEYS = ("finishreason", "donereason", "stoptype", "stopreason")  # vLLM's last is the text that it stopped at

_TEXT_KEYS = ("text", "delta", "content", "token", "answer", "response", "chunk", "completion", "output", "v")
_HOLDER_KEYS = (*_TEXT_KEYS, "choices", "candidates", "parts", "message", "data")
_KIND_OF_TEXT = re.compile(r"^$|text|delta|token|content|answer|response|chunk|^(data|message|assistant|stream)$")
_WRITTEN_OUT = 3  # events of one shape, from which on they are taken to carry the reply
_MAX_EVENT_DEPTH = 6
_KEPT_TEXT = 4000  # characters
_KEPT_TIMES = 200


class Event(NamedTuple):
    name: str
    data: str
    value: Any  # its data, if that is JSON

    @classmethod
    def of(cls, name: str, data: str) -> "Event":
        return cls(name, data, parsed(data))


class EventParser:
    """Splits server-sent events, JSON lines and the AI SDK's lines. The first line says which, if any, it is."""

    def __init__(self) -> None:
        self.is_stream = False
        self._format: str | None = None
        self._rest, self._after_cr = b"", False
        self._name, self._name_is_unused = "", False
        self._data: list[str] = []
        self._first_object = ""

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if not chunk or self._format == "document":
            return
        skipped = 1 if self._after_cr and chunk.startswith(b"\n") else 0
        self._after_cr = chunk.endswith(b"\r")
        *lines, rest = _LINE_END.split(self._rest + chunk[skipped:])
        self._rest = rest[:_LONGEST_EVENT]
        for line in lines:
            yield from self._read(line)

    def finish(self) -> Iterator[Event]:
        rest, self._rest = self._rest, b""
        yield from self._read(rest)
        yield from self._end_event()

    def _read(self, raw: bytes) -> Iterator[Event]:
        line = raw.decode("utf-8-sig", errors="replace").lstrip()
        if not line:
            yield from self._end_event()
            return
        if self._format is None:
            self._format = _format_of(line)
            if self._format == "objects":  # one object alone is a document
                self._first_object = line
                return
        if self._format == "document":
            return
        self.is_stream = True
        if first := self._first_object:
            self._first_object = ""
            yield Event.of("", first)
        if self._format == "coded" and (code := _CODED.match(line)):
            yield _coded_event(code[1], line[code.end() :])
        elif not (field := _FIELD.match(line)):  # an error may be bare JSON
            yield from self._add_data(line)
        elif field[1] == "data":
            yield from self._add_data(line[field.end() :])
        elif field[1] == "event":
            yield from self._end_event()
            self._name, self._name_is_unused = line[field.end() :].strip(), True

    def _add_data(self, line: str) -> Iterator[Event]:
        """Adds a line to the event. Some servers leave the blank line out, so only unfinished JSON waits for more."""
        self._data.append(line)
        event = Event.of(self._name, "\n".join(self._data))
        opens_json = event.data.startswith(("{", "[")) and event.data.strip() != "[DONE]"
        if event.value is not None or not opens_json:
            self._data, self._name_is_unused = [], False
            yield event
        elif len(event.data) > _KEPT_TEXT * 10:
            yield from self._end_event()

    def _end_event(self) -> Iterator[Event]:
        lines = self._data or ([""] if self._name_is_unused else [])
        name, self._name, self._name_is_unused, self._data = self._name, "", False, []
        yield from (Event.of(name, line) for line in lines)


class Progress:
    """How an answer stands so far. An error or an interruption stands until more of the reply comes."""

    def __init__(self, recovery: int = 1) -> None:
        """Starts with no trouble. `recovery` is how many more events of the reply it takes to clear any."""
        self.error: Event | None = None
        self.error_at: float | None = None  # on the `awake` clock, as are the others
        self.finish_reason: str | None = None
        self.finish_reason_at: float | None = None
        self.end_marker_at: float | None = None
        self.text = ""  # the end of the reply, where its events are of a usual form
        self.text_at: float | None = None
        self.event_times: deque[float] = deque(maxlen=_KEPT_TIMES)
        self._recovery, self._since_trouble = recovery, 0
        self._shapes: Counter[tuple[str, ...]] = Counter()

    def add(self, event: Event) -> None:
        self.event_times.append(awake.now())
        if is_error_event(event.name, event.value):
            self.error, self.error_at, self._since_trouble = self.error or event, awake.now(), 0
            return
        reason = finish_reason(event.value)
        is_last = event.data.strip() == "[DONE]" or is_end_event(event.name, event.value)
        if reason or is_last:
            self.end_marker_at = awake.now()
        elif self._is_more_of_the_reply(event):
            self._since_trouble += 1
            if self._since_trouble >= self._recovery:
                self.error = self.error_at = self.finish_reason = self.finish_reason_at = None
        if text := _text_of(event):
            self.text, self.text_at = (self.text + text).rpartition("</think>")[2][-_KEPT_TEXT:], awake.now()
        if reason and not interrupts(self.finish_reason):
            self.finish_reason, self.finish_reason_at, self._since_trouble = reason, awake.now(), 0

    def _is_more_of_the_reply(self, event: Event) -> bool:
        """Says whether it holds text, or is like most events so far. A token count, a title or a ping does neither."""
        if not contents(event.data if event.value is None else event.value).data:
            return bool(_text_of(event).strip())
        keys = sorted(event.value) if isinstance(event.value, dict) else []
        shape = (_kind_of(event), *keys)
        if not self.error and not self.finish_reason and len(self._shapes) < _KEPT_TEXT:
            self._shapes[shape] += 1
        is_usual = any(shape == usual and count >= _WRITTEN_OUT for usual, count in self._shapes.most_common(1))
        return bool(_text_of(event).strip()) or (is_usual and not self.text)


def finish_reason(value: Any, depth: int = 0) -> str | None:
    """Returns why a model stopped writing, as an event or a whole answer says it."""
    if isinstance(value, list):  # of choices, or of messages with the newest last
        return finish_reason(value[-1], depth + 1) if value and depth < _MAX_EVENT_DEPTH else None
    if not isinstance(value, dict) or depth >= _MAX_EVENT_DEPTH:
        return None
    fields = {_plain(key): item for key, item in value.items()}
    reason = next((fields[key] for key in _REASON_KEYS if key in fields), None)
    if isinstance(details := fields.get("incompletedetails"), dict):
        reason = details.get("reason")
    if isinstance(reason, str) and re.fullmatch(r"[\w -]{1,40}", reason) and not _NO_REASON.fullmatch(_plain(reason)):
        return reason
    return next(filter(None, (finish_reason(item, depth + 1) for item in value.values())), None)


def is_token_limit(reason: str | None) -> bool:
    return reason is not None and _TOKEN_LIMIT.fullmatch(_plain(reason)) is not None


def interrupts(reason: str | None) -> bool:
    """Says whether something other than the model or its token limit ended the reply."""
    return reason is not None and not _WHOLE.fullmatch(_plain(reason)) and not is_token_limit(reason)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _format_of(first_line: str) -> str:
    if _FIELD.match(first_line):
        return "fields"
    if _FIRST_CODED.match(first_line):
        return "coded"
    return "objects" if isinstance(parsed(first_line), dict) else "document"


def _coded_event(code: str, data: str) -> Event:
    if data.startswith('"'):
        with suppress(ValueError):
            return Event(_CODES.get(code, code), json.loads(data), None)
    return Event.of(_CODES.get(code, code), data)


def _kind_of(event: Event) -> str:
    fields = event.value if isinstance(event.value, dict) else {}
    return str(fields.get("type") or fields.get("event") or event.name).lower()


def _text_of(event: Event) -> str:
    kind = _kind_of(event)
    if not _KIND_OF_TEXT.search(kind) or re.search("reason|think|usage", kind) or event.data.strip() == "[DONE]":
        return ""
    return event.data if event.value is None else _text_in(event.value, 0)


def _text_in(value: Any, depth: int) -> str:
    if depth >= _MAX_EVENT_DEPTH:
        return ""
    if isinstance(value, list):
        return "".join(_text_in(item, depth + 1) for item in value)
    if not isinstance(value, dict):
        return ""
    own = (value[key] for key in _TEXT_KEYS if isinstance(value.get(key), str))
    return next(own, "") or "".join(_text_in(value[key], depth + 1) for key in _HOLDER_KEYS if key in value)


_REASONING = re.compile(r"(?s)\A.*</think(ing)?>|<think(ing)?>.*|\A\s*<\w*\Z")  # the last is a tag still on its way


@dataclass(repr=False)
class Completion:
    content: str = ""
    body: str = ""  # of an answer that is no stream, or else its first event
    error: str | None = None  # the event that reported one
    finish_reason: str | None = None
    model: str | None = None  # as the answer names it
    is_stream: bool = False
    is_completion: bool = False  # it has the shape of one
    has_ended: bool = False  # and has said so
    may_just_stop: bool = False  # its stream is of no known format, and shows no sign that a last event is due
    cited: tuple[str, ...] = ()  # the addresses of its sources, where it gives them beside the text
    growth: tuple[tuple[float, int], ...] = ()  # the reply's length at each piece, by the `awake` clock

    @property
    def written(self) -> str:
        """Returns the content without the model's reasoning, which may hold an answer that it fails to give."""
        return _REASONING.sub("", self.content)

    @property
    def reply(self) -> str:
        return self.written.strip()
