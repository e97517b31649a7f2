"""The plans that find one control by what the flow calls it, and use it."""

import json
from dataclasses import replace
from typing import NamedTuple

from monitor.domain import locators
from monitor.domain.page import Page, Target
from monitor.domain.placeholders import names_in
from monitor.domain.script import Purpose
from monitor.domain.text import has_text, quoted
from monitor.domain.traffic import Interaction
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import attribution, reaction, triage
from monitor.engine.choices import Choice, choices_of, the_one_there
from monitor.engine.plan import (
    Obstacle,
    Plan,
    Refused,
    Scope,
    ToolCall,
    as_dismissal,
    not_found,
)
from monitor.engine.step_run import StepRun
from monitor.engine.unnamed import UnnamedControls
from monitor.pilots import labels, naming
from monitor.pilots.eligible import eligible
from monitor.pilots.fingerprint import has_appeared
from monitor.pilots.rows import inside
from monitor.pilots.selector import Found

NOT_KEPT = "{} does not keep what is typed into it."


class _Use(NamedTuple):
    tool: str
    model_tool: str
    verb: str


_USES = {
    Purpose.CLICK: _Use("click", "click", "Click"),
    Purpose.FILL: _Use("type_text", "type_text", "Type {} into"),
    Purpose.SELECT: _Use("select_option", "select_option", "Choose {} in"),
    Purpose.TICK: _Use("tick", "click", "Click, to tick it (even if it is ticked),"),
    Purpose.UPLOAD: _Use("attach", "click", "Click, to attach {} with it,"),
}
UNTICK = _Use("untick", "click", "Click, to untick it (even if it is not ticked),")
_HOVER = _Use("hover", "click", "Click, to rest the pointer on it,")


