"""Probes of the way from a failed run to a person."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from uuid import uuid4

from monitor.alerts.channels import Channel
from monitor.alerts.channels.base import DeliveryFailed, Target
from monitor.alerts.channels.sns import Topic
from monitor.alerts.heartbeat import senders
from monitor.alerts.notice import Notice, Update, facts, moment, paragraphs
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.routing import Routes
from monitor.config.errors import SecretUnavailable
from monitor.config.project import Project
from monitor.doctor.outcome import ProbeFailed, ProbeResult, tried


def destinations(project: Project) -> Iterator[ProbeResult]:
    routes = Routes(ProjectFiles(project.root))
    for destination in routes.everyone():
        if isinstance(destination, Topic):
            yield tried(destination.name, partial(_subscribers, destination))
        elif isinstance(destination, Channel):
            yield tried(destination.name, partial(_well_formed, destination))
    if unheard := routes.unheard():
        fix = "set `alerts.sns_topic_arn` or `alerts.apprise`"
        yield ProbeResult("warn", "alerts", f"notices are only printed for {', '.join(unheard)}; {fix}")
    for bucket in (buckets := routes.every_bucket()):
        outcome = tried(bucket.name, bucket.try_out)
        yield ProbeResult("ok", bucket.name, f"wrote and read {outcome.detail}") if outcome.status == "ok" else outcome
    if not buckets:
        yield ProbeResult("skip", "S3", "no bucket is set, so evidence stays on this machine")
    # Never sent from here: it would vouch for a daemon and a watcher that may not be running.
    if not senders(project.settings.heartbeat, project.root):
        yield ProbeResult(
            "warn", "heartbeat", "none is set, so nobody hears if this machine stops; set `heartbeat.url`"
        )


def test_alert(project: Project) -> Iterator[ProbeResult]:
    now = datetime.now(UTC)
    body = paragraphs(
        "This is a test from `synthmon doctor`. Nothing is wrong. Real notices will arrive the same way.",
        facts({"Project": project.root.name, "Sent": moment(now)}),
    )
    update = Update(
        id=uuid4().hex, incident="test", pages=("test",), event="test", headline="TEST", check=None, since=now, at=now
    )
    notice = Notice("[synthmon] TEST: alerts reach you", body, updates=(update,))
    if not (known := Routes(ProjectFiles(project.root)).everyone()):
        yield ProbeResult(
            "FAIL", "test alert", "there is nowhere to send it; set `alerts.sns_topic_arn` or `alerts.apprise`"
        )
    for destination in known:
        try:
            targets = destination.targets()
        except (DeliveryFailed, SecretUnavailable) as error:
            yield ProbeResult("FAIL", destination.name, str(error))
        else:
            yield from (tried(target.name, partial(_send, target, notice)) for target in targets)


def _subscribers(topic: Topic) -> str:
    confirmed, pending = topic.subscribers()
    if not confirmed:
        fix = "open the link in the confirmation mail from AWS" if pending else "subscribe an address to the topic"
        raise ProbeFailed(f"no subscriber is confirmed ({pending} pending), so notices would reach nobody; {fix}")
    return f"subscribers: {confirmed} confirmed, {pending} pending"


def _well_formed(channel: Channel) -> str:
    channel.targets()
    return "its URL is well formed; only --send-test-alert shows that it works"


def _send(target: Target, notice: Notice) -> str:
    target.send(notice)
    return "it took the test alert; see that it arrives"
