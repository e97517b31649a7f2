"""The model at the controls: when it takes over, and what each of its tool calls comes to."""

import json
import time
from typing import Any

from langchain_core.messages import AIMessage, ToolCall

from monitor.browser import capture
from monitor.browser.errors import NotDelivered
from monitor.checks import triage
from monitor.domain.page import Control, Page
from monitor.domain.script import Fingerprint, Job
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.actions import perform
from monitor.graph.goals.base import Goal
from monitor.graph.moves import Refused, text_of
from monitor.llm.client import model_failed
from monitor.pilots import repair, view
from monitor.pilots.eligible import eligible
from monitor.pilots.model import ModelPilot, ModelStuck
from monitor.pilots.prompting import ARGUMENTS

_SHORTLIST = 8
_LONGEST_WAIT = 15
_LOOK_UP_BYTES, _TASK_BYTES = 3000, 6000


class Driver:
    def __init__(self, goal: Goal) -> None:
        self._goal, self._attempt = goal, goal.attempt
        self._model = self._attempt.need_model("`pilot: model`")
        self._healing = not (self._attempt.model_drives or goal.needs_model)
        self._deeds_before = len(self._attempt.deeds)
        self._offers_shortlist = False
        self._start(stronger=False)

    def choose(self, page: Page) -> AIMessage | None:
        self._pilot.show((self._shortlist(page) if self._offers_shortlist else None) or view.render(page))
        self._offers_shortlist, started = False, time.monotonic()
        try:
            return self._pilot.choose()
        except ModelStuck as stuck:
            self._escalate_or_fail(self._blame(str(stuck)))
            return None
        finally:
            self._goal.deadline += time.monotonic() - started  # the site is not charged for the model's time

    def act(self, turn: AIMessage, page: Page) -> None:
        """Its calls run one at a time, and stop where the page has to be looked at again."""
        pilot, going = self._pilot, True
        try:
            for call in turn.tool_calls:
                outcome = self._answer(call, page) if going else "Not done. Look at the page again first."
                pilot.reply(str(call["id"]), outcome)
                self._attempt.evidence.trace(
                    "model", call=self._brief(f"{call['name']} {call['args']}"), outcome=self._brief(outcome)
                )
                if (
                    going := going
                    and call["name"] == "type_text"
                    and outcome == "Done."
                    and call is not turn.tool_calls[-1]
                ):
                    page = self._attempt.tab.look(self._goal.wanted)
        except ModelStuck as stuck:
            self._escalate_or_fail(self._blame(str(stuck)))

    def _start(self, *, stronger: bool) -> None:
        self._pilot = ModelPilot(self._model, _capped(str(self._goal.task), _TASK_BYTES), stronger=stronger)
        self._offers_shortlist = self._healing

    def _escalate_or_fail(self, failure: StepFailed) -> None:
        if self._pilot.stronger or not self._model.can_escalate:
            raise failure
        self._attempt.evidence.trace("escalated", reason=failure.finding.description)
        self._start(stronger=True)

    def _blame(self, why: str) -> StepFailed:
        """A control that we know to be unusable is the site's fault, however the model took it."""
        if self._goal.obstacle:
            return StepFailed(triage.unusable(*self._goal.obstacle))
        return model_failed(why)

    def _shortlist(self, page: Page) -> str | None:
        if not (want := self._goal.missing()):
            return None
        ladder = self._goal.ladder
        known = next(
            (one.control for one in ladder.known(want) if one.control), Fingerprint(role="button", name=want.label)
        )
        candidates = ladder.substitutes(want, eligible(want, page))
        ranked = sorted(candidates, key=lambda control: -repair.resemblance(known, control, page))[:_SHORTLIST]
        lines = view.with_context(ranked, page) or "(none)"
        return f"{view.headline(page)}\nThe likeliest controls (get_page shows the whole page):\n{lines}"

    def _answer(self, call: ToolCall, page: Page) -> str:
        name, arguments = call["name"], call["args"]
        try:
            if name not in ARGUMENTS or not set(ARGUMENTS[name]) <= set(arguments):
                raise Refused(f"its arguments are {ARGUMENTS[name]}" if name in ARGUMENTS else "there is no such tool")
            control = self._control(arguments, page) if "ref" in ARGUMENTS[name] else None
            return self._run(name, control, arguments, page)
        except Refused as refusal:
            if refusal.cause in (Cause.UNTRUSTED_ORIGIN, Cause.AMBIGUOUS_TARGET) and name != "navigate":
                raise refusal.failure() from None
            self._pilot.misstep(f"its actions were refused ({refusal})")
            return f"Refused: {refusal}."

    def _control(self, arguments: dict[str, Any], page: Page) -> Control:
        if not (control := page.control(str(arguments["ref"]).strip("[] "))):
            raise Refused("no control on the page has that reference")
        return control

    def _run(self, name: str, control: Control | None, arguments: dict[str, Any], page: Page) -> str:
        match name:
            case "get_page":
                return "The page:"
            case "find":
                text = excerpt(str(arguments["text"]), 100).rstrip("…")
                self._goal.wanted = (*self._goal.wanted, text)
                return _capped(view.matching(self._attempt.tab.look(self._goal.wanted), text))
            case "get_html":
                return _capped(capture.html(self._attempt.tab, control))
            case "wait":
                return self._wait(arguments["seconds"], page)
            case "report_completion":
                return self._report(str(arguments["health"]).upper(), str(arguments["health_description"]), page)
        move = self._goal.admit(name, control, text_of(name, arguments), page)
        try:
            perform(move, self._goal, page)
        except NotDelivered as held:
            if control and held.reason != "gone":
                self._goal.obstacle = (control, held.reason)
            return f"Not done: the control is {held.reason}."
        self._goal.ladder.note_pilot("model" if move.job != Job.DISMISS else None)
        return "Done."

    def _wait(self, asked: object, page: Page) -> str:
        if not isinstance(asked, int | float):
            raise Refused("seconds must be a number")
        until = min(time.monotonic() + min(asked, _LONGEST_WAIT), self._attempt.deadline)
        while time.monotonic() < until:
            self._attempt.tab.wait(0.25)
            if self._attempt.tab.look().changes != page.changes:
                return "The page changed."
        return "Nothing changed."

    def _report(self, health: str, said: str, page: Page) -> str:
        if health == "OK":
            if self._goal.accepts_report():
                self._goal.restart_clock()
                return "Noted."
            if self._goal.submitted:  # it has done its part, and the site has not
                raise StepFailed(self._goal.failure(page))
            self._pilot.misstep("it reported success without doing the task")
            return "The monitor cannot confirm that: the task has not been done. Do it, or report ERROR."
        if health != "ERROR":
            raise Refused("health is OK or ERROR")
        said = self._brief(said)
        finding = Finding(
            Cause.REPORTED,
            f"The model reports a fault: {quoted(said, 240)}",
            self._brief(str(self._goal.work.step.name)),
            said,
        )
        if self._goal.obstacle:
            raise StepFailed(triage.unusable(*self._goal.obstacle))
        failure = StepFailed(self._goal.failure(page) if self._healing else finding)
        if any(not deed.incidental for deed in self._attempt.deeds[self._deeds_before :]):
            raise failure
        self._escalate_or_fail(failure)  # it found no way to begin; a stronger model might
        return "Noted."

    def _brief(self, text: str) -> str:
        return excerpt(self._attempt.vault.scrub(text), 300)


def _capped(text: str, limit: int = _LOOK_UP_BYTES) -> str:
    """By its size in a request, where a character outside ASCII may take six bytes or more."""
    while len(json.dumps(text)) > limit:
        text = text[: min(len(text) * 3 // 4, limit)] + "…"
    return text
