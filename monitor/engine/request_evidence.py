"""Keeps what the site's own failing requests sent and got, and writes all of an attempt's requests as a HAR file.

This happens as the attempt ends, when every secret is known. A body is redacted first, and only then cut.
"""

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from email import message_from_bytes
from email.policy import HTTP
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from monitor.domain.placeholders import Variable
from monitor.domain.redactor import Redactor
from monitor.domain.result import StepResult
from monitor.domain.site import Site
from monitor.domain.streams import Event, EventParser, is_error_event
from monitor.domain.text import SearchTooSlow, excerpt
from monitor.domain.traffic import Request, names_request
from monitor.domain.transcript import MOST_READ, FailedRequest, Headers, Message, Part, Transcript, header
from monitor.domain.vault import Vault
from monitor.engine import har
from monitor.engine.attribution import is_ignored, is_of_site
from monitor.net.responses import AT_A_CUT, Response
from monitor.store.evidence import FAILED_REQUESTS, HAR, Evidence

MOST_FAILED = 10
_TO_READ = 2  # seconds of work, after which no more of them are kept, so that the alert is not held up
LONGEST_BODY = 16_000  # characters
_LONGEST_LINE, _MOST_LINES = 2000, 60  # of an address, a header or a form's field
_BINARY_MEDIA = re.compile(r"(image|audio|video|font)/|application/(pdf|g?zip|(x-)?protobuf|grpc)", re.IGNORECASE)
_NO_TEXT = re.compile(r"[\x00-\x08\x0e-\x1a\x1c\x1d\x1f]|\ufffd.{0,8}\ufffd.{0,8}\ufffd", re.DOTALL)
_FORM = re.compile(r"[^\s&=]+=\S*")
_UNFINISHED_PLACEHOLDER = re.compile(r"\{(\{[\w -]*\}?)?$")


class Failure(NamedTuple):
    request: Request
    step: int | None  # the number of the step that it failed
    asked: Request | None = None  # what a step sent, if that was redirected here


def failing_requests(
    requests: Sequence[Request],
    failed_hops: Mapping[int, list[Request]],
    steps: Sequence[StepResult],
    site: Site,
    vault: Vault,
) -> list[Failure]:
    """Picks the failed steps' own requests, then the browser's that were blamed, then its other failing ones."""
    of_steps = []
    for number, (first, *others) in failed_hops.items():
        of_steps += [Failure(first, number), *(Failure(last, number, first) for last in others[-1:])]
    findings = {number: str(step.description) for number, step in enumerate(steps, start=1) if step.cause}
    alike: dict[tuple[str, int | None], Failure] = {}  # the last try stands for the others
    for request in requests:
        is_own = is_of_site(request.origin, site) and (request.top or not is_ignored(request.url, site))
        if is_own and request.kind != "request" and request.transcript and not request.held:
            line = vault.for_output(request.line)
            blamed_by = next((number for number, text in findings.items() if names_request(text, line)), None)
            if request.failed or (blamed_by and not request.answered):
                alike[request.origin + request.line, request.status] = Failure(request, blamed_by)
    return [*of_steps, *sorted(alike.values(), key=lambda failure: not failure.step)][:MOST_FAILED]


def write_requests(
    requests: Sequence[Request],
    failed: Sequence[Failure],
    secrets: Iterable[Variable],
    vault: Vault,
    evidence: Evidence,
) -> Redactor:
    """`secrets` are those that the flow captures. Returns a redactor for the addresses in other evidence."""
    failed = [] if evidence.withheld else failed
    transcripts = [failure.request.transcript for failure in failed if failure.request.transcript]
    _find_secrets(transcripts, list(secrets), vault)
    naming, blanking = Redactor(vault, names_values=True), Redactor(vault)
    for transcript in [*transcripts, *filter(None, (request.transcript for request in requests))]:
        for redactor in (naming, blanking):
            redactor.learn_from([*transcript.sent_headers, *transcript.headers])
    read, give_up = [], time.thread_time() + _TO_READ
    for failure in takewhile(lambda _: time.thread_time() < give_up, failed):
        for redactor in (naming, blanking):  # a first reading, since a value may be repeated before it is named
            _kept(failure, redactor)
        read.append(failure)
    kept = {id(failure.request): _kept(failure, naming) for failure in read}
    if kept:
        evidence.add(FAILED_REQUESTS, b"".join(_as_json(record.model_dump()) for record in kept.values()))
    entries = [har.entry(request, kept.get(id(request)) or _bare(request, blanking)) for request in requests]
    evidence.add(HAR, _as_json(har.archive(entries)))
    return blanking


