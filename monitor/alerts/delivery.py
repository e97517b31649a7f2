"""The last stage: uploads evidence, and sends each target its pending notifications, one notice at a time.

Each target is sent to on its own thread, so a slow service delays no other.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from monitor.alerts import suppression
from monitor.alerts.channels.base import NoticeRefused, Target
from monitor.alerts.context import Context, Jobs
from monitor.alerts.incidents import NETWORK, incident_for
from monitor.alerts.notice import EvidenceLinks, Notice, shorter_forms
from monitor.alerts.notifications import is_undelivered, upload_id
from monitor.alerts.s3 import links_to
from monitor.alerts.wording import NoticeItem, cause_of, compose, digest, headline_of
from monitor.store.home import Home
from monitor.store.incidents import UNKNOWN, CheckState, Notification, Reason

log = logging.getLogger(__name__)


GROUP_WAIT = timedelta(seconds=30)
MOST_AT_ONCE = 5  # more notices than this become one digest


def _ready_groups(context: Context, queue: list[Notification]) -> list[list[Notification]]:
    """Groups a queue into notices. One is left out while more of its site's checks may yet fail or recover."""
    groups, checks = _groups(context, queue), context.state.checks.values()
    sites = {check.profile: check.site for check in checks if check.site}  # for checks that have yet to run
    sizes: Counter[str | None] = Counter(check.site or sites.get(check.profile, check.profile) for check in checks)
    sizes[None] = sum(check.schedule is not None for check in checks)  # these go overdue together

    def is_ready(group: list[Notification]) -> bool:
        first, about = group[0], group[0].about
        if not context.can_wait or not isinstance(about, CheckState):
            return True
        is_complete = sum(len(_names(context, item)) for item in group) >= sizes[_site(first)]
        since = about.heard_at if first.reason == Reason.OPENED and not about.overdue else None  # it may have waited
        return is_complete or abs(context.now - (since or first.at)) >= GROUP_WAIT

    while groups and not is_ready(groups[-1]):  # one that is ready takes those before it along, to keep the order
        groups.pop()
    return groups


def _groups(context: Context, queue: list[Notification]) -> list[list[Notification]]:
    groups: list[list[Notification]] = []
    newest_alike: dict[object, int] = {}
    newest_about: dict[str, int] = {}
    for row in queue:
        names = _names(context, row)
        is_shared_end = row.until is not None and len(names) > 1
        kind = row.incident if is_shared_end else (row.reason, headline_of(row), cause_of(row), _site(row))
        # Joining an older group must not put a check's notification ahead of its own earlier one.
        if newest_alike.get(kind, -1) <= max(newest_about.get(name, -1) for name in names):
            newest_alike[kind] = len(groups)
            groups.append([])
        groups[newest_alike[kind]].append(row)
        newest_about |= dict.fromkeys(names, newest_alike[kind])
    return groups


def _names(context: Context, row: Notification) -> list[str]:
    incident = context.state.incidents[row.incident]
    return [incident.fault.key] if incident.fault else list(incident.checks)


def _site(row: Notification) -> str | None:
    """Returns the site that a notification is about, or None if no site has a part in it."""
    about = row.about
    return about.site or about.profile if isinstance(about, CheckState) and not about.overdue else None


_SECONDS_FOR_UPLOADS = 15  # before notices go without their links
_GIVE_UP_AFTER = timedelta(days=7)
_WITHOUT_SCREENSHOT_EVERY = 3  # tries, since it may be the attachment that a target cannot take
_REFUSED = " (refused)"  # ends the name of a target's second queue, so that a refused notice holds up no other


