"""`do`: a model works the actions out once, and later runs replay them and must leave the same traces."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from monitor.domain.page import TICK_ROLES, Control, Page, Target
from monitor.domain.script import Action, Effect, Purpose
from monitor.domain.text import has_text, quoted, without_ids
from monitor.domain.traffic import Interaction, Request
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import reaction, triage
from monitor.engine.attribution import routes_written
from monitor.engine.navigation import SETTLED, note_signing_out
from monitor.engine.plan import EXPECT_NEXT, ON_THE_WAY, Obstacle, Plan, Scope, Task, ToolCall, as_dismissal, not_found
from monitor.engine.rules import Observation, Pending, veto
from monitor.engine.step import Step
from monitor.engine.step_run import StepRun
from monitor.pilots import labels, notices
from monitor.pilots.fingerprint import find_again
from monitor.pilots.selector import Selector

_JOBS = {"click": Purpose.CLICK, "type_text": Purpose.FILL, "select_option": Purpose.SELECT}
_KEPT = 6
_LONGEST_MARK = 100  # characters


@dataclass(frozen=True, kw_only=True)
class Do(Step):
    """An action in plain language, which a model works out once. A later step such as `expect` must check it."""

    instruction: str

    is_free_form = True

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        plan = FollowInstruction(step_run, self.instruction)

        def learn(seen: Observation) -> None:
            known = seen.script.effect if seen.script and step_run.ladder.pilot == "replay" else None
            before, own = plan.interactions[0].before, step_run.caused_by(plan.interactions)
            step_run.learned["effect"] = known or _effect_of(before, seen.page, own)
            note_signing_out(step_run)

        yield Task(
            plan=plan,
            rules=(effect_missing,),
            describe=lambda seen: replace(seen, subject=quoted(plan.scope.words)),
            quiet=lambda _: SETTLED,
            to_prove=EXPECT_NEXT,
            passed=learn,
        )


class FollowInstruction(Plan):
    """The plan that replays the learned actions, and lets the model take over where one is missing."""

    def __init__(self, step_run: StepRun, instruction: str) -> None:
        super().__init__(step_run)
        vault = self.attempt.vault
        self.scope = Scope(frozenset(vault.named_in(instruction)), vault.scrub(instruction), free_form=True)
        self._due = [action for action in self.ladder.route if action.job not in ON_THE_WAY]
        self.reported = self._improvising = False
        self._is_in_step = True  # the last action was the script's, whoever chose it
        self.wanted = tuple(action.control.name for action in self._due if action.control)
        self.needs_model = not self._due
        self._update_brief()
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
        """Whether the model has brought the missing control into view, or done its job so that the next is due."""
        if not self._improvising or self.reported:
            return bool(self._due) and not self.reported and super().resumes(page)
        last = self.interactions[-1]
        if self._due and self._is_showing(self._due[0], page):
            is_due = not any(request.writes for request in self.step_run.caused_by([last])) or self._is_in_step
        elif is_due := len(self._due) > 1 and self._has_stood_in(last, page):
            self._due = self._due[1:]
        if is_due:
            self._improvising = False
            self._update_brief()
        return is_due

    def takes_report_of_success(self) -> bool:
        self.reported |= bool(self.interactions)
        return self.reported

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
        if call.job in ON_THE_WAY or not call.pilot:
            return
        self.interactions.append(interaction)
        self._improvising |= call.pilot == "model"
        control = interaction.control
        was_due = control and self._due and self._is_for(self._due[0], control, interaction.before)
        self._is_in_step = not self._improvising or bool(was_due)
        self._due = self._due[1:] if self._is_in_step else self._due
        if not call.ref:
            self.ladder.keep_bare(call.tool, call.text, call.pilot)
        if not self._improvising:
            self._update_brief()

    def stuck(self, page: Page) -> Finding:
        if self.interactions and (self._improvising or not self._due):
            return super().stuck(page)
        control = self._due[0].control if self._due else None
        if not control:
            return not_found(f"a way to {quoted(self.scope.words)}", page)
        selector = Selector(self._due[0].job, Target(text=control.name))
        return not_found(quoted(control.name), page, labels.most_alike(selector, page))

    def _is_for(self, action: Action, control: Control, page: Page) -> bool:
        return bool(action.control and find_again(action.control, [control], page))

    def _is_showing(self, action: Action, page: Page) -> bool:
        return bool(action.control and find_again(action.control, list(page.controls), page))

    def _has_stood_in(self, last: Interaction, page: Page) -> bool:
        """Whether the last action did the missing one's job. A click that shows other controls may be only a start."""
        missing, following = self._due[:2]
        if self._is_in_step or (last.job, last.text) != (missing.job, missing.text):
            return False
        if following.control and not self._is_showing(following, page):
            return False
        has_brought_it = following.control is not None and not self._is_showing(following, last.before)
        return last.job != Purpose.CLICK or has_brought_it or not page.controls_new_since(last.before)

    def _update_brief(self) -> None:
        gone = self._due[0].control if self._due else None
        done = [f"{past.tool} {quoted(past.control.name if past.control else past.text)}" for past in self.interactions]
        self.sought = Selector(self._due[0].job, action=self._due[0]) if gone else None
        self.brief = f"{self.scope.words}\nWhen that is done, call report_completion."
        if done:
            self.brief += f" Already done: {'; '.join(done)}."
        if gone:
            self.brief += f" This used to go on with the {gone.role} {quoted(gone.name)}, which is not there now."