class UseControl(Plan):
    """The plan that finds one control by what the flow calls it, and uses it."""

    def __init__(
        self, step_run: StepRun, job: Purpose, target: Target, text: str = "", use: _Use | None = None
    ) -> None:
        super().__init__(step_run)
        vault, self._use, self.text = self.attempt.vault, use or _USES[job], text
        self._refilled: set[str] = set()
        self._by_model = False  # it has clicked a control with another name
        typed = [text, *(typed.text for typed in self.attempt.unsent if job == Purpose.CLICK)]
        self.scope = Scope(frozenset(vault.named_in(" ".join(typed))))
        self._choices = choices_of(job, target, step_run)
        targets = [choice.selector.target for choice in self._choices if choice.selector.target]
        self.wanted = tuple(name for target in targets for name in (target.text, target.within) if name)
        self.model_first &= not any(locators.is_locator(target.text) for target in targets)
        self._unnamed = UnnamedControls(step_run, [choice.selector for choice in self._choices], self.wanted)
        self._aim_at(next((choice for choice in self._choices if choice.ladder.script), self._choices[0]))

    def _aim_at(self, choice: Choice) -> None:
        self._selector = self.sought = choice.selector
        self.step_run.key, self.step_run.ladder, self.ladder = choice.key, choice.ladder, choice.ladder
        vault, text, target = self.attempt.vault, self.text, choice.selector.target
        assert target
        within = target.within
        self.called = f"the {target.role} " if target.role else ""
        self.called += quoted(target.text) + (f" in {quoted(within)}" if within else "")
        self.called += f" (number {target.nth})" if target.nth else ""
        place = f" {quoted(within)} names its row, card or section." if within else ""
        self.brief = (
            f"{self._use.verb.format(json.dumps(vault.scrub(text), ensure_ascii=False))} "
            f"the control that a person would call {self.called}.{place} "
            "If it may be in a closed menu or tab, click that first. "
            "If it has been renamed, use the one control that clearly has the same job. If none has, report ERROR: "
            "never use a different control or another record. The task ends by itself once you have used it."
        )

    @property
    def finished(self) -> bool:
        return bool(self.interactions) and not self.question

    def awaiting(self, page: Page) -> bool:
        """Whether it is done. A box that has wiped itself is to be filled again."""
        used = self.interactions[-1].control if self.interactions else None
        box = used and self._selector.job == Purpose.FILL and reaction.redrawn(used, page)
        return self.finished and not (box and not reaction.holds(box, self.attempt.vault.reveal(self.text)))

    def next_call(self, page: Page) -> ToolCall | None:
        if self.question or self._unnamed.must_wait(self._selector, page):
            return None
        if not (found := self.ladder.find(self._selector, page) or self._in_its_rows_menu(page)):
            return None
        is_partial = found.pilot == "builtin" and labels.fit(found.control, self._selector.label) < labels.EXACT
        return self._refill(page) or ToolCall.on(found, self._use.tool, self.text, guess=is_partial)

    def saw(self, page: Page) -> None:
        if bad := sorted(page.bad_locators):
            description = f"The browser cannot read the selector {quoted(bad[0])}. Correct it in the flow."
            raise StepFailed(Finding(Cause.BAD_STEP, description))
        if not self.interactions:
            page = self._unnamed.with_tooltips(page)
        may_choose = len(self._choices) > 1 and not self.step_run.uses_of_controls
        if may_choose and (choice := the_one_there(self._choices, page)):
            self._aim_at(choice)
        self._notice_a_menu(page)

    def _notice_a_menu(self, page: Page) -> None:
        """Where the model's click has only brought the named control into view, it opened a menu.

        Where it has only brought others into view, it may have, and the model is asked.
        """
        if not self._by_model:
            return
        last, label = self.attempt.interactions[-1], self._selector.label
        if last is not self.interactions[-1] or not last.control or last.control.href:
            return
        hold = self.attempt.tab.gate.hold
        if attribution.delivered(self.step_run.caused_by([last])) or (hold and (hold.has_sent or hold.held)):
            return
        named = [control for control in eligible(self._selector, page) if labels.fit(control, label) >= labels.EXACT]
        if any(has_appeared(control, last.before, page) for control in named):
            self._take_as_opening()
            self.attempt.tab.gate.open()
        elif page.controls_new_since(last.before):
            self.question = (
                f"That brought more controls into view, so the task goes on. If {quoted(last.control.name)} is itself "
                f"{self.called} under a new name, report OK. If it is only a menu, use the right control in it, "
                "or report ERROR if there is none."
            )

    def takes_report_of_success(self) -> bool:
        """Takes the model's word that what it clicked was the control itself, and no menu."""
        if not self.question:
            return False
        self.question, self._by_model = "", False
        return True

    def drop_question(self) -> None:
        self._take_as_opening()

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        control = page.control(call.ref)
        is_named = control is not None and labels.fit(control, self._selector.label) > 0
        if not is_named and (dismissal := as_dismissal(call, self.step_run, obstacle)):
            return dismissal
        if call.tool != self._use.model_tool or not control:
            raise Refused(f"this task needs {self._use.model_tool} and nothing else")
        if not is_named and locators.is_locator(self._selector.label) and not self.ladder.known(self._selector):
            raise Refused("the selector does not match that control")
        return replace(call, tool=self._use.tool, text=self.text).serving(self._selector)

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        if call.target:
            self.interactions.append(interaction)
            is_named = interaction.control and labels.fit(interaction.control, self._selector.label)
            self._by_model = call.pilot == "model" and call.tool == "click" and not is_named
        elif call.job == Purpose.FILL:
            self._refilled.add(call.ref)

    def stuck(self, page: Page) -> Finding:
        if self.finished and self._selector.job == Purpose.FILL and len(self.interactions) > 1:
            return Finding(Cause.CONTROL_DEAD, NOT_KEPT.format(self.called), seen=triage.glimpse(page))
        if self.finished:
            return super().stuck(page)
        others = [quoted(choice.selector.label) for choice in self._choices if choice.selector is not self._selector]
        nearest = labels.most_alike(self._selector, page)
        unnamed = naming.unnamed(self._selector, page, self.attempt.tab.snapshots.css_for)
        why = naming.why_not_found(self._selector, self.ladder, page)
        return not_found(" or ".join([self.called, *others]), page, nearest, unnamed, why)

    def _take_as_opening(self) -> None:
        last = self.interactions.pop()
        assert last.control
        self.attempt.interactions[-1] = replace(last, job=Purpose.OPEN)
        self.ladder.keep_as_opening(last.control, last.before)
        self.question, self._by_model = "", False

    def _in_its_rows_menu(self, page: Page) -> Found | None:
        """Looks among the items that came when a row's menu was opened, which may be drawn outside the row."""
        target, actions = self._selector.target, self.step_run.interactions
        opening = next((action for action in reversed(actions) if action.job != Purpose.DISMISS), None)
        if not target or not target.within or not opening or opening.job != Purpose.OPEN or not opening.control:
            return None
        if not inside(target.within, [opening.control], opening.before):
            return None
        items = [control for control in page.controls if control.role.startswith("menuitem")]
        opened = {item.ref for item in items if not opening.before.control(item.ref)}
        others = {control.ref for control in page.controls} - opened
        anywhere = replace(self._selector, target=replace(target, within=None), exclude=frozenset(others))
        return self.ladder.find(anywhere, page)

    def _refill(self, page: Page) -> ToolCall | None:
        """Types again what a form's late script has wiped, unless the box has passed that text on."""
        for typed in self.attempt.unsent if self._selector.job == Purpose.CLICK else ():
            box, shown = reaction.redrawn(typed.box, page), self.attempt.vault.scrub(typed.text)
            if not box or not shown:
                continue
            can_be_refilled = not box.value and not box.disabled and box.ref not in self._refilled
            if not can_be_refilled:
                continue
            was_sent = any(attribution.holds_text(request, shown) for request in self.attempt.tab.requests)
            if not was_sent and not has_text(page.text, shown):
                return ToolCall("type_text", box.ref, typed.text, job=Purpose.FILL)
        return None


class PointAt(UseControl):
    """The plan of `hover`. A tooltip or a row's buttons may also hang on plain text, which no script keeps."""

    def __init__(self, step_run: StepRun, target: Target) -> None:
        super().__init__(step_run, Purpose.CLICK, target, use=_HOVER)

    def next_call(self, page: Page) -> ToolCall | None:
        selector, label = self._selector, self._selector.label
        text = labels.text_for(selector, page)
        text_outranks = text and not self.ladder.known(selector) and labels.best_fit(selector, page) <= labels.TOOLTIP
        may_be_a_control = not text_outranks and not self._unnamed.must_wait(selector, page)
        if may_be_a_control and (found := self.ladder.find(selector, page)):
            return ToolCall.on(found, "hover", guess=labels.fit(found.control, label) < labels.EXACT)
        aim = "" if names_in(label) or locators.is_locator(label) else label  # it only sharpens the aim
        return ToolCall("hover", text=aim, target=selector.target, guess=True) if text else None
