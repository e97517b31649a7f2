"""Asks a domain's registry about it by RDAP. Registries limit how often they are asked, so answers are kept on disk."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import httpx2 as httpx

from monitor.domain import awake
from monitor.domain.values import check_site_url
from monitor.net.client import Client, Outgoing, TooLarge, Untrusted, chunks_of
from monitor.net.reach import NoAnswer
from monitor.store.files import write_atomically

T = TypeVar("T")
BOOTSTRAP = "https://data.iana.org/rdap/dns.json"
_HOUR, _DAY = 3600, 86400
_NOT_FOUND, _TOO_MANY = 404, 429
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
_ENDS = ("expiration", "registrar expiration")


class Unavailable(Exception):
    """The registry has told us nothing. The message says why, as the end of a sentence."""


@dataclass(frozen=True)
class Registration:
    exists: bool = True
    ends: datetime | None = None
    statuses: tuple[str, ...] = ()
    at_registrar: str | None = None  # the address of the registrar's own record


@dataclass(frozen=True)
class Registries:
    client: Client
    cache: Path | None
    deadline: float  # on the clock of `awake`

    def server_for(self, domain: str) -> str:
        """Finds the registry's address in IANA's list. Raises Unavailable."""
        servers, _ = self._kept_or_fetched(BOOTSTRAP, _servers_in, fresh_for=7 * _DAY, good_for=365 * _DAY)
        labels = domain.split(".")
        for ending in (".".join(labels[first:]) for first in range(1, len(labels))):
            if ending in servers:
                return servers[ending]
        raise Unavailable(f"IANA lists no RDAP server for .{labels[-1]}. Give the step a `server`, or remove it")

    def registration(self, domain: str, url: str) -> tuple[Registration, float]:
        """Returns the domain's record at this address, and its age in seconds. Raises Unavailable."""
        return self._kept_or_fetched(url, partial(_registration_in, domain), fresh_for=_HOUR, good_for=3 * _DAY)

    def _kept_or_fetched(
        self, url: str, read: Callable[[Any], T], *, fresh_for: float, good_for: float
    ) -> tuple[T, float]:
        """A kept answer is used while it is fresh. Until it is no longer good, it stands in for a server that fails."""
        path = self.cache and self.cache / f"rdap-{hashlib.sha256(url.encode()).hexdigest()[:24]}.json"
        kept = None
        with suppress(OSError, *_MALFORMED):
            stored = json.loads(path.read_bytes()) if path else {}
            if path and 0 <= (age := time.time() - stored["at"]) < good_for:
                kept = read(stored["answer"]), age
                if age < fresh_for or time.time() - path.stat().st_mtime < _HOUR:  # the file's time is the last try
                    return kept
        try:
            answer = self._fetch(url)
            value = read(answer)
        except (Unavailable, *_MALFORMED) as error:
            if not (kept and path):
                raise error if isinstance(error, Unavailable) else _not_rdap(url) from None
            with suppress(OSError):
                path.touch()
            return kept
        with suppress(OSError):
            if path and answer is None:  # a retry must ask again before it calls a domain gone
                path.unlink()
            elif path:
                path.parent.mkdir(mode=0o700, exist_ok=True)
                write_atomically(path, json.dumps({"at": time.time(), "answer": answer}).encode(), durable=False)
        return value, 0

    def _fetch(self, url: str) -> Any:
        """Returns the JSON, or None if RDAP says that there is no such thing. Any server might answer a bare 404."""
        outgoing = Outgoing(method="GET", url=url, headers={"Accept": "application/rdap+json, application/json"})
        try:
            with self.client.open(outgoing, self.deadline - awake.now()) as response:
                status, body = response.status_code, b"".join(chunks_of(response))
        except NoAnswer as error:
            raise Unavailable(f"{url} could not be reached ({error})") from None
        except (TooLarge, Untrusted, httpx.InvalidURL):
            raise _not_rdap(url) from None
        if status == _NOT_FOUND and ("rdap+json" in response.headers.get("Content-Type", "") or b'"errorCode"' in body):
            return None
        if not response.is_success:
            raise Unavailable(f"{url} answered {status}{', so it limits the monitor' if status == _TOO_MANY else ''}")
        return dict(json.loads(body))


def _not_rdap(url: str) -> Unavailable:
    return Unavailable(f"the answer from {url} is not the RDAP that was asked for")


def _servers_in(bootstrap: Any) -> dict[str, str]:
    def best(urls: list[str]) -> str:
        return min(urls, key=lambda url: not url.startswith("https:"))

    return {ending.lower(): best(urls) for endings, urls in bootstrap["services"] if urls for ending in endings}


def _registration_in(domain: str, answer: Any) -> Registration:
    if answer is None:
        return Registration(exists=False)
    if answer["ldhName"].lower().rstrip(".") != domain:
        raise ValueError("it is about another domain")
    events = [event for event in answer.get("events") or () if event["eventAction"].lower() in _ENDS]
    dates = [datetime.fromisoformat(event["eventDate"].upper()) for event in events]
    ends = min((date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC) for date in dates), default=None)
    statuses = tuple(status.lower() for status in answer.get("status") or ())
    return Registration(ends=ends, statuses=statuses, at_registrar=_related_record(answer))


def _related_record(answer: Any) -> str | None:
    for link in answer.get("links") or ():
        with suppress(*_MALFORMED):
            if link["rel"] == "related" and "rdap+json" in link["type"]:
                return check_site_url(link["href"])
    return None
