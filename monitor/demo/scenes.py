"""What the demo shows, and what each scene must come to."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.alerts.channels.base import Target, only_target
from monitor.alerts.notice import Notice
from monitor.domain.result import Result
from monitor.domain.verdict import Cause, Verdict


@dataclass(frozen=True)
class Scene:
    title: str
    state: str  # of the demo site
    verdict: Verdict
    cause: Cause | None = None
    replayed: bool = False  # with no other pilot
    healed: bool = False

    def surprise_in(self, result: Result) -> str | None:
        if (result.verdict, result.cause) != (self.verdict, self.cause):
            wanted, seen = self.cause or self.verdict, result.cause or result.verdict
            return f"should end as {wanted}, but ended as {seen}: {result.health_description}"
        if self.replayed and any(step.pilot != "replay" for step in result.steps):
            return "should be a replay, but needed another pilot"
        return None if result.healed == self.healed else f"should {'' if self.healed else 'not '}have healed"


SCENES = (
    Scene("Learn: on a site it has never seen, sign in, ask a sum, check the answer", "normal", Verdict.HEALTHY),
    Scene("Replay: the same again, from the script it has just saved", "normal", Verdict.HEALTHY, replayed=True),
    Scene(
        "Heal: a redesign changes every id, class and button. Nobody is woken",
        "redesigned",
        Verdict.HEALTHY,
        healed=True,
    ),
    Scene(
        "Catch: the chat backend goes down, while every page still loads",
        "outage",
        Verdict.UNHEALTHY,
        Cause.SERVER_ERROR,
    ),
)


class NoticeCollector:
    """The demo's only destination, whatever topic or bucket the environment names."""

    key = name = "the demo"
    keeps_incidents = takes_acks = False

    def __init__(self) -> None:
        self._notices: list[Notice] = []

    def targets(self) -> Sequence[Target]:
        return only_target(self)

    def send(self, notice: Notice) -> None:
        self._notices.append(notice)

    def collect(self) -> list[Notice]:
        notices = self._notices.copy()
        self._notices.clear()
        return notices
