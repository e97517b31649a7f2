"""Drains the outbox: history, then evidence, then the notice. An entry goes only when nothing is owed."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event

from monitor.domain.result import Result
from monitor.store.home import Home
from monitor.store.outbox import Entry, Outbox, UnreadableEntry
from monitor.watcher.notice import Evidence, compose
from monitor.watcher.past import take_in
from monitor.watcher.retries import Retries
from monitor.watcher.routing import Route
from monitor.watcher.s3 import Bucket

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_PASSES = 2


class Watcher:
    def __init__(self, home: Home, route: Callable[[Result], Route], clock: Callable[[], float] = time.monotonic):
        home.create()
        self._home, self._route = home, route
        self._outbox = Outbox(home.outbox)
        self._retries = Retries(clock)
        # A copy of what the entries record, or a full disk would have the same mail sent on every pass.
        self._delivered: dict[str, dict[str, datetime]] = {}

    def run(self, stop: Event) -> None:
        log.info("watching %s", self._outbox.folder)
        while not stop.is_set():
            self.drain(stop)
            stop.wait(_SECONDS_BETWEEN_PASSES)
        log.info("stopped")

    def drain(self, stop: Event | None = None) -> int:
        """One pass. Returns how many of the entries it found are still owed."""
        with self._outbox.draining():
            self._outbox.mark_watched()
            paths = self._outbox.waiting()
            for path in paths:
                if stop and stop.is_set():
                    break
                self._retries.attempt(f"outbox entry {path.name}", partial(self._take, path))
                self._outbox.mark_watched()
            return sum(path.exists() for path in paths)

    def _take(self, path: Path) -> None:
        try:
            entry = self._outbox.read(path)
        except UnreadableEntry as error:
            aside = self._outbox.set_aside(path)
            log.error("an outbox entry cannot be read, so no alert was sent for it: %s. It is now %s", error, aside)
            return
        run_id = entry.result.run_id
        entry.delivered = self._delivered[run_id] = entry.delivered | self._delivered.get(run_id, {})
        if self._settle(entry):
            self._outbox.remove(entry)
            del self._delivered[run_id]

    def _settle(self, entry: Entry) -> bool:
        """Try all that is owed, whatever fails on the way, and say whether it is all done."""
        result = entry.result
        past = self._retries.attempt("the history", partial(take_in, self._home, result))
        route = self._route(result)
        if route.bucket:
            self._deliver(entry, route.bucket.name, partial(route.bucket.upload, result, self._folder(result)))
        for destination in route.destinations:
            if destination.name not in entry.delivered and self._retries.due(destination.name):
                notice = compose(result, past, self._evidence(entry, route.bucket))
                self._deliver(entry, destination.name, partial(destination.send, notice))
        owed = [place for place in (route.bucket, *route.destinations) if place and place.name not in entry.delivered]
        return past is not None and not owed and not route.in_doubt

    def _deliver(self, entry: Entry, name: str, send: Callable[[], None]) -> None:
        def send_and_note() -> bool:
            send()
            entry.delivered[name] = datetime.now(UTC)
            return True

        if name not in entry.delivered and self._retries.attempt(name, send_and_note):
            log.info("%s (run %s) delivered to %s", entry.result.check, entry.result.run_id, name)
            self._retries.attempt("recording a delivery", partial(self._outbox.put, entry))

    def _evidence(self, entry: Entry, bucket: Bucket | None) -> Evidence:
        result, folder = entry.result, self._folder(entry.result)
        if bucket is None:
            return Evidence(str(folder))
        if bucket.name not in entry.delivered:
            remark = f"The upload to S3 failed and is being retried. It will be at:\n{bucket.location(result)}"
            return Evidence(str(folder), remark=remark)
        links = self._retries.attempt(f"signing links to {bucket.name}", partial(bucket.evidence, result, folder))
        return links or Evidence(bucket.location(result))

    def _folder(self, result: Result) -> Path:
        return self._home.run_dir(result.run_id)
