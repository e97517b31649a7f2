"""`do`: a model works the actions out once, and later runs replay them."""

from monitor.domain.page import TICK_ROLES, Page
from monitor.domain.script import Action, Purpose
from monitor.domain.steps import Target
from monitor.domain.text import has_text, quoted
from monitor.domain.traffic import Interaction
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.calls import Obstacle, ToolCall
from monitor.graph.context import StepRun
from monitor.graph.permit import Scope
from monitor.graph.plans.base import Plan, as_dismissal, not_found
from monitor.pilots.builtin import labels
from monitor.pilots.selector import Selector

_JOBS = {"click": Purpose.CLICK, "type_text": Purpose.FILL, "select_option": Purpose.SELECT}


class FollowInstruction(Plan):
    def __init__(self, step_run: StepRun, instruction: str) -> None:
        super().__init__(step_run)
        script, vault = self.ladder.script, self.attempt.vault
        self.scope = Scope(frozenset(vault.named_in(instruction)), vault.scrub(instruction), free_form=True)
        self._due = [action for action in script.actions if action.job != Purpose.DISMISS] if script else []
        self.reported = self._improvising = False
        self.wanted = tuple(action.control.name for action in self._due if action.control)
        self.needs_model = not self._due
        self._describe()
        if self.needs_model and not self.ladder.allows("model"):
            why = f"A `do` step is learned through a model, which `pilot: {self.attempt.pilot}` rules out."
            raise StepFailed(Finding(Cause.NO_MODEL, why))
        if self.needs_model:
            self.attempt.need_model("A `do` step that has not been learned yet")

    @property
    def finished(self) -> bool:
        return self.reported or (bool(self.interactions) and not self._due and not self._improvising)

    def awaiting(self, page: Page) -> bool:
        if self.interactions and not self.step_run.answered(self.interactions[0]):
            return True
        if self._improvising or self.needs_model:
            return self.reported
        return not self._due or (bool(self.interactions) and not self.step_run.clock.calm(page, about="between"))

    def next_call(self, page: Page) -> ToolCall | None:
        action = self._due[0]
        if not action.control:
            return ToolCall(action.tool, text=action.text, pilot="replay")
        found = self.ladder.find(Selector(action.job, action=action), page)
        return ToolCall.on(found, action.tool, action.text) if found else None

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        control = page.control(call.ref)
        is_asked_for = control is not None and has_text(self.scope.words, control.name)
        if not is_asked_for and (dismissal := as_dismissal(call, self.step_run, obstacle)):
            return dismissal
        if not control:
            return call
        job = Purpose.TICK if call.tool == "click" and control.role in TICK_ROLES else _JOBS[call.tool]
        return call.serving(Selector(job, action=self._due[0] if self._due else Action(job=job)))

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        if call.job == Purpose.DISMISS or not call.pilot:
            return
        self.interactions.append(interaction)
        self._improvising |= call.pilot == "model"
        self._due = [] if self._improvising else self._due[1:]
        if not call.ref:
            self.ladder.keep_bare(call.tool, call.text, call.pilot)
        if not self._improvising:
            self._describe()

    def stuck(self, page: Page) -> Finding:
        if self.interactions and not self._due:
            return super().stuck(page)
        control = self._due[0].control if self._due else None
        if not control:
            return not_found(f"a way to {quoted(self.scope.words)}", page)
        return not_found(
            quoted(control.name), page, labels.most_alike(Selector(self._due[0].job, Target(text=control.name)), page)
        )

    def _describe(self) -> None:
        gone = self._due[0].control if self._due else None
        done = "; ".join(
            f"{one.tool} {quoted(one.control.name if one.control else one.text)}" for one in self.interactions
        )
        self.sought = Selector(self._due[0].job, action=self._due[0]) if gone else None
        self.brief = f"{self.scope.words}\nWhen that is done, call report_completion."
        if done:
            self.brief += f" Already done: {done}."
        if gone:
            self.brief += f" This used to go on with the {gone.role} {quoted(gone.name)}, which is not there now."
