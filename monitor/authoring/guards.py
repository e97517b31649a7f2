"""What a draft may not do, whoever wrote it: drop a check, bring one about by itself, or do unasked harm."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import NamedTuple

from monitor.config.flow import Flow
from monitor.domain.locators import is_locator
from monitor.domain.placeholders import names_in
from monitor.domain.text import has_text, quoted, tidy
from monitor.engine.step import Expectation, Step, texts_of, verb_of
from monitor.pilots.meaning import CONSEQUENTIAL, DESTRUCTIVE, concepts, things
from monitor.steps.capture import Capture
from monitor.steps.chat import Chat
from monitor.steps.controls import Click, Fill, Select, Tick, Untick
from monitor.steps.do import Do
from monitor.steps.download import Download
from monitor.steps.expect import Expect, Judge
from monitor.steps.login import Login
from monitor.steps.navigation import Goto


class Assertion(NamedTuple):
    kind: str
    text: str = ""
    final: bool = False  # nothing is done after it

    def __str__(self) -> str:
        return f"{self.kind} {quoted(self.text)}" if self.text else self.kind


def is_check(step: Step) -> bool:
    return isinstance(step, Expect | Judge)


def proves_itself(step: Step) -> bool:
    return isinstance(step, Login | Chat | Download) or _is_by_hand_only(step)


def _is_by_hand_only(step: Step) -> bool:
    return not step.needs_browser or isinstance(step, Capture)


def weakened(planned: Flow, draft: Flow) -> list[Assertion]:
    """Returns the plan's checks that the draft has dropped, changed, reordered or moved ahead of its last action."""
    kept, lost = list(_assertions(draft.steps)), []
    earliest = 0
    for group in sorted({position for position, _ in _assertions(planned.steps)}):
        earliest = max(earliest, min(group, 1))  # what follows an action in the plan must follow one here
        found = {
            wanted: next((at for at, other in kept if at >= earliest and _covers(other, wanted)), None)
            for position, wanted in _assertions(planned.steps)
            if position == group
        }
        lost += [wanted for wanted, at in found.items() if at is None]
        earliest = 1 + min((at for at in found.values() if at is not None), default=earliest - 1)
    return lost


def asserts_nothing(steps: Sequence[Step]) -> bool:
    return not any(is_check(step) or proves_itself(step) for step in steps)


def has_unasked_effects(step: str, asked: str) -> bool:
    """Whether a step has consequences that were not asked for: "delete the note" does not allow "Delete account"."""
    does, allowed = concepts(step), concepts(asked)
    return bool((does & CONSEQUENTIAL) - allowed or (does & DESTRUCTIVE and things(step) - allowed))


def violations(planned: Flow, draft: Flow, asked: str, secrets: set[str]) -> Iterator[str]:
    """Yields what the draft does that the scenario, whose words are `asked`, does not allow."""
    expected = [assertion.text for _, assertion in _assertions(planned.steps) if assertion.kind.endswith("text")]
    actions = [step for step in (*planned.steps, *planned.cleanup) if not is_check(step)]
    given = "\n".join(text for step in actions for text in texts_of(step))
    for step in (*draft.steps, *draft.cleanup):
        if step.optional and step not in (*planned.steps, *planned.cleanup):
            yield f"`{step.name}` is optional, and only the scenario's own steps may be"
        if is_check(step) or step in actions:
            continue
        said = "\n".join(texts_of(step))
        if _is_by_hand_only(step):
            verb = "chat: {api: ...}" if isinstance(step, Chat) else verb_of(step)
            yield f"`{step.name}` is a `{verb}` step, which is written by hand and never generated; use the page"
        if isinstance(step, Click | Tick | Untick | Select | Download | Do) and has_unasked_effects(said, asked):
            yield f"`{step.name}` has consequences that the scenario does not ask for"
        selectors = {text for text in texts_of(step) if is_locator(text)} - {*given.split("\n"), *asked.split()}
        if any(f'"{selector}"' not in asked for selector in selectors):  # its words would not show what it does
            yield f"`{step.name}` has a selector that the scenario does not give; name the control"
        if isinstance(step, Goto) and step.path not in given.split():
            yield f"`{step.name}` opens an address that the scenario does not give; use the site's links"
        if any(path not in given for path in step.files):
            yield f"`{step.name}` sends a file that the scenario does not name"
        if (names_in(said) & secrets) - names_in(asked):
            yield f"`{step.name}` uses a secret that the scenario does not name"
        typed = "\n".join(text for _, text in step.fields) if isinstance(step, Fill) else said
        if isinstance(step, Fill | Chat | Do) and (echo := _echoed(expected, typed, given)):
            yield f"`{step.name}` types {quoted(echo)}, which the site is expected to show by itself"
    yield from _omissions(planned, draft)


def _omissions(planned: Flow, draft: Flow) -> Iterator[str]:
    wanted, done = ({type(step) for step in flow.steps if not is_check(step)} for flow in (planned, draft))
    if Login not in done - wanted:  # `login` may stand for a sign-in that the plan spells out
        if wanted - {Login} and not done - {Login}:
            yield "it does none of the scenario's steps"
        elif Fill in wanted and not done & {Fill, Do}:
            yield "it fills in nothing, and the scenario does"
    if planned.cleanup and not draft.cleanup:
        yield "it leaves out the scenario's cleanup"


def _echoed(expected: list[str], typed: str, given: str) -> str | None:
    return next((text for text in expected if has_text(typed, text) and not has_text(given, text)), None)


def _covers(kept: Assertion, wanted: Assertion) -> bool:
    return (kept.kind, tidy(kept.text)) == (wanted.kind, tidy(wanted.text)) and kept.final >= wanted.final


def _assertions(steps: Sequence[Step]) -> Iterator[tuple[int, Assertion]]:
    """Yields each assertion with the number of actions up to it."""
    total = sum(not is_check(step) for step in steps)
    position = 0
    for step in steps:
        if not is_check(step):
            position += 1
        for kind, text in _claims(step):
            yield position, Assertion(kind, text, is_check(step) and position == total)


def _claims(step: Step) -> Iterator[tuple[str, str]]:
    if step.time_budget:
        yield "slow_after", f"{step.time_budget:g}s"
    match step:
        case _ if _is_by_hand_only(step):
            yield verb_of(step), repr(step)
        case Expect(expectation=expectation):
            yield from _parts(expectation, "expect")
        case Judge(claim=claim):
            yield "judge", claim
        case Chat(messages=messages):
            yield "chat", "" if messages else "with a sum"
            options = [option.name for option in fields(step)[len(fields(Step)) :] if option.name != "messages"]
            given = {name: value for name in options if (value := getattr(step, name)) != getattr(Chat, name)}
            yield from ((f"chat {name}", str(value)) for name, value in given.items())
            for message in messages if isinstance(messages, tuple) else ():
                yield "chat message", message.say
                yield from _parts(message.expect or Expectation(), "reply")
                if message.judge:
                    yield "reply judge", message.judge
        case Login() | Download():
            yield type(step).__name__.lower(), ""


def _parts(expectation: Expectation, kind: str) -> Iterator[tuple[str, str]]:
    for key, value in vars(expectation).items():
        for text in value if isinstance(value, tuple) else filter(None, [value]):
            yield f"{kind} {key}", str(text)