@veto
def effect_missing(seen: Observation) -> Pending | None:
    """The last click did nothing, or the actions no longer have the effect that they had when the step was learned."""
    last, learned = seen.interactions[-1], seen.script and seen.script.effect
    is_dead = not reaction.reacted(last, seen.page, seen.traffic)
    if last.tool == "click" and is_dead:
        wanted: str | None = "the page should react to the last click"
    else:
        wanted = _missing_trace(learned, seen.interactions[0].before, seen.page, seen.requests) if learned else None
    if not wanted:
        return None
    lost = f"{seen.subject} no longer has its effect: {wanted}"
    what = lost if learned else f"Nothing happened on doing {seen.subject}"
    cause, shown = Cause.CONTROL_DEAD if is_dead else Cause.EXPECTATION_FAILED, triage.glimpse(seen.page)
    return Pending(Finding(cause, f"{what}. The site shows {shown}.", wanted, shown))


def _effect_of(before: Page, after: Page, own: Sequence[Request]) -> Effect:
    shown, gone = _marks(after, before), _marks(before, after)
    return Effect(
        path=_path(after.url) if _path(after.url) != _path(before.url) else "",
        shown=tuple(shown[:_KEPT]),
        gone=tuple(gone[:_KEPT]),
        requests=tuple(routes_written(own)),
    )


def _missing_trace(effect: Effect, before: Page, after: Page, own: Sequence[Request]) -> str | None:
    """Says what has not happened. A redesign may change any one trace, so another that holds is enough."""
    shown, gone = _marks(after, before), _marks(before, after)
    writes = routes_written(own)
    if effect.requests and not writes:
        return f"it should send {effect.requests[0]}"
    new = after.blocks_new_since(before)
    notice = [block.text for block in new if block.alarming or block.heading or block.announced]
    if any(notices.is_failure(text) and without_ids(text) not in effect.shown for text in notice):
        return "it should not end in an error"
    if (effect.path and _path(after.url) == effect.path) or _mostly_shown(effect, shown):
        return None
    complaint = any(block.alarming or notices.is_failure(block.text) for block in new)
    moved_on = not effect.path or _path(after.url) != _path(before.url)
    sent_the_same = set(effect.requests) & set(writes)
    shows_a_change = shown or not effect.shown
    if sent_the_same and shows_a_change and moved_on and not complaint:
        return None
    if effect.path or effect.shown:
        return f"it should lead to {effect.path}" if effect.path else f"it should show {quoted(effect.shown[0])}"
    if effect.gone and not set(effect.gone) & set(gone):
        return f"it should remove {quoted(effect.gone[0])}"
    return f"it should send {effect.requests[0]}" if effect.requests and complaint else None


def _mostly_shown(effect: Effect, shown: list[str]) -> bool:
    """Whether half of its texts are shown or, where they were reworded on the same page, all of its controls."""
    ids = {mark for mark in effect.shown if mark.startswith("#")}
    texts = set(effect.shown) - ids
    has_texts = texts and 2 * len(texts & set(shown)) >= len(texts)
    return bool(has_texts or (ids and not effect.path and ids <= set(shown)))


def _marks(page: Page, other: Page) -> list[str]:
    """Lists what the page has that the other lacks, headings first, without the numbers that change each run."""
    blocks = sorted(page.blocks_new_since(other), key=lambda block: not (block.heading or block.announced))
    texts = [without_ids(block.text) for block in blocks if len(block.text) <= _LONGEST_MARK]
    unchanged = {without_ids(block.text) for block in other.blocks}
    ids = {control.id for control in other.controls}
    controls = [f"#{control.id}" for control in page.controls if control.id not in ids and control.id]
    texts = [text for text in texts if text not in unchanged and re.search(r"[^\W\d]{2}", text)]
    return list(dict.fromkeys([*texts[: _KEPT - 2], *controls[:2], *texts, *controls]))


def _path(url: str) -> str:
    parts = urlsplit(url)
    return without_ids(parts.path + (f"#{parts.fragment}" if parts.fragment else ""))