def redactor_for(requests: Iterable[Request], vault: Vault) -> Redactor:
    """Returns one that knows the credentials that these requests carried, for quoting an answer to them."""
    redactor = Redactor(vault)
    for transcript in filter(None, (request.transcript for request in requests)):
        redactor.learn_from([*transcript.sent_headers, *transcript.headers])
        redactor.address(transcript.url)
        _sent(transcript, redactor)
    return redactor


def error_of(request: Request) -> str | None:
    if request.held:
        return "held back by the monitor"
    if request.error_inside:
        return "an error event" if request.is_stream or request.kind == "websocket" else "nothing but errors"
    return request.error


def _find_secrets(transcripts: Iterable[Transcript], secrets: Sequence[Variable], vault: Vault) -> None:
    """A failed request may hold a secret that the flow would have captured from a later one."""
    for transcript in transcripts if secrets else ():
        for headers, data in ((transcript.sent_headers, transcript.sent_body), (transcript.headers, transcript.body)):
            message = Response(0, {name.lower(): value for name, value in headers}, _decoded(headers, data or b""))
            vault.scrub.learn_from([message.text])
            for variable in (variable for variable in secrets if variable.query or variable.header):
                with suppress(SearchTooSlow):
                    vault.scrub.add(variable.name, message.value_of(variable))


def _bare(request: Request, redactor: Redactor, url: str | None = None) -> FailedRequest:
    return FailedRequest(
        method=request.method,
        url=_cut(redactor.address(url or request.url), _LONGEST_LINE),
        status=request.status,
        error=error_of(request),
        sent=Message(),
        answer=Message(),
    )


def _kept(failure: Failure, redactor: Redactor) -> FailedRequest:
    transcript, asked = failure.request.transcript, failure.asked
    kept = _bare(failure.request, redactor, transcript.url if transcript else None)
    kept.step = failure.step
    kept.redirected_from = f"{asked.method} {_bare(asked, redactor).url}" if asked else None
    if transcript:
        kept.sent, kept.answer = _sent(transcript, redactor), _answer(transcript, redactor)
        kept.sent.headers = _capped(redactor.headers(transcript.sent_headers))
        only = ("content-type", "content-length") if transcript.withheld else None
        kept.answer.headers = _capped(redactor.headers(transcript.headers, only=only))
    return kept


def _sent(transcript: Transcript, redactor: Redactor) -> Message:
    headers, data = transcript.sent_headers, transcript.sent_body or b""
    media = header(headers, "content-type")
    if not data:
        has_one = header(headers, "content-length") not in ("", "0")
        return Message(note="The browser did not provide this body." if has_one else "")
    if media.lower().startswith("multipart/"):
        return _multipart(media, data, redactor)
    text = _decoded(headers, data)
    if _is_binary(media, text) or header(headers, "content-encoding"):
        return Message(note="The body is not text, and is not kept.")
    is_form = not text.startswith(("{", "[", "<")) and _FORM.fullmatch(text)
    return _message(text, redactor.form if is_form else partial(redactor.body, is_sent=True), data)