class Delivery:
    def __init__(self, home: Home, jobs: Jobs) -> None:
        self._home, self._jobs = home, jobs
        self._targets: dict[str, dict[str, Target]] = {}  # by destination, then by their own keys
        self._uploads_began: dict[str, float] = {}  # by the upload's id

    def deliver(self, context: Context) -> None:
        if not context.state.pending:
            self.forget_targets(context)
            self._uploads_began.clear()
        self._give_up(context)
        by_destination = defaultdict(list)
        for row in due(context):
            by_destination[row.destination].append(row)
            if row.reason == Reason.UPLOAD:
                self._uploads_began.setdefault(row.id, time.monotonic())
        for key, pending in by_destination.items():
            if pending[0].reason == Reason.UPLOAD:
                self._upload(context, pending)
            elif key in self._targets:
                self._send_to_targets(context, self._targets[key], pending)
            elif destination := context.routes.destination(key):
                self._jobs.start(key, destination.name, destination.targets, partial(self._resolved, pending))

    def forget_targets(self, context: Context) -> None:
        """Drops the resolved targets, so that their references are resolved afresh."""
        self._targets.clear()
        context.routes.clear()

    def is_stuck(self, context: Context) -> bool:
        """Returns whether some notice has been tried, or is being tried, and has reached nobody."""
        return any(
            row.reason != Reason.UPLOAD
            and is_undelivered(context.state.incidents[row.incident], row)
            and bool(row.why or row.destination == UNKNOWN or self._jobs.running)
            for row in due(context)
        )

    def _give_up(self, context: Context) -> None:
        """Drops week-old notifications that other targets got, since their evidence would be kept for ever."""
        for row in [row for row in context.state.pending.values() if context.now - row.at > _GIVE_UP_AFTER]:
            if row.why and not is_undelivered(context.state.incidents[row.incident], row):
                log.error("gave up on %s for an alert that the other recipients got", row.to)
                context.state.settle(row, "dropped", context.now)

    def _upload(self, context: Context, uploads: list[Notification]) -> None:
        row = uploads[-1]  # in a backlog, the newest is the evidence that the notice links to
        result, bucket = row.evidence_of, row.about and context.routes.of(row.about).bucket
        if not result or not bucket or bucket.key != row.destination:
            row.why = "the project no longer names this bucket"
            return context.state.settle(row, "dropped", context.now)
        upload = partial(bucket.upload, result, self._home.run_dir(result.run_id))
        return self._jobs.start(bucket.key, bucket.name, upload, partial(self._sent, bucket.key, [row], uploads))

    def _resolved(self, pending: list[Notification], context: Context, outcome: Future[Any]) -> None:
        key = pending[0].destination
        if outcome.exception():
            self._failed(context, key, pending)
        else:
            self._targets[key] = {target.key: target for target in outcome.result()}

    def _send_to_targets(self, context: Context, targets: dict[str, Target], pending: list[Notification]) -> None:
        queues = defaultdict(list)
        for waiting in pending:
            for row in [waiting] if waiting.target in targets else _split_by_target(context, waiting, targets):
                queues[str(row.target)].append(row)
        for key, queue in queues.items():
            target, name = targets[key], f"{queue[0].destination}/{key}"
            refused = {row.incident: row.refused_at for row in queue if row.refused_at}
            self._send_next(context, name, target, [row for row in queue if row.incident not in refused])
            if refused and name not in self._jobs.running:
                longest_ago = min(refused, key=lambda incident: refused[incident])
                self._send_next(context, name + _REFUSED, target, [row for row in queue if row.incident == longest_ago])

    def _send_next(self, context: Context, name: str, target: Target, queue: list[Notification]) -> None:
        if not queue or not self._jobs.is_due(name):
            return
        groups = [queue[:1]] if target.keeps_incidents else _ready_groups(context, queue)
        if not groups:
            return
        write, batch = (digest, queue) if len(groups) > MOST_AT_ONCE else (compose, groups[0])
        if any(self._awaits_upload(context, row) for row in batch):
            return
        items = [NoticeItem.of(context, row) for row in batch]
        links = {row.id: self._links_to(context, row) for row in batch}
        failure = self._jobs.failing.get(name)
        is_plain = failure is not None and (failure.in_a_row + 1) % _WITHOUT_SCREENSHOT_EVERY == 0

        def send() -> Notice:
            notice = write(items, lambda row: links[row.id]())
            _send_with_fallbacks(target, replace(notice, screenshot=None) if is_plain else notice)
            return notice

        self._jobs.start(name, target.name, send, partial(self._sent, name, batch, queue))

    def _awaits_upload(self, context: Context, row: Notification) -> bool:
        bucket = row.about and context.routes.of(row.about).bucket
        if not bucket or bucket.key in self._jobs.failing or upload_id(row, bucket) not in context.state.pending:
            return False
        return time.monotonic() - self._uploads_began.get(upload_id(row, bucket), 0) < _SECONDS_FOR_UPLOADS

    def _links_to(self, context: Context, row: Notification) -> Callable[[], EvidenceLinks | None]:
        """Returns a function that makes the links. Signing may need the network, so the target's thread calls it."""
        if not row.about or not (result := row.evidence_of):
            return lambda: None
        bucket = context.routes.of(row.about).bucket
        is_uploaded = bucket is not None and upload_id(row, bucket) not in context.state.pending
        return partial(links_to, self._home, result, bucket, is_uploaded=is_uploaded)

    def _sent(
        self, name: str, tried: list[Notification], queue: list[Notification], context: Context, outcome: Future[Any]
    ) -> None:
        state = context.state
        if isinstance(outcome.exception(), NoticeRefused):
            self._failed(context, name, tried)
            for row in tried:
                row.refused_at = context.now
            self._jobs.failing[name.removesuffix(_REFUSED) + _REFUSED] = self._jobs.failing.pop(name)
        elif outcome.exception():
            self._failed(context, name, queue)
        else:
            for row in (state.pending[row.id] for row in tried if row.id in state.pending):
                _note_delivery(context, row, outcome.result())
            if name.endswith(_REFUSED):  # it was the sender that had been refused, so the rest can go as usual
                for row in state.pending.values():
                    row.refused_at = None if f"{row.destination}/{row.target}{_REFUSED}" == name else row.refused_at

    def _failed(self, context: Context, name: str, queue: list[Notification]) -> None:
        is_cut_off = incident_for(context, NETWORK)  # which says it already
        for row in queue:
            row.why, row.failed_at = self._jobs.failing[name].why, None if is_cut_off else context.now
        context.state.notes.failed_deliveries += 1
        self._targets.pop(queue[0].destination, None)
        context.routes.clear()


