"""The last stage: uploads evidence, and sends each target its pending notifications, one notice at a time."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from monitor.alerts import suppression
from monitor.alerts.channels.base import NoticeRefused, Target
from monitor.alerts.context import Context, Jobs
from monitor.alerts.incidents import NETWORK, incident_for
from monitor.alerts.notice import EvidenceLinks, Notice, ever_shorter
from monitor.alerts.notifications import is_unheard, upload_id
from monitor.alerts.s3 import links_to
from monitor.alerts.wording import News, cause_of, compose, digest, headline_of
from monitor.store.home import Home
from monitor.store.incidents import UNKNOWN, CheckState, Notification, Reason

log = logging.getLogger(__name__)


GROUP_WAIT = timedelta(seconds=30)
MOST_AT_ONCE = 5  # more notices than this become one digest


@dataclass(frozen=True)
class Batch:
    notifications: list[Notification]
    is_digest: bool = False


def next_batch(context: Context, queue: list[Notification]) -> Batch | None:
    """None while it is worth waiting for more of a site's checks to fail or to recover."""
    groups, checks = _groups(context, queue), context.state.checks.values()
    sites = {one.profile: one.site for one in checks if one.site}  # for checks that have yet to run
    sizes: Counter[str | None] = Counter(one.site or sites.get(one.profile, one.profile) for one in checks)
    sizes[None] = sum(one.schedule is not None for one in checks)  # these go overdue together

    def is_ready(group: list[Notification]) -> bool:
        first, about = group[0], group[0].about
        if not context.patient or not isinstance(about, CheckState):
            return True
        is_complete = sum(len(_names(context, one)) for one in group) >= sizes[_site(first)]
        since = about.heard_at if first.reason == Reason.OPENED and not about.overdue else None  # it may have waited
        return is_complete or abs(context.now - (since or first.at)) >= GROUP_WAIT

    while groups and not is_ready(groups[-1]):  # one that is ready takes those before it along, to keep the order
        groups.pop()
    if len(groups) > MOST_AT_ONCE:
        return Batch(queue, is_digest=True)
    return Batch(groups[0]) if groups else None


def _groups(context: Context, queue: list[Notification]) -> list[list[Notification]]:
    groups: list[list[Notification]] = []
    newest_alike: dict[object, int] = {}
    newest_about: dict[str, int] = {}
    for one in queue:
        names = _names(context, one)
        is_shared_end = one.until is not None and len(names) > 1
        kind = one.incident if is_shared_end else (one.reason, headline_of(one), cause_of(one), _site(one))
        # Joining an older group must not put a check's news ahead of its own earlier news.
        if newest_alike.get(kind, -1) <= max(newest_about.get(name, -1) for name in names):
            newest_alike[kind] = len(groups)
            groups.append([])
        groups[newest_alike[kind]].append(one)
        newest_about |= dict.fromkeys(names, newest_alike[kind])
    return groups


def _names(context: Context, one: Notification) -> list[str]:
    incident = context.state.incidents[one.incident]
    return [incident.fault.key] if incident.fault else list(incident.checks)


