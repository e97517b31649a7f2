"""`heartbeat`, and the rules on a job's pings."""

import shlex
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from pydantic import Field

from monitor.domain.pings import Gap, PingRecord
from monitor.domain.text import excerpt, in_words, length_of_time, when
from monitor.domain.values import Duration, DurationOrZero
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.rules import proof, veto
from monitor.engine.step import Form, Step
from monitor.steps.options import StepOptions

if TYPE_CHECKING:  # every command loads this module, and few need the pilots
    from monitor.engine.step_run import StepRun

_LEAST_GRACE = 60  # seconds, unless the flow says otherwise
_LONGEST_FAILURE = 500  # characters


class HeartbeatOptions(StepOptions):
    shorthand = "every"

    every: Duration = Field(description="The longest time allowed between two pings from the job.")
    grace: DurationOrZero | None = Field(
        default=None, description="How late a ping may be. Default: a tenth of `every`, and at least a minute."
    )

    def build(self) -> tuple[float, float]:
        return self.every, max(round(self.every / 10), _LEAST_GRACE) if self.grace is None else self.grace


@dataclass(frozen=True, kw_only=True)
class Heartbeat(Step):
    """Check that a job has pinged in time, by `synthmon ping` or its secret address, and has not reported a failure."""

    every: float
    grace: float

    written_as = Form(HeartbeatOptions, HeartbeatOptions.build)
    node = "direct"
    needs_site = False

    @property
    def has_time_budget(self) -> bool:
        return True  # it waits for nothing

    def run(self, step_run: "StepRun") -> None:
        attempt = step_run.attempt
        if not (pings := attempt.pings):
            description = "The monitor stopped: a `heartbeat` needs the pings of a flow that has one. Pass its `flow`."
            raise StepFailed(Finding(Cause.BAD_STEP, description))
        if pings.last and pings.last.failure:
            failure = excerpt(attempt.vault.scrub(pings.last.failure), _LONGEST_FAILURE)
            pings = replace(pings, last=replace(pings.last, failure=failure))
        step_run.conclude(RULES, Watched(check=attempt.check, every=self.every, grace=self.grace, pings=pings))


@dataclass(frozen=True, kw_only=True)
class Watched:
    check: str
    every: float
    grace: float
    pings: PingRecord

    @property
    def due(self) -> float:
        return (self.pings.last.at if self.pings.last else self.pings.awaited_since) + self.every

    @property
    def is_late(self) -> bool:
        return self.pings.now > self.due + self.grace

    @property
    def expected(self) -> str:
        grace = f", with {in_words(self.grace)} of grace" if self.grace else ""
        return f"a ping every {in_words(self.every)}{grace}"

    @property
    def how_to_ping(self) -> str:
        command = f"synthmon ping {shlex.quote(self.check)}"
        return f"Have the job run `{command}`, or call the address that `{command} --address` prints."

    def dated(self, moment: float) -> str:
        return f"{_time(moment)}, {length_of_time(self.pings.now - moment)} ago"

    def could_hide_a_ping(self, gap: Gap) -> bool:
        """Whether a ping was due during it, and the job has not had a whole turn since."""
        was_due = gap.since < self.due + self.grace and gap.until > self.due - self.grace
        return was_due and self.pings.now <= gap.until + self.every + self.grace


def _time(moment: float) -> str:
    return f"{when(datetime.fromtimestamp(moment, UTC))} UTC"


@veto
def job_failed(seen: Watched) -> Finding | None:
    """The job's last ping reported a failure."""
    if not (last := seen.pings.last) or last.failure is None:
        return None
    description = f"The job reported a failure at {seen.dated(last.at)}{f': {last.failure}' if last.failure else '.'}"
    return Finding(Cause.JOB_FAILED, description, "a success", last.failure or "a failure")


@veto
def ping_missed(seen: Watched) -> Finding | None:
    """The job is late, but it pings over HTTP, and `serve` was not running when the ping was due."""
    gaps = [gap for gap in seen.pings.gaps if seen.could_hide_a_ping(gap)]
    if not (seen.is_late and gaps and (last := seen.pings.last) and last.by_address):
        return None
    since, until = _time(gaps[-1].since), _time(gaps[-1].until)
    away = f"has not run since {since}" if gaps[-1].until == seen.pings.now else f"did not run from {since} to {until}"
    description = (
        f"The job last pinged at {seen.dated(last.at)}. It may be fine: `synthmon serve` {away}, so a ping could "
        f"have been lost. If the job did run, say so with `synthmon ping {shlex.quote(seen.check)}`."
    )
    return Finding(Cause.PING_MISSED, description, seen.expected, f"none since {_time(last.at)}")


@veto
def job_late(seen: Watched) -> Finding | None:
    """No ping has come within `every` plus `grace` of the last ping, or of the check's first run."""
    if not seen.is_late:
        return None
    if last := seen.pings.last:
        description = f"The job is late: it last pinged at {seen.dated(last.at)}."
        return Finding(Cause.JOB_LATE, description, seen.expected, f"none since {_time(last.at)}")
    description = f"The job has not pinged once since {seen.dated(seen.pings.awaited_since)}. {seen.how_to_ping}"
    return Finding(Cause.JOB_LATE, description, seen.expected, "none at all")


@veto
def no_ping_yet(seen: Watched) -> Finding | None:
    """The job has never pinged and is not late yet, so the run is inconclusive and sends no alert."""
    if seen.pings.last or seen.is_late:
        return None
    description = f"Waiting for the job's first ping, until {_time(seen.due + seen.grace)}. {seen.how_to_ping}"
    return Finding(Cause.NO_PING_YET, description)


@proof
def pinged_in_time(seen: Watched) -> str | None:
    """The job's last ping reported a success, and the next is not late."""
    if not (last := seen.pings.last) or last.failure is not None or seen.is_late:
        return None
    return f"The job pinged at {seen.dated(last.at)}."


RULES = (job_failed, ping_missed, job_late, no_ping_yet, pinged_in_time)
