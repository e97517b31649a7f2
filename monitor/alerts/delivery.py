"""One pass of delivery: evidence to its bucket, then to each destination what it is owed."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from monitor.alerts import cut_off, refusals, shared_news
from monitor.alerts.batching import Batch, batches
from monitor.alerts.destination import Destination, NoticeRefused
from monitor.alerts.digest import digest
from monitor.alerts.notice import EvidenceLinks, step_at_fault
from monitor.alerts.retries import Retries
from monitor.alerts.routing import Route
from monitor.alerts.s3 import Bucket, evidence_files
from monitor.alerts.summary import summary_of
from monitor.alerts.wording import compose
from monitor.config.errors import SecretUnavailable
from monitor.domain.result import Result
from monitor.store.events import Event, Fault
from monitor.store.home import Home
from monitor.store.incidents import CheckState
from monitor.store.ledger import LedgerContents
from monitor.store.outbox import Outbox
from monitor.store.run_files import REPORT, run_file
from monitor.store.sent import Sent

log = logging.getLogger(__name__)

_SECONDS_FOR_UPLOADS = 15  # before notices go without their links
_REPORT_AFTER = timedelta(minutes=15)
_GIVE_UP_AFTER = timedelta(days=7)
_WITHOUT_SCREENSHOT_EVERY = 3  # tries, since it may be the attachment that a destination cannot take


class Delivery:
    def __init__(
        self, home: Home, ledger: LedgerContents, routes: dict[str, Route], retries: Retries, now: datetime
    ) -> None:
        """`routes` has the events to deliver, by id."""
        self._home, self._ledger, self._routes, self._retries, self._now = home, ledger, routes, retries, now
        self._buckets = {route.bucket.key: route.bucket for route in routes.values() if route.bucket}
        self._reports: list[Event] = []  # of notices that were refused in this pass

    def deliver(self, *, patient: bool) -> None:
        """A patient pass waits for events that could share a notice, and leaves a slow upload to the next pass."""
        self._upload(time.monotonic() + _SECONDS_FOR_UPLOADS)
        owed: dict[str, tuple[Destination, list[Event]]] = {}
        for event, route in self._events():
            for destination in route.destinations:
                if destination.key in event.delivered:
                    continue
                if shared_news.is_old_news(self._ledger, event, destination.key):
                    self._note(event, destination.key)
                elif self._retries.due(destination.key):
                    owed.setdefault(destination.key, (destination, []))[1].append(event)
        company = self._company() if patient and owed else lambda _: 1
        with ThreadPoolExecutor(max(len(owed), 1)) as threads:  # one that hangs keeps no other waiting
            sending = {
                key: threads.submit(self._send_all, destination, events, company)
                for key, (destination, events) in owed.items()
            }
        for key, sent in sending.items():
            for event in sent.result():
                self._note(event, key)
                shared_news.note_heard(self._ledger, event, key)
        self._ledger.events |= {event.id: event for event in self._reports}
        if not patient:
            self._upload(float("inf"))
        self._drop_settled()

    def owed(self) -> int:
        return sum(1 for _ in self._events())

    def has_more_to_say(self) -> bool:
        """Whether there are events that it was not given."""
        return bool(self._reports)

    def stuck(self) -> bool:
        """Whether some notice has been tried, and has reached nobody."""
        return any(
            route.in_doubt or all(self._is_failing(one, event) for one in route.destinations)
            for event, route in self._events()
        )

    def faults(self) -> Iterator[Fault]:
        if cut_off.KEY in self._ledger.faults:  # which says it already
            return
        late = {
            place.key: place.name
            for event, route in self._events()
            for place in self._waiting_for(event, route)
            if self._now - event.at >= _REPORT_AFTER
        }
        for key, name in late.items():
            if failure := self._retries.failing.get(key):
                description = f"Delivery to {name} keeps failing: {failure.why.rstrip('.')}. It is still being tried."
                yield Fault(key=key, cause="delivery_failing", description=description)

    def _is_failing(self, destination: Destination, event: Event) -> bool:
        return _line_to(destination, event) in self._retries.failing and destination.key not in event.delivered

    def _events(self) -> Iterator[tuple[Event, Route]]:
        return ((self._ledger.events[id], route) for id, route in self._routes.items() if id in self._ledger.events)

    def _waiting_for(self, event: Event, route: Route) -> list[Destination | Bucket]:
        bucket = [route.bucket] if route.bucket and event.evidence_of else []
        places: list[Destination | Bucket] = [*route.destinations, *bucket]
        return [place for place in places if place.key not in event.delivered]

    def _note(self, event: Event, key: str) -> None:
        event = self._ledger.events[event.id]
        self._ledger.events[event.id] = event.model_copy(update={"delivered": event.delivered | {key}})

    def _upload(self, deadline: float) -> None:
        # Newest first: in a backlog, that is the evidence that the notice links to.
        for event, route in reversed(list(self._events())):
            result, bucket = event.evidence_of, route.bucket and self._buckets[route.bucket.key]
            if result and bucket and bucket.key not in event.delivered and time.monotonic() < deadline:
                upload = partial(bucket.upload, result, self._home.run_dir(result.run_id))
                if self._retries.succeeds(bucket.key, upload, bucket.name):
                    self._note(event, bucket.key)

    def _company(self) -> Callable[[Event], int]:
        check_states = self._ledger.check_states.values()
        sites = {one.profile: one.site for one in check_states if one.site}  # for checks that have yet to run
        counts: Counter[str | None] = Counter(one.site or sites.get(one.profile, one.profile) for one in check_states)
        counts[None] = sum(one.schedule is not None for one in check_states)  # these go overdue together
        return lambda event: counts[summary_of(event).site] if isinstance(event.about, CheckState) else 1

    def _send_all(
        self, destination: Destination, owed: Sequence[Event], company: Callable[[Event], int]
    ) -> list[Event]:
        """Those that it is no longer owed."""
        done: list[Event] = []
        for line in dict.fromkeys(_line_to(destination, event) for event in owed):
            for batch in batches([one for one in owed if _line_to(destination, one) == line], self._now, company):
                if not self._retries.succeeds(line, partial(self._send, destination, batch), destination.name):
                    break
                done += batch.events
        return done

    def _send(self, destination: Destination, batch: Batch) -> None:
        rolls = shared_news.rolls_of(self._ledger, batch.events)
        notice = digest(batch.events, self._evidence) if batch.digest else compose(batch.events, self._evidence, rolls)
        failure = self._retries.failing.get(destination.key)
        if failure and (failure.in_a_row + 1) % _WITHOUT_SCREENSHOT_EVERY == 0:
            notice = replace(notice, screenshot=None)
        try:
            refusals.send_some_form(destination, notice)
        except NoticeRefused as refusal:
            if refusals.tells_of_refusal(batch.events[0]):  # it takes nothing at all, so this waits until it does
                raise
            outbox = Outbox(self._home.outbox)
            self._reports.append(refusals.set_aside(notice, destination, str(refusal), outbox, self._now))
            return
        summary = notice.body.partition("\n\n")[0]
        for id in {event.incident.id for event in batch.events if event.incident}:
            sent = Sent(
                incident=id, at=self._now, destination=destination.name, subject=notice.subject, summary=summary
            )
            self._ledger.sent.append(sent)
        for event in batch.events:
            result = event.about.latest if isinstance(event.about, CheckState) else None
            about = {"check": result.check, "run_id": result.run_id} if result else {}
            log.info("delivered to %s: %s", destination.name, notice.subject, extra=about)

    def _evidence(self, event: Event) -> EvidenceLinks | None:
        if not (result := event.evidence_of):
            return None
        folder, step, screenshot = self._home.run_dir(result.run_id), step_at_fault(result), None
        with suppress(OSError):
            path = evidence_files(folder).get(step.screenshot) if step and step.screenshot else None
            screenshot = path.read_bytes() if path else None
        if not evidence_files(folder):
            return EvidenceLinks("None is on the monitor's disk.")
        report = run_file(self._home, result.run_id, REPORT)
        local = EvidenceLinks(str(folder), report=str(folder / REPORT) if report else None)
        return replace(self._in_bucket(event, result) or local, screenshot=screenshot)

    def _in_bucket(self, event: Event, result: Result) -> EvidenceLinks | None:
        if not (named := self._routes[event.id].bucket):
            return None
        bucket, folder = self._buckets[named.key], self._home.run_dir(result.run_id)
        try:
            location = bucket.location(result)
        except SecretUnavailable:
            return None
        if bucket.key not in event.delivered:
            return EvidenceLinks(
                str(folder), remark=f"The upload to S3 is still being tried. It will be at:\n{location}"
            )
        signing = partial(bucket.evidence, result, folder)
        return self._retries.attempt(f"signing links to {bucket.name}", signing) or EvidenceLinks(location)

    def _drop_settled(self) -> None:
        for event, route in list(self._events()):
            waiting = self._waiting_for(event, route)
            heard = any(destination.key in event.delivered for destination in route.destinations)
            if waiting and heard and self._now - event.at > _GIVE_UP_AFTER:  # or its evidence would be kept for ever
                log.error("gave up on %s for a notice that others got", ", ".join(place.name for place in waiting))
            elif waiting or route.in_doubt or route.incomplete:
                continue
            del self._ledger.events[event.id]


def _line_to(destination: Destination, event: Event) -> str:
    """The queue that an event waits in. Word of a refusal has its own, so that it can hold nothing else up."""
    return f"refusals to {destination.key}" if refusals.tells_of_refusal(event) else destination.key