def _site(one: Notification) -> str | None:
    """None when the site has no part in it."""
    about = one.about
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
        for one in due(context):
            by_destination[one.destination].append(one)
            if one.reason == Reason.UPLOAD:
                self._uploads_began.setdefault(one.id, time.monotonic())
        for key, pending in by_destination.items():
            if pending[0].reason == Reason.UPLOAD:
                self._upload(context, pending)
            elif key in self._targets:
                self._send_to_targets(context, self._targets[key], pending)
            elif destination := context.routes.destination(key):
                self._jobs.start(key, destination.name, destination.targets, partial(self._resolved, pending))

    def forget_targets(self, context: Context) -> None:
        """References are then resolved afresh."""
        self._targets.clear()
        context.routes.clear()

    def is_stuck(self, context: Context) -> bool:
        """Whether some notice has been tried, or is being tried, and has reached nobody."""
        return any(
            one.reason != Reason.UPLOAD
            and is_unheard(context.state.incidents[one.incident], one)
            and bool(one.why or one.destination == UNKNOWN or self._jobs.running)
            for one in due(context)
        )

    def _give_up(self, context: Context) -> None:
        """Only on what others got, or its evidence would be kept for ever."""
        for one in [one for one in context.state.pending.values() if context.now - one.at > _GIVE_UP_AFTER]:
            if one.why and not is_unheard(context.state.incidents[one.incident], one):
                log.error("gave up on %s for a notice that others got", one.to)
                context.state.settle(one, "dropped", context.now)

    def _upload(self, context: Context, uploads: list[Notification]) -> None:
        one = uploads[-1]  # in a backlog, the newest is the evidence that the notice links to
        result, bucket = one.evidence_of, one.about and context.routes.of(one.about).bucket
        if not result or not bucket or bucket.key != one.destination:
            one.why = "the project no longer names this bucket"
            return context.state.settle(one, "dropped", context.now)
        upload = partial(bucket.upload, result, self._home.run_dir(result.run_id))
        return self._jobs.start(bucket.key, bucket.name, upload, partial(self._sent, bucket.key, [one], uploads))

    def _resolved(self, pending: list[Notification], context: Context, outcome: Future[Any]) -> None:
        key = pending[0].destination
        if outcome.exception():
            self._failed(context, key, pending)
        else:
            self._targets[key] = {target.key: target for target in outcome.result()}

    def _send_to_targets(self, context: Context, targets: dict[str, Target], pending: list[Notification]) -> None:
        queues = defaultdict(list)
        for one in pending:
            for row in [one] if one.target in targets else _one_for_each(context, one, targets):
                queues[str(row.target)].append(row)
        for key, queue in queues.items():
            target, name = targets[key], f"{queue[0].destination}/{key}"
            refused = {one.incident: one.refused_at for one in queue if one.refused_at}
            self._send_next(context, name, target, [one for one in queue if one.incident not in refused])
            if refused and name not in self._jobs.running:
                longest_ago = min(refused, key=lambda incident: refused[incident])
                self._send_next(context, name + _REFUSED, target, [one for one in queue if one.incident == longest_ago])

    def _send_next(self, context: Context, name: str, target: Target, queue: list[Notification]) -> None:
        if not queue or not self._jobs.is_due(name):
            return
        batch = Batch(queue[:1]) if target.keeps_incidents else next_batch(context, queue)
        if not batch or any(self._awaits_upload(context, one) for one in batch.notifications):
            return
        news = [News.of(context, one) for one in batch.notifications]
        links = {one.id: self._links_to(context, one) for one in batch.notifications}
        failure = self._jobs.failing.get(name)
        is_plain = failure is not None and (failure.in_a_row + 1) % _WITHOUT_SCREENSHOT_EVERY == 0

        def send() -> Notice:
            notice = (digest if batch.is_digest else compose)(news, lambda one: links[one.id]())
            _send_some_form(target, replace(notice, screenshot=None) if is_plain else notice)
            return notice

        self._jobs.start(name, target.name, send, partial(self._sent, name, batch.notifications, queue))

    def _awaits_upload(self, context: Context, one: Notification) -> bool:
        bucket = one.about and context.routes.of(one.about).bucket
        if not bucket or bucket.key in self._jobs.failing or upload_id(one, bucket) not in context.state.pending:
            return False
        return time.monotonic() - self._uploads_began.get(upload_id(one, bucket), 0) < _SECONDS_FOR_UPLOADS

    def _links_to(self, context: Context, one: Notification) -> Callable[[], EvidenceLinks | None]:
        """Signing them may need the network, so that is left to the target's thread."""
        if not one.about or not (result := one.evidence_of):
            return lambda: None
        bucket = context.routes.of(one.about).bucket
        is_uploaded = bucket is not None and upload_id(one, bucket) not in context.state.pending
        return partial(links_to, self._home, result, bucket, is_uploaded=is_uploaded)

    def _sent(
        self, name: str, tried: list[Notification], queue: list[Notification], context: Context, outcome: Future[Any]
    ) -> None:
        state = context.state
        if isinstance(outcome.exception(), NoticeRefused):
            self._failed(context, name, tried)
            for one in tried:
                one.refused_at = context.now
            self._jobs.failing[name.removesuffix(_REFUSED) + _REFUSED] = self._jobs.failing.pop(name)
        elif outcome.exception():
            self._failed(context, name, queue)
        else:
            for one in (state.pending[one.id] for one in tried if one.id in state.pending):
                _note_delivery(context, one, outcome.result())
            if name.endswith(_REFUSED):  # it was the sender that had been refused, so the rest can go as usual
                for one in state.pending.values():
                    one.refused_at = None if f"{one.destination}/{one.target}{_REFUSED}" == name else one.refused_at

    def _failed(self, context: Context, name: str, queue: list[Notification]) -> None:
        is_cut_off = incident_for(context, NETWORK)  # which says it already
        for one in queue:
            one.why, one.failed_at = self._jobs.failing[name].why, None if is_cut_off else context.now
        context.state.notes.failed_deliveries += 1
        self._targets.pop(queue[0].destination, None)
        context.routes.clear()


def due(context: Context) -> list[Notification]:
    """A mute also keeps back what was pending when it began, but not an ack, without which a pager goes on ringing."""

    def is_muted(one: Notification) -> bool:
        checks = [context.state.checks.get(name) for name in context.state.incidents[one.incident].checks]
        return bool(checks) and all(check and suppression.muted(context, check, context.now) for check in checks)

    return [one for one in context.state.pending.values() if one.reason == Reason.ACKNOWLEDGED or not is_muted(one)]


def _one_for_each(context: Context, one: Notification, targets: dict[str, Target]) -> list[Notification]:
    """Replaces a destination's notification with one for each of its targets."""
    state = context.state
    if one.target is not None and not is_unheard(state.incidents[one.incident], one):
        one.why = "its destination no longer has this recipient"
        state.settle(one, "dropped", context.now)
        return []
    del state.pending[one.id]
    rows = [
        one.model_copy(update={"id": f"{one.id.partition(' ')[0]} {key}", "target": key, "to": target.name})
        for key, target in targets.items()
        if one.destination + key not in one.skip and (target.takes_acks or one.reason != Reason.ACKNOWLEDGED)
    ]
    rows = [row for row in rows if row.id not in state.pending]
    state.pending |= {row.id: row for row in rows}
    return rows


def _send_some_form(target: Target, notice: Notice) -> None:
    """Raises NoticeRefused if even the barest is."""
    *longer, barest = ever_shorter(notice)
    for form in longer:
        try:
            return target.send(form)
        except NoticeRefused as refusal:
            log.warning("%s refused a notice (%s); trying a shorter form", target.name, refusal)
    return target.send(barest)


def _note_delivery(context: Context, one: Notification, notice: Notice | None) -> None:
    one.why = ""
    if notice:
        incident = context.state.incidents[one.incident]
        incident.delivered_at = max(one.at, incident.delivered_at or one.at)
        one.subject, one.summary = notice.subject, notice.body.partition("\n\n")[0]
        result = one.about.latest if isinstance(one.about, CheckState) else None
        about = {"check": result.check, "run_id": result.run_id} if result else {}
        log.info("delivered to %s: %s", one.to, notice.subject, extra=about)
    context.state.settle(one, "sent", context.now)
