"""`do`: a model works the actions out once; later runs replay them, and must bring about the same effect."""

from collections.abc import Iterator

from monitor.checks import effect, forms, reaction, triage
from monitor.checks.meaning import CONSEQUENTIAL, DESTRUCTIVE, actions, concepts, meant, things
from monitor.domain.page import TICK_ROLES, Control, Page
from monitor.domain.script import Action, Job
from monitor.domain.steps import Do
from monitor.domain.text import has_text, quoted
from monitor.domain.traffic import Deed
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.context import Work
from monitor.graph.goals.base import Goal, is_enter, keys_of
from monitor.graph.moves import Move, Refused
from monitor.pilots.fingerprint import signature
from monitor.pilots.want import Found, Want

_JOBS = {"click": Job.CLICK, "type_text": Job.FILL, "select_option": Job.SELECT}


def goals(step: Do, work: Work) -> Iterator[Goal]:
    yield DoTask(step, work)


class DoTask(Goal):
    def __init__(self, step: Do, work: Work) -> None:
        super().__init__(work)
        script = self.ladder.script
        self._instruction = self.attempt.vault.scrub(step.instruction)
        self._due = [action for action in script.actions if action.job != Job.DISMISS] if script else []
        self._route = tuple(self._due)
        self._effect = script.effect if script else None
        self._deeds: list[Deed] = []
        self._reported = self._improvising = False
        self.secrets = frozenset(self.attempt.vault.named_in(step.instruction))
        self.wanted = tuple(action.control.name for action in self._due if action.control)
        self.needs_model = not self._due
        self._describe()
        if self.needs_model and not self.ladder.allows("model"):
            why = f"A `do` step is learned through a model, which `pilot: {self.attempt.pilot}` rules out."
            raise StepFailed(Finding(Cause.NO_MODEL, why))
        if self.needs_model:
            self.attempt.need_model("A `do` step that has not been learned yet")

    def passed(self, page: Page) -> bool:
        finished = self._reported or (bool(self._deeds) and not self._due and not self._improvising)
        if not finished or not self.calm(page, 0.3, holds=self.answered(self._deeds[0]) and not self._shortfall(page)):
            return False
        unchanged = self._effect and self.ladder.pilot == "replay"
        own = self.work.requests_since(self._deeds[0])
        self.work.effect = self._effect if unchanged else effect.observe(self._deeds[0].before, page, own)
        return True

    def awaiting(self, page: Page) -> bool:
        if self._deeds and not self.answered(self._deeds[0]):
            return True
        if self._improvising or self.needs_model:
            return self._reported
        return not self._due or (bool(self._deeds) and not self.calm(page, about="between"))

    def plan(self, page: Page) -> Move | None:
        action = self._due[0]
        if not action.control:
            return Move(action.tool, text=action.text, by="replay")
        found = self.ladder.find(Want(action.job, action=action), page)
        return Move(action.tool, found, action.text) if found else None

    def missing(self) -> Want | None:
        return Want(self._due[0].job, action=self._due[0]) if self._due and self._due[0].control else None

    def admit(self, tool: str, control: Control | None, text: str, page: Page) -> Move:
        asked_for = control is not None and has_text(self._instruction, control.name)
        if not asked_for and (aside := self.admit_aside(tool, control, text, page)):
            return aside
        if tool == "navigate":
            return self.admit_address(text, page, named_in=self._instruction)
        if tool == "press_key":
            return self._admit_key(text, page)
        assert control
        job = Job.TICK if tool == "click" and control.role in TICK_ROLES else _JOBS[tool]
        want = Want(job, action=self._due[0] if self._due else Action(job=job))
        self._refuse_harm(control, want)
        return Move(tool, Found(want, control, "model"), text)

    def accepts_report(self) -> bool:
        self._reported = bool(self._deeds)
        return self._reported

    def carried(self, move: Move) -> tuple[str, ...]:
        return tuple(self.attempt.unsent) if move.tool in ("click", "press_key") else ()

    def confirms(self, move: Move, question: str) -> bool:
        return move.job != Job.DISMISS and not (actions(question) & DESTRUCTIVE) - actions(self._instruction)

    def did(self, move: Move, deed: Deed) -> None:
        if move.job == Job.DISMISS or not move.pilot:
            return
        self._deeds.append(deed)
        self._improvising |= move.pilot == "model"
        self._due = [] if self._improvising else self._due[1:]
        if not move.control:
            self.ladder.keep_bare(move.tool, move.text, move.pilot)
        if not self._improvising:
            self._describe()

    def failure(self, page: Page) -> Finding:
        if waiting := self._deeds and self.unanswered(self._deeds[0]):
            return waiting
        if not self._deeds or self._due:
            control = self._due[0].control if self._due else None
            return self.not_found(quoted(control.name) if control else f"a way to {quoted(self._instruction)}", page)
        wanted, seen = self._shortfall(page) or "the page should settle", triage.glimpse(page)
        description = f"{quoted(self._instruction)} no longer has its effect: {wanted}. The site shows {seen}."
        dead = not reaction.reacted(self._deeds[-1], page, self.attempt.tab.requests)
        if not self._effect:
            description = f"Nothing happened on doing {quoted(self._instruction)}. The site shows {seen}."
        return Finding(Cause.CONTROL_DEAD if dead else Cause.EXPECTATION_FAILED, description, wanted, seen)

    def _shortfall(self, page: Page) -> str | None:
        first, last = self._deeds[0], self._deeds[-1]
        if last.tool == "click" and not reaction.reacted(last, page, self.attempt.tab.requests):
            return "the page should react to the last click"
        own = self.work.requests_since(first)
        return effect.missing(self._effect, first.before, page, own) if self._effect else None

    def _describe(self) -> None:
        done = "; ".join(
            f"{deed.tool} {quoted(deed.control.name if deed.control else deed.text)}" for deed in self._deeds
        )
        gone = self._due[0].control if self._due else None
        self.task = f"{self._instruction}\nWhen that is done, call report_completion."
        self.task += f" Already done: {done}." if done else ""
        self.task += (
            f" This used to go on with the {gone.role} {quoted(gone.name)}, which is not there now." if gone else ""
        )

    def _refuse_harm(self, control: Control, want: Want) -> None:
        if control.editable:
            return
        asked = concepts(self._instruction)
        # "Clear the search box" does not ask for "Delete account".
        sweeping = things(control.name) - asked or has_text(control.name, "all") > has_text(self._instruction, "all")
        if (meant(control) & CONSEQUENTIAL) - asked or (meant(control) & DESTRUCTIVE and sweeping):
            raise Refused(f"the task does not ask for {quoted(control.name)}")
        # A new route may lead through a menu that was always there, but not through a button that does something else.
        later = {signature(action.control) for action in self._route if action.control}
        acts = actions(control.name) - {"view"} or control.submits
        is_other = acts and signature(control) not in later and not self.ladder.substitutes(want, [control])
        if is_other or signature(control) in self.ladder.rejected_names(want.job):
            raise Refused(f"{quoted(control.name)} cannot stand in for the control that is missing")

    def _admit_key(self, key: str, page: Page) -> Move:
        focused = self.attempt.hands.focused(page)
        if is_enter("press_key", key) or keys_of(key) == (" ",):
            self.refuse_detour(page)
            if not focused or not focused.editable or (focused.form and forms.main_buttons(page, focused)):
                raise Refused("click the button instead")
        erases = key.lower() in ("delete", "del", "backspace") and not (focused and focused.editable)
        if (erases or len(keys_of(key)) > 1) and not has_text(self._instruction, key):
            raise Refused("the task does not ask for that shortcut")
        return Move("press_key", text=key, by="model")
