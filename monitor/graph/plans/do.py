"""`do`: a model works the actions out once, and later runs replay them."""

from monitor.domain.page import TICK_ROLES, Control, Page
from monitor.domain.script import Action, Purpose
from monitor.domain.steps import Target
from monitor.domain.text import has_text, quoted
from monitor.domain.traffic import Interaction
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.calls import Obstacle, ToolCall
from monitor.graph.context import StepRun
from monitor.graph.permit import Scope
from monitor.graph.plans.base import Plan, as_dismissal, not_found
from monitor.pilots import labels, replay
from monitor.pilots.selector import Selector

_JOBS = {"click": Purpose.CLICK, "type_text": Purpose.FILL, "select_option": Purpose.SELECT}
_ON_THE_WAY = (Purpose.DISMISS, Purpose.OPEN)


class FollowInstruction(Plan):
    def __init__(self, step_run: StepRun, instruction: str) -> None:
        super().__init__(step_run)
        script, vault = self.ladder.script, self.attempt.vault
        self.scope = Scope(frozenset(vault.named_in(instruction)), vault.scrub(instruction), free_form=True)
        self._due = [action for action in script.actions if action.job not in _ON_THE_WAY] if script else []
        self.reported = self._improvising = False
        self._is_in_step = True  # the last action was the script's, whoever chose it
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

    def resumes(self, page: Page) -> bool:
        """The model has brought the missing control into view, or has done its job so that the next one is due."""
        if not self._improvising or self.reported:
            return bool(self._due) and not self.reported and super().resumes(page)
        last = self.interactions[-1]
        if self._due and self._is_showing(self._due[0], page):
            is_due = not any(request.writes for request in self.step_run.caused_by([last])) or self._is_in_step
        elif is_due := len(self._due) > 1 and self._has_stood_in(last, page):
            self._due = self._due[1:]
        if is_due:
            self._improvising = False
            self._describe()
        return is_due

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        control = page.control(call.ref)
        is_asked_for = control is not None and has_text(self.scope.words, control.name)
        if not is_asked_for and (dismissal := as_dismissal(call, self.step_run, obstacle)):
            return dismissal
        if not control:
            return call
        job = Purpose.TICK if call.tool == "click" and control.role in TICK_ROLES else _JOBS[call.tool]
        is_for_the_script = self._due and (not self._improvising or self._is_for(self._due[0], control, page))
        return call.serving(Selector(job, action=self._due[0] if is_for_the_script else Action(job=job)))

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        if call.job in _ON_THE_WAY or not call.pilot:
            return
        self.interactions.append(interaction)
        self._improvising |= call.pilot == "model"
        control = interaction.control
        self._is_in_step = not self._improvising or bool(
            control and self._due and self._is_for(self._due[0], control, interaction.before)
        )
        self._due = self._due[1:] if self._is_in_step else self._due
        if not call.ref:
            self.ladder.keep_bare(call.tool, call.text, call.pilot)
        if not self._improvising:
            self._describe()

    def stuck(self, page: Page) -> Finding:
        if self.interactions and (self._improvising or not self._due):
            return super().stuck(page)
        control = self._due[0].control if self._due else None
        if not control:
            return not_found(f"a way to {quoted(self.scope.words)}", page)
        return not_found(
            quoted(control.name), page, labels.most_alike(Selector(self._due[0].job, Target(text=control.name)), page)
        )

    def _is_for(self, action: Action, control: Control, page: Page) -> bool:
        return bool(action.control and replay.locate(action.control, [control], page))

    def _is_showing(self, action: Action, page: Page) -> bool:
        return bool(action.control and replay.locate(action.control, list(page.controls), page))

    def _has_stood_in(self, last: Interaction, page: Page) -> bool:
        """A click that shows other controls than the script's next may be only the start of a longer way."""
        missing, following = self._due[:2]
        if self._is_in_step or (last.job, last.text) != (missing.job, missing.text):
            return False
        if following.control and not self._is_showing(following, page):
            return False
        has_brought_it = following.control is not None and not self._is_showing(following, last.before)
        return last.job != Purpose.CLICK or has_brought_it or not page.controls_new_since(last.before)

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