def _multipart(media: str, data: bytes, redactor: Redactor) -> Message:
    parts = []
    form = message_from_bytes(f"Content-Type: {media}\r\n\r\n".encode(errors="replace") + data, policy=HTTP)
    for part in islice(form.walk(), _MOST_LINES + 2) if len(data) <= MOST_READ else ():
        if isinstance(content := part.get_payload(decode=True), bytes) and part is not form:
            name, text = str(part.get_param("name", "", "content-disposition")), content.decode(errors="replace")
            is_file = part.get_filename() is not None or len(text) > _LONGEST_LINE or _is_binary("", text)
            value = None if is_file else redactor.value(name, text, is_sent=True)
            parts.append(Part(name=_cut(redactor.text(name), _LONGEST_LINE), value=value))
    is_whole = 0 < len(parts) <= _MOST_LINES
    return Message(parts=parts) if is_whole else Message(note="The form is not kept, since it cannot be read whole.")


def _answer(transcript: Transcript, redactor: Redactor) -> Message:
    if not transcript.size:
        is_unread = transcript.size is None and header(transcript.headers, "content-length") != "0"
        return Message(note="The body was not read." if is_unread and transcript.headers else "")
    media, text = header(transcript.headers, "content-type"), _decoded(transcript.headers, transcript.body)
    response = Response(0, {"content-type": media}, text)
    if _is_binary(media, text):
        return Message(note=f"The body has {transcript.size:,} bytes that are not text, and is not kept.")
    if transcript.withheld:
        note = f"Its values are left out, since they may hold {transcript.withheld}."
        return Message(text=response.outline(redactor.text), note=note)
    if (events := _events(transcript)) is not None:
        # A secret may be spread over a stream's events, where nothing could find it.
        errors = [event.data for event in events if is_error_event(event.name, event.value)]
        note = f"Of a stream of {transcript.size:,} bytes, only an error event is kept."
        return Message(text=_message(errors[-1], redactor.body).text if errors else "", note=note)
    if response.is_page:  # its scripts and hidden fields are where a site keeps its tokens
        shown = _message(f"{response.page.title}\n{response.page.text}".strip(), redactor.text, transcript.body)
        return Message(text=shown.text, note=f"Only the page's text is kept. {shown.note}".strip())
    return _message(text, redactor.body, transcript.body)


def _events(transcript: Transcript) -> list[Event] | None:
    """Returns a stream's events, or of a long one the first and the last of them. Returns None if it is no stream."""
    parser, is_long = EventParser(), len(transcript.body) > MOST_READ
    data = transcript.body
    if is_long:
        data = data.rpartition(b"\n")[0] + b"\n\n" + transcript.tail.partition(b"\n")[2]
    events = [*parser.feed(data), *parser.finish()]
    # One line of `error: ...` is a field of server-sent events too.
    is_stream = parser.is_stream and (len(events) > 1 or "stream" in header(transcript.headers, "content-type"))
    return events if is_stream else None


def _message(text: str, redact: Callable[[str], str], read: bytes = b"") -> Message:
    """Redacts somewhat more than is kept. Where the text was cut before that, the end of it is thrown away."""
    start = text[: LONGEST_BODY + AT_A_CUT]
    is_whole, shown = start == text and len(read) <= MOST_READ, redact(start)
    kept = _cut(shown, LONGEST_BODY if is_whole else min(max(len(shown) - AT_A_CUT, 0), LONGEST_BODY))
    return Message(text=kept, note="" if is_whole and kept == shown else "Only the start of the body is kept.")


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else _UNFINISHED_PLACEHOLDER.sub("", text[:limit]) + "…"


def _capped(headers: Headers) -> Headers:
    return [(excerpt(name), _cut(value, _LONGEST_LINE)) for name, value in headers[:_MOST_LINES]]


def _decoded(headers: Headers, data: bytes) -> str:
    return html_to_unicode(header(headers, "content-type"), data)[1]


def _is_binary(media: str, text: str) -> bool:
    return bool(_BINARY_MEDIA.match(media) or _NO_TEXT.search(text))


def _as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace") + b"\n"
