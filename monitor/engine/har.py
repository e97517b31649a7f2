"""Writes requests in the HTTP Archive format, version 1.2, which a browser's developer tools open."""

from datetime import UTC, datetime, timedelta
from http.client import responses
from importlib import metadata
from typing import Any
from urllib.parse import parse_qsl

from monitor.domain import awake
from monitor.domain.traffic import Request
from monitor.domain.transcript import FailedRequest, Message, header

Json = dict[str, Any]
_UNKNOWN = -1  # the format's word for a size that was not measured


def archive(entries: list[Json]) -> Json:
    creator = {"name": "synthmon", "version": metadata.version("synthmon")}
    comment = "Only the site's own failing requests have their headers and bodies. Secrets are replaced."
    return {"log": {"version": "1.2", "creator": creator, "comment": comment, "entries": entries}}


def entry(request: Request, kept: FailedRequest) -> Json:
    """`kept` is all that may be shown of the request. Fields that start with an underscore are Chromium's own."""
    took = round(((request.ended or awake.now()) - request.started) * 1000)
    waited = min(round(request.waited * 1000), took) if request.waited else took
    started = datetime.now(UTC) - timedelta(seconds=awake.now() - request.started)
    query = parse_qsl(kept.url.partition("?")[2], keep_blank_values=True)
    media = kept.answer.media or request.media
    size = request.size or (request.transcript and request.transcript.size) or 0
    return {
        "startedDateTime": started.isoformat(timespec="milliseconds"),
        "time": took,
        "request": {
            "method": kept.method,
            "url": kept.url,
            "queryString": [{"name": name, "value": value} for name, value in query],
            **_head(kept.sent),
            **_post_data(kept.sent),
        },
        "response": {
            "status": kept.status or 0,
            "statusText": responses.get(kept.status or 0, ""),
            "content": {"size": size, "mimeType": media or "x-unknown", **_text(kept.answer)},
            "redirectURL": header(kept.answer.headers, "location"),
            "_error": kept.error,
            **_head(kept.answer),
        },
        "cache": {},
        "timings": {"send": 0, "wait": waited, "receive": took - waited},
        "_resourceType": "fetch" if request.kind == "request" else request.kind,
    }


def _head(message: Message) -> Json:
    headers = [{"name": name, "value": value} for name, value in message.headers]
    return {"httpVersion": "", "cookies": [], "headers": headers, "headersSize": _UNKNOWN, "bodySize": _UNKNOWN}


def _text(message: Message) -> Json:
    return {key: value for key, value in {"text": message.text, "comment": message.note}.items() if value}


def _post_data(sent: Message) -> Json:
    if sent.parts:
        # Chromium's tools read a form from its text, and not from the format's `params`.
        edge = "--" + sent.media.partition("boundary=")[2].strip('"')
        head = f"{edge}\r\nContent-Disposition: form-data; name="
        text = "".join(f'{head}"{part.name}"\r\n\r\n{part.value or ""}\r\n' for part in sent.parts)
        return {"postData": {"mimeType": sent.media, "text": f"{text}{edge}--\r\n"}}
    return {"postData": {"mimeType": sent.media, "text": ""} | _text(sent)} if sent.text or sent.note else {}
