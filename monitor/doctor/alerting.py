"""Probes of the way from a failed run to a person."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from monitor.alerts.channel import Channel
from monitor.alerts.destination import Destination
from monitor.alerts.heartbeat import senders
from monitor.alerts.notice import Notice, facts, moment, paragraphs
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.routing import every_bucket, everyone, route
from monitor.alerts.sns import Topic
from monitor.config.project import Project
from monitor.doctor.outcome import ProbeFailed, ProbeResult, tried


def destinations(project: Project) -> Iterator[ProbeResult]:
    files = ProjectFiles(project.root)
    for destination in (known := everyone(files)):
        if isinstance(destination, Topic):
            yield tried(destination.name, partial(_subscribers, destination))
        elif isinstance(destination, Channel):
            yield tried(destination.name, partial(_well_formed, destination))
    keys = {destination.key for destination in known}
    unheard = [check for check, named in files.checks.items() if route(files, named).destinations[0].key not in keys]
    if unheard:
        fix = "set `alerts.sns_topic_arn` or `alerts.apprise`"
        yield ProbeResult("warn", "alerts", f"notices are only printed for {', '.join(unheard)}; {fix}")
    for bucket in (buckets := every_bucket(files)):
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
    body = paragraphs(
        "This is a test from `synthmon doctor`. Nothing is wrong. Real notices will arrive the same way.",
        facts({"Project": project.root.name, "Sent": moment(datetime.now(UTC))}),
    )
    notice = Notice("[synthmon] TEST: alerts reach you", body, {"test": True})
    if not (known := everyone(ProjectFiles(project.root))):
        yield ProbeResult(
            "FAIL", "test alert", "there is nowhere to send it; set `alerts.sns_topic_arn` or `alerts.apprise`"
        )
    for destination in known:
        yield tried(destination.name, partial(_send, destination, notice))


def _subscribers(topic: Topic) -> str:
    confirmed, pending = topic.subscribers()
    if not confirmed:
        fix = "open the link in the confirmation mail from AWS" if pending else "subscribe an address to the topic"
        raise ProbeFailed(f"no subscriber is confirmed ({pending} pending), so notices would reach nobody; {fix}")
    return f"subscribers: {confirmed} confirmed, {pending} pending"


def _well_formed(channel: Channel) -> str:
    channel.check()
    return "its URL is well formed; only --send-test-alert shows that it works"


def _send(destination: Destination, notice: Notice) -> str:
    destination.send(notice)
    return "it took the test alert; see that it arrives"
