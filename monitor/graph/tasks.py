"""The tasks that each plain step comes down to: a plan, and its rules."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

from monitor.browser.window import MAX_DOWNLOAD
from monitor.checks import effect, login
from monitor.domain import steps
from monitor.domain.page import Page
from monitor.domain.script import Purpose
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.calls import ToolCall
from monitor.graph.clock import A_MOMENT
from monitor.graph.context import StepRun
from monitor.graph.page_check import check_page
from monitor.graph.plans.base import OneCall, Plan
from monitor.graph.plans.controls import UseControl
from monitor.graph.plans.do import FollowInstruction
from monitor.graph.subgraphs.task import Task
from monitor.graph.subgraphs.task import run_task as run_task
from monitor.pilots.model import judge_claim
from monitor.pilots.notices import is_progress
from monitor.rules import actions, captures, expectations
from monitor.rules.captures import Capturing
from monitor.rules.observation import File, Observation
from monitor.rules.ruling import Rule

EXPECT_NEXT = "Follow it with an `expect` for something that only its success shows."
CLICK_RULES: tuple[Rule[Observation], ...] = (
    actions.no_reaction,
    actions.click_signed_out,
    actions.new_error_on_page,
)
# The seconds for which a page must be quiet before a pass.
_SETTLED = 0.3
_BEFORE_JUDGING = 0.5
_FOR_LATE_TEXT = 0.6
_FOR_A_NEWER_TEXT = 1
_WHILE_BUSY = 3
_FILE_START = 64_000  # bytes


def open_site(step_run: StepRun, url: str | None = None) -> None:
    """The first step with a browser does, so that it is the one to fail when the site is down."""
    if not step_run.attempt.interactions:
        run_task(open_page(step_run, url or step_run.attempt.site.url))
        step_run.rulings.clear()
        check_page(step_run)


def open_page(step_run: StepRun, url: str) -> Task:
    return navigation(step_run, ToolCall("navigate", text=url), quoted(step_run.attempt.vault.scrub(url)))


def navigation(step_run: StepRun, call: ToolCall, subject: str) -> Task:
    def quiet(seen: Observation) -> float | None:
        """An app may draw itself first, and only then turn out to be an error page, or send us off to sign in."""
        was_refused = any(request.top and request.failed for request in seen.requests)
        may_not_have_begun = call.tool != "navigate"
        return _SETTLED if was_refused or seen.sign_in_form or may_not_have_begun else None

    return Task(
        plan=OneCall(step_run, call),
        rules=(actions.no_page, actions.sign_in_form_is_back, actions.page_loaded),
        describe=lambda seen: replace(seen, subject=subject),
        quiet=quiet,
        to_prove=EXPECT_NEXT,
        passed=lambda seen: _note_signing_out(step_run),
    )


def goto(step: steps.Goto, step_run: StepRun) -> Iterator[Task]:
    yield open_page(step_run, step.path)


def capture(step: steps.Capture, step_run: StepRun) -> Iterator[Task]:
    return (_capture(variable, step_run) for variable in step.variables)


def _capture(variable: steps.Variable, step_run: StepRun) -> Task:
    def describe(seen: Observation) -> Capturing:
        sent = step_run.caused_by(seen.interactions[-1:])
        has_written = not seen.interactions[-1].submits and any(one.writes for one in sent)
        return Capturing(
            **vars(replace(seen, page=_with_faded_notices(step_run, only_toasts=True))),
            variable=variable,
            has_written=has_written,
        )

    return Task(
        plan=Plan(step_run),
        rules=captures.RULES,
        describe=describe,
        quiet=lambda seen: A_MOMENT if cast(Capturing, seen).new else _FOR_A_NEWER_TEXT,
        to_prove="The text was there before the last action too.",
        passed=lambda seen: step_run.capture(variable, cast(Capturing, seen).candidates[0]),
    )


def press(step: steps.Press, step_run: StepRun) -> Iterator[Task]:
    yield Task(plan=OneCall(step_run, ToolCall("press_key", text=step.key)), to_prove=EXPECT_NEXT)


def click(step: steps.Click, step_run: StepRun) -> Iterator[Task]:
    yield replace(
        use_control(UseControl(step_run, Purpose.CLICK, step.target), *CLICK_RULES),
        passed=lambda seen: _note_signing_out(step_run),
    )


def tick(step: steps.Tick, step_run: StepRun) -> Iterator[Task]:
    yield use_control(UseControl(step_run, Purpose.TICK, step.target), actions.not_ticked, actions.control_holds_value)


def fill(step: steps.Fill, step_run: StepRun) -> Iterator[Task]:
    for label, text in step.fields:
        plan = UseControl(step_run, Purpose.FILL, steps.Target(text=label), text)
        yield use_control(plan, actions.text_not_kept, actions.control_holds_value)


def select(step: steps.Select, step_run: StepRun) -> Iterator[Task]:
    for label, option in step.fields:
        plan = UseControl(step_run, Purpose.SELECT, steps.Target(text=label), option)
        yield use_control(plan, actions.choice_not_shown, actions.control_holds_value)


def upload(step: steps.Upload, step_run: StepRun) -> Iterator[Task]:
    for label, path in step.fields:
        yield use_control(UseControl(step_run, Purpose.UPLOAD, steps.Target(text=label), path), actions.file_not_taken)


def download(step: steps.Download, step_run: StepRun) -> Iterator[Task]:
    tab, plan = step_run.attempt.tab, UseControl(step_run, Purpose.CLICK, step.target)
    earlier, stopped_earlier = len(tab.downloads.files), len(tab.downloads.too_large)

    def describe(seen: Observation) -> Observation:
        if len(tab.downloads.too_large) > stopped_earlier:
            description = (
                f"{plan.called} gave a file that is larger than the {MAX_DOWNLOAD // 10**6} MB that the monitor "
                "takes. Download a smaller one. The site may be fine."
            )
            raise StepFailed(Finding(Cause.TOO_LARGE, description))
        files = [File(path.name, None if tab.remote else _start_of(path)) for path in tab.downloads.files[earlier:]]
        return replace(seen, subject=plan.called, files=files)

    yield Task(
        plan=plan,
        rules=(actions.file_is_a_page, actions.sign_in_form_is_back, actions.no_file, actions.file_arrived),
        describe=describe,
        to_prove="A browser on another machine keeps its files, so only a local one can look inside.",
        passed=lambda seen: tab.leave_file() if actions.shown_file(seen) else None,
    )


def do(step: steps.Do, step_run: StepRun) -> Iterator[Task]:
    plan = FollowInstruction(step_run, step.instruction)

    def learn(seen: Observation) -> None:
        known = seen.script.effect if seen.script and step_run.ladder.pilot == "replay" else None
        step_run.learned["effect"] = known or effect.observe(
            plan.interactions[0].before, seen.page, step_run.caused_by(plan.interactions)
        )
        _note_signing_out(step_run)

    yield Task(
        plan=plan,
        rules=(actions.effect_missing,),
        describe=lambda seen: replace(seen, subject=quoted(plan.scope.words)),
        quiet=lambda _: _SETTLED,
        to_prove=EXPECT_NEXT,
        passed=learn,
    )


def expect(step: steps.Expect, step_run: StepRun) -> Iterator[Task]:
    def quiet(seen: Observation) -> float | None:
        """Text that is absent may only be late."""
        if not step.expectation.no_text:
            return None
        says_wait = any(is_progress(block.text) for block in seen.page.blocks if not block.in_control)
        return _WHILE_BUSY if seen.page.signs or says_wait else _FOR_LATE_TEXT

    def describe(seen: Observation) -> Observation:
        page = seen.page if step.expectation.no_text else _with_faded_notices(step_run)
        return replace(seen, page=page, expectation=step.expectation)

    plan = Plan(step_run)
    plan.wanted = (*step.expectation.text, *step.expectation.any)
    yield Task(
        plan=plan,
        rules=(expectations.expect_unmet, expectations.expected_text_appeared),
        describe=describe,
        quiet=quiet,
        to_prove="It held before the last action too. Expect something that only the action brings about.",
    )


def judge(step: steps.Judge, step_run: StepRun) -> Iterator[Task]:
    attempt = step_run.attempt
    claim, model = attempt.vault.scrub(step.claim), attempt.need_model("`judge`")
    yield Task(
        plan=Plan(step_run),
        rules=(expectations.nothing_to_judge,),
        quiet=lambda _: min(_BEFORE_JUDGING, step_run.timeout / 4),
    )

    @cache
    def opinion() -> tuple[bool, str]:
        holds, why = judge_claim(model, claim, step_run.page, attempt.last_round)
        why = excerpt(attempt.vault.scrub(why), 200)
        attempt.evidence.trace("judged", holds=holds, reason=why)
        return holds, why

    yield Task(
        plan=Plan(step_run),
        rules=(expectations.judged_false, expectations.judged_true),
        describe=lambda seen: replace(seen, text=claim, opinion=opinion()),
        quiet=lambda _: None,
        to_prove="A model's word is no proof. Add an `expect` for a text that shows the same.",
    )


def use_control(plan: UseControl, *rules: Rule[Observation]) -> Task:
    return Task(
        plan=plan,
        rules=rules,
        describe=lambda seen: replace(seen, subject=plan.called, text=plan.text),
        quiet=lambda _: A_MOMENT,
        to_prove=EXPECT_NEXT,
    )


def _with_faded_notices(step_run: StepRun, *, only_toasts: bool = False) -> Page:
    """The page, with what the last action brought and took away again while its requests were waited for."""
    page, attempt = step_run.page, step_run.attempt
    notices = [block for (at, _), block in attempt.page_watch.notices.items() if at == attempt.interactions[-1].at]
    faded = [one for one in notices if one.raw not in page.raw_text and (one.announced or one.layer or not only_toasts)]
    return replace(page, blocks=(*page.blocks, *faded)) if faded else page


def _note_signing_out(step_run: StepRun) -> None:
    form = step_run.attempt.sign_in_form
    if form and login.is_same_form(step_run.page, form):
        step_run.attempt.sign_in_form = None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_FILE_START)
