"""Judges how quickly the replies came: against the step's budgets, and against how they streamed in good runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from monitor.domain.arrival import Arrival
from monitor.domain.script import ReplyMemory, Streamed, Streaming
from monitor.domain.text import milliseconds, seconds
from monitor.domain.verdict import ACCEPT, Cause, Finding
from monitor.engine.rules import Decision, lasting_hint, weigh
from monitor.engine.step_run import StepRun
from monitor.steps.chat import Chat
from monitor.steps.chat.degeneration import Exchange

_FEWEST_WORDS = 10
_NOTICEABLE = 0.5  # seconds of writing; any less looks like no streaming
_FEWEST_MOMENTS = 4


@dataclass(frozen=True)
class Pace:
    """How one reply arrived, beside how its message's replies did in good runs."""

    arrival: Arrival
    known: Streaming

    @property
    def streamed(self) -> Streamed | None:
        """What the reply can teach, if it was plainly written out."""
        arrival, speed = self.arrival, self.arrival.words_per_second
        if not speed or arrival.words < _FEWEST_WORDS or arrival.moments < _FEWEST_MOMENTS:
            return None
        sample = Streamed(words=arrival.words, began_ms=round(arrival.began * 1000), words_per_second=speed)
        return sample if arrival.words / speed >= _NOTICEABLE else None


@lasting_hint
def no_longer_streams(seen: Pace) -> Finding | None:
    """The reply came all at once, although it was streamed in good runs."""
    arrival, usual = seen.arrival, seen.known.usual
    if not usual or arrival.words < max(_FEWEST_WORDS, usual.words / 2):
        return None
    writing = arrival.words / usual.words_per_second
    is_sudden = writing >= _NOTICEABLE and arrival.took <= min(writing / 4, _NOTICEABLE)
    # A run in which the monitor was too busy to tell neither starts this nor ends it.
    unseen = 0 if seen.known.has_stopped else arrival.unseen
    could_tell = arrival.took + unseen <= writing * 0.75
    was_held_back = arrival.began - unseen / 2 >= usual.began_ms / 1000 + writing / 2
    if not (is_sudden and could_tell and (arrival.in_one_piece or was_held_back)):
        return None
    now = f"{arrival.words} words at once after {milliseconds(round(arrival.began * 1000))}"
    before = f"began after {milliseconds(usual.began_ms)} and streamed {usual.words_per_second:.3g} words a second"
    description = (
        f"The reply no longer streams: it came as {now}, where good runs {before}. "
        f"A proxy may be buffering it. If that is the new normal, run {ACCEPT}."
    )
    return Finding(Cause.SLOW, description, "a streamed reply", now)


def judge_pace(step: Chat, step_run: StepRun, exchanges: Sequence[Exchange]) -> None:
    """Degrades a step whose replies were all sound, if they were slow. It is the last thing that the step does."""
    script = step_run.ladder.script
    known = script.memory.streaming if script and script.memory else {}
    paces = [(key, Pace(arrival, known.get(key, Streaming()))) for key, arrival in _arrivals(step, step_run, exchanges)]
    rulings = [weigh([no_longer_streams], pace) for _, pace in paces]
    step_run.notes += [fired for ruling in rulings for fired in ruling.evidence]
    stopped = [ruling.finding for ruling in rulings if ruling.finding]
    findings = [*_over_budget(step, step_run), *stopped[:1]]
    if findings and (not step_run.degraded or step_run.degraded.cause == Cause.SLOW):
        step_run.degraded = replace(findings[0], description=" ".join(found.description for found in findings))
    teaches = not step_run.degraded and all(ruling.decision == Decision.PROVED for ruling in step_run.rulings)
    if streaming := _remembered(known, paces, teaches=teaches):
        memory = step_run.learned.get("memory") or ReplyMemory()
        step_run.learned["memory"] = memory.model_copy(update={"streaming": streaming})


def _arrivals(step: Chat, step_run: StepRun, exchanges: Sequence[Exchange]) -> Iterator[tuple[str, Arrival]]:
    """Yields each with its message's key, since a site may stream one answer and have another ready."""
    if step.api and not step.api.stream:
        return
    written = () if step.messages == "improvise" else step.messages
    numbers = {step_run.attempt.vault.scrub(message.say): str(number) for number, message in enumerate(written, 1)}
    for exchange in exchanges:
        if exchange.arrival and not exchange.cross_check:
            yield numbers.get(exchange.message, "sums" if exchange.total else "others"), exchange.arrival


def _remembered(known: dict[str, Streaming], paces: list[tuple[str, Pace]], *, teaches: bool) -> dict[str, Streaming]:
    streaming = dict(known)
    for key, pace in paces:
        if sample := pace.streamed:
            now = streaming.get(key, Streaming()).model_copy(update={"has_stopped": False})
            streaming[key] = now.adding(sample) if teaches else now
        elif pace.arrival.words >= _FEWEST_WORDS and key in streaming:
            streaming[key] = streaming[key].not_streamed()
    for key, pace in paces:
        if no_longer_streams.test(pace):
            streaming[key] = pace.known.model_copy(update={"has_stopped": True})
    return {key: now for key, now in streaming.items() if now != Streaming()}


def _over_budget(step: Chat, step_run: StepRun) -> Iterator[Finding]:
    budgets = (
        (step.first_text_within, [round_.first_text_ms or 0 for round_ in step_run.rounds], " to begin"),
        (step.slow_after, [round_.complete_ms or 0 for round_ in step_run.rounds], ""),
    )
    for limit, times, to_what in budgets:
        if not limit or not (over := [time for time in times if time > limit * 1000]):
            continue
        worst, allowed = seconds(max(over) / 1000), seconds(limit)
        if allowed in (worst, seconds(0)):
            worst, allowed = f"{max(over):,} ms", f"{limit * 1000:,.0f} ms"
        description = f"The reply took {worst}{to_what}, which is over the {allowed} allowed."
        if len(times) > 1:
            share = f"{len(over)} of {len(times)} {'was' if len(over) == 1 else 'were'}"
            description = f"The slowest reply took {worst}{to_what}, and {share} over the {allowed} allowed."
        yield Finding(Cause.SLOW, description, f"at most {allowed}", worst)
