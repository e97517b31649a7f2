"""An attempt's failing requests and console errors: the cause first, and each repeat counted instead of listed."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from monitor.domain import statuses

Record = dict[str, Any]
_SILENCE_MS = 1000  # without an answer; a request that began as the attempt ended has had no chance
_GIVEN_UP = "net::ERR_ABORTED"  # by the page itself, as on leaving, or at the end of a stream
_LONGEST_PATH = 100  # that a failure's description quotes


@dataclass(frozen=True)
class Repeated:
    first: Record
    times: int
    is_cause: bool = False


def failing_requests(requests: Iterable[Record], ended_ms: int, failure: str) -> list[Repeated]:
    """`failure` is how the attempt's failure was described, which names the request that it blames."""
    failing = (one for one in requests if _failed(one) or _unanswered(one, ended_ms))
    merged = [Repeated(one.first, one.times, _is_named(one.first, failure)) for one in _merged(failing, _outcome)]
    # A missing icon, or a tracker that is blocked, must not crowd out the outage.
    return sorted(merged, key=lambda one: (not one.is_cause, not _may_be_outage(one.first), one.times > 1))


def console_errors(lines: Iterable[Record]) -> list[Repeated]:
    errors = (line for line in lines if line.get("level") == "error")
    return _merged(errors, lambda line: re.sub(r"\d{4,}", "#", str(line.get("text"))))


def _may_be_outage(request: Record) -> bool:
    status = request.get("status")
    return not status or statuses.is_server_error(status)


def _failed(request: Record) -> bool:
    return statuses.is_error(request.get("status")) or request.get("error") not in (None, _GIVEN_UP)


def _unanswered(request: Record, ended_ms: int) -> bool:
    if request.get("status") or request.get("kind") == "websocket":
        return False
    if request.get("error") == _GIVEN_UP:
        return (request.get("duration_ms") or 0) >= _SILENCE_MS
    return request.get("duration_ms") is None and ended_ms - request.get("ms", ended_ms) >= _SILENCE_MS


def _outcome(request: Record) -> Hashable:
    """Without its query, where a tracker puts a counter."""
    return request.get("method"), str(request.get("url")).partition("?")[0], request.get("status"), request.get("error")


def _is_named(request: Record, failure: str) -> bool:
    line = f"{request.get('method')} {(urlsplit(str(request.get('url'))).path or '/')[:_LONGEST_PATH]}"
    return re.search(rf"{re.escape(line)}(?![\w/-]|\.\w)", failure) is not None


def _merged(records: Iterable[Record], key: Callable[[Record], Hashable]) -> list[Repeated]:
    alike: dict[Hashable, list[Record]] = {}
    for record in records:
        alike.setdefault(key(record), []).append(record)
    return [Repeated(group[0], len(group)) for group in alike.values()]
