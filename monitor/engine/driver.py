"""The model's side of the loop: its tool calls, `report_completion` among them, and the reply to each."""

import json
from dataclasses import replace

from monitor.browser import capture
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.script import Fingerprint
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.plan import Obstacle, Plan, Refused, ToolCall
from monitor.pilots import model, repair, view
from monitor.pilots.eligible import eligible
from monitor.pilots.llm import model_failed
from monitor.pilots.model import ARGUMENTS, ModelPilot, ModelStuck

_SHORTLIST = 8
_LONGEST_WAIT = 15
_LOOK_UP_BYTES, _TASK_BYTES = 3000, 6000
_TEXT_ARGUMENT = {"type_text": "text", "select_option": "option", "press_key": "key", "navigate": "url"}
ACTIONS = {"click", *_TEXT_ARGUMENT}  # its other tools leave the page as it is


class Driver:
    """One conversation with the model about one plan, which may start again with a stronger model."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._step_run, self._attempt = plan, plan.step_run, plan.attempt
        self._model = self._attempt.need_model("`pilot: model`")
        self._healing = not (plan.model_first or plan.needs_model)
        self._interactions_before = len(self._attempt.interactions)
        self._unreported: str | None = None  # the call whose effect the model has yet to be shown
        self._offers_shortlist = False
        self._start(stronger=False)

    def choose(self, obstacle: Obstacle | None) -> tuple[ToolCall, ...]:
        page, started = self._step_run.page, awake.now()
        if self._unreported:
            interaction = self._attempt.interactions[-1]
            effect = model.effect(interaction, page, self._step_run.caused_by([interaction]))
            self._pilot.add_to_reply(self._unreported, f"{effect} {self._plan.question}".rstrip())
        shown = (self._shortlist(page) if self._offers_shortlist else None) or view.render(page)
        self._pilot.show(shown)
        self._attempt.evidence.trace("shown", page=self._attempt.vault.scrub(shown))
        self._offers_shortlist, self._unreported = False, None
        try:
            calls = self._pilot.choose().tool_calls
        except ModelStuck as stuck:
            self.give_up(stuck, obstacle)
            return ()
        finally:
            self._step_run.clock.deadline += awake.now() - started  # the site is not charged for the model's time
        return tuple(ToolCall(raw["name"], pilot="model", id=str(raw["id"]), arguments=raw["args"]) for raw in calls)

    def read(self, call: ToolCall) -> ToolCall:
        """Returns the call with its arguments as its `ref` and `text`. Raises Refused if they are wrong."""
        needed = ARGUMENTS.get(call.tool)
        if needed is None or not set(needed) <= set(call.arguments):
            raise Refused("there is no such tool" if needed is None else f"its arguments are {needed}")
        ref = str(call.arguments["ref"]).strip("[] ") if "ref" in needed else ""
        if "ref" in needed and not self._step_run.page.control(ref):
            raise Refused("no control on the page has that reference")
        return replace(call, ref=ref, text=str(call.arguments.get(_TEXT_ARGUMENT.get(call.tool, ""), "")))

    def answer(self, call: ToolCall, obstacle: Obstacle | None) -> str:
        """Runs a tool that does nothing to the page, and returns its result."""
        page, tab, arguments = self._step_run.page, self._attempt.tab, call.arguments
        match call.tool:
            case "find":
                text = excerpt(str(arguments["text"]), 100).rstrip("…")
                self._plan.wanted = (*self._plan.wanted, text)
                return _capped(view.matching(tab.look(self._plan.wanted), text, tab.snapshots.hidden_texts()))
            case "get_html":
                return _capped(capture.html(tab, page.control(call.ref)))
            case "wait":
                return self._wait(arguments["seconds"], page)
            case "report_completion":
                return self._report(str(arguments["health"]).upper(), str(arguments["health_description"]), obstacle)
        return "The page:"

    def reply(self, call: ToolCall, outcome: str) -> None:
        self._pilot.reply(call.id, outcome)
        asked = self._scrubbed(f"{call.tool} {call.arguments}")
        self._attempt.evidence.trace("model", call=asked, outcome=self._scrubbed(outcome))

    def reply_done(self, call: ToolCall) -> None:
        self.reply(call, model.action(self._attempt.interactions[-1]))
        self._unreported = call.id

    def reply_refused(self, call: ToolCall, refusal: Refused) -> None:
        """Says why a call was refused. Raises ModelStuck after too many refusals."""
        self._pilot.misstep(f"its actions were refused ({refusal})")
        self.reply(call, f"Refused: {refusal}.")

    def give_up(self, stuck: ModelStuck, obstacle: Obstacle | None) -> None:
        """Escalates or fails. A control that is known to be unusable is the site's fault, whatever the model says."""
        self._escalate_or_fail(StepFailed(obstacle.finding) if obstacle else model_failed(str(stuck)))

    def _start(self, *, stronger: bool) -> None:
        self._pilot = ModelPilot(self._model, _capped(str(self._plan.brief), _TASK_BYTES), stronger=stronger)
        self._offers_shortlist, self._unreported = self._healing, None

    def _escalate_or_fail(self, failure: StepFailed) -> None:
        if self._pilot.stronger or not self._model.can_escalate:
            raise failure
        self._attempt.evidence.trace("escalated", reason=failure.finding.description)
        self._start(stronger=True)

    def _shortlist(self, page: Page) -> str | None:
        if not (selector := self._plan.sought):
            return None
        ladder = self._step_run.ladder
        known = next(iter(self._step_run.known_controls(selector)), Fingerprint(role="button", name=selector.label))
        candidates = ladder.substitutes(selector, eligible(selector, page), page)
        ranked = sorted(candidates, key=lambda control: -repair.resemblance(known, control, page))[:_SHORTLIST]
        if not (lines := view.with_context(ranked, page)):
            return None
        return f"{view.headline(page)}\nThe likeliest controls (get_page shows the whole page):\n{lines}"

    def _wait(self, asked: object, page: Page) -> str:
        if not isinstance(asked, int | float):
            raise Refused("seconds must be a number")
        until = min(awake.now() + min(asked, _LONGEST_WAIT), self._attempt.deadline)
        while awake.now() < until:
            self._attempt.tab.wait(0.25)
            if self._attempt.tab.look().changes != page.changes:
                return "The page changed."
        return "Nothing changed."

    def _report(self, health: str, reason: str, obstacle: Obstacle | None) -> str:
        if health not in ("OK", "ERROR"):
            raise Refused("health is OK or ERROR")
        reason, step = self._scrubbed(reason), self._scrubbed(self._step_run.step.name)
        self._attempt.evidence.trace("reported", health=health, reason=reason)
        if health == "OK":
            return self._report_success(reason)
        if obstacle:
            raise _with_report(obstacle.finding, reason)
        reported = Finding(Cause.REPORTED, f"The model reports a fault: {quoted(reason, 240)}", step, reason)
        failure = _with_report(self._plan.failure(), reason) if self._healing else StepFailed(reported)
        if any(not interaction.incidental for interaction in self._attempt.interactions[self._interactions_before :]):
            raise failure
        self._escalate_or_fail(failure)  # it found no way to begin; a stronger model might
        return "Noted."

    def _report_success(self, reason: str) -> str:
        """Notes the model's report. That only says that there is something for the rules to decide on."""
        plan = self._plan
        if plan.takes_report_of_success():
            self._step_run.clock.restart()
            return "Noted."
        if plan.finished:  # it has done its part, and the site has not
            raise _with_report(plan.failure(), reason)
        self._pilot.misstep(f"it reported success without doing the task ({quoted(reason)})")
        return "The monitor cannot confirm that: the task has not been done. Do it, or report ERROR."

    def _scrubbed(self, text: str) -> str:
        return excerpt(self._attempt.vault.scrub(text), 300)


def _with_report(finding: Finding, reason: str) -> StepFailed:
    """Adds the model's words for the person who reads the failure. The cause stays the monitor's own."""
    remark = f" The model reports: {quoted(reason, 240)}" if reason else ""
    return StepFailed(replace(finding, description=finding.description + remark))


def _capped(text: str, limit: int = _LOOK_UP_BYTES) -> str:
    """Cuts the text by its size in a request, where a character outside ASCII may take six bytes or more."""
    while len(json.dumps(text)) > limit:
        text = text[: min(len(text) * 3 // 4, limit)] + "…"
    return text