def due(context: Context) -> list[Notification]:
    """Returns the pending notifications that are not muted. Acks are never muted, or a pager would go on ringing."""

    def is_muted(row: Notification) -> bool:
        checks = [context.state.checks.get(name) for name in context.state.incidents[row.incident].checks]
        return bool(checks) and all(check and suppression.muted(context, check, context.now) for check in checks)

    return [row for row in context.state.pending.values() if row.reason == Reason.ACKNOWLEDGED or not is_muted(row)]


def _split_by_target(context: Context, original: Notification, targets: dict[str, Target]) -> list[Notification]:
    """Replaces a destination's notification with one for each of its targets."""
    state = context.state
    if original.target is not None and not is_undelivered(state.incidents[original.incident], original):
        original.why = "its destination no longer has this recipient"
        state.settle(original, "dropped", context.now)
        return []
    del state.pending[original.id]
    is_ack = original.reason == Reason.ACKNOWLEDGED
    copies = [
        original.model_copy(update={"id": f"{original.id.partition(' ')[0]} {key}", "target": key, "to": target.name})
        for key, target in targets.items()
        if original.destination + key not in original.skip and (target.takes_acks or not is_ack)
    ]
    added = [copy for copy in copies if copy.id not in state.pending]
    state.pending |= {copy.id: copy for copy in added}
    return added


def _send_with_fallbacks(target: Target, notice: Notice) -> None:
    """Tries shorter and shorter forms of a notice. Raises NoticeRefused if even the shortest is refused."""
    *longer, barest = shorter_forms(notice)
    for form in longer:
        try:
            return target.send(form)
        except NoticeRefused as refusal:
            log.warning("%s refused an alert (%s); trying a shorter form", target.name, refusal)
    return target.send(barest)


def _note_delivery(context: Context, row: Notification, notice: Notice | None) -> None:
    row.why = ""
    if notice:
        incident = context.state.incidents[row.incident]
        incident.delivered_at = max(row.at, incident.delivered_at or row.at)
        row.subject, row.summary = notice.subject, notice.body.partition("\n\n")[0]
        result = row.about.latest if isinstance(row.about, CheckState) else None
        about = {"check": result.check, "run_id": result.run_id} if result else {}
        log.info("delivered to %s: %s", row.to, notice.subject, extra=about)
    context.state.settle(row, "sent", context.now)
