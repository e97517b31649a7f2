"""SNS accepts a notice that has no subscriber to go to, so each topic's subscribers are counted regularly."""

from collections.abc import Iterator
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial

from monitor.alerts.channels.sns import Topic
from monitor.alerts.context import Context
from monitor.alerts.faults import incident_for
from monitor.alerts.jobs import Jobs
from monitor.alerts.routing import NO_SUBSCRIBER
from monitor.store.incidents import Fault

_EVERY, _WHILE_THERE_IS_NONE = timedelta(minutes=5), timedelta(seconds=30)


class Subscribers:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._asked_at: dict[str, datetime] = {}
        self._counts: dict[str, tuple[int, int]] = {}  # those who have confirmed, and those who have yet to

    def faults(self, context: Context) -> Iterator[Fault]:
        """Until SNS answers, a topic is taken to be as it was."""
        for topic in (one for one in context.routes.everyone() if isinstance(one, Topic)):
            known = incident_for(context, key := f"subscribers of {topic.key}")
            asked_at = self._asked_at.get(topic.key)
            if not asked_at or abs(self._jobs.now - asked_at) >= (_WHILE_THERE_IS_NONE if known else _EVERY):
                self._asked_at[topic.key] = self._jobs.now
                name = f"{topic.name}: counting its subscribers"
                self._jobs.start(key, name, topic.subscribers, partial(self._counted, topic))
            if topic.key not in self._counts:
                yield from [known.fault] if known and known.fault else []
            elif not self._counts[topic.key][0]:
                yield _fault(key, topic, pending=self._counts[topic.key][1])
            elif known:
                for incident in context.state.incidents.values():  # so that the open ones are sent again
                    if not incident.until:
                        incident.notified.pop(topic.key, None)

    def reach_nobody(self, context: Context) -> bool:
        """Whether such topics are all the destinations that there are."""
        keys = [one.key for one in context.routes.everyone()]
        return bool(keys) and all(incident_for(context, f"subscribers of {key}") for key in keys)

    def _counted(self, topic: Topic, context: Context, outcome: Future[tuple[int, int]]) -> None:
        if not outcome.exception():
            self._counts[topic.key] = outcome.result()


def _fault(key: str, topic: Topic, pending: int) -> Fault:
    fix = "Open the link in the confirmation mail from AWS" if pending else "Subscribe an address to it, and confirm"
    return Fault(
        key=key,
        cause=NO_SUBSCRIBER,
        description=f"{topic.name} has no confirmed subscriber, so its notices and alarms reach nobody. {fix}.",
        over=f"{topic.name} has a confirmed subscriber, and is sent the open incidents again.",
        target=topic.key,
    )
