"""The tasks that each plain step comes down to: a plan, and its rules."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

from monitor.checks import effect, login, notices
from monitor.domain import steps
from monitor.domain.script import Job
from monitor.domain.text import excerpt, quoted
from monitor.graph.calls import ToolCall
from monitor.graph.clock import A_MOMENT
from monitor.graph.context import Work
from monitor.graph.plans.base import OneCall, Plan
from monitor.graph.plans.controls import PointAt, UseControl
from monitor.graph.plans.do import FollowInstruction
from monitor.graph.subgraphs.task import Task, run_task
from monitor.pilots import opinions
from monitor.rules import actions, captures, expectations
from monitor.rules.captures import Capturing
from monitor.rules.observation import File, Observation
from monitor.rules.ruling import Rule

EXPECT_NEXT = "Follow it with an `expect` for something that only its success shows."
_FILE_START = 64_000  # bytes


def open_site(work: Work, url: str | None = None) -> None:
    """The first step with a browser does, so that it is the one to fail when the site is down."""
    if not work.attempt.deeds:
        run_task(open_page(work, url or work.attempt.site.url))
        work.rulings.clear()


def open_page(work: Work, url: str) -> Task:
    return _navigation(work, ToolCall("navigate", text=url), quoted(work.attempt.vault.scrub(url)))


def _navigation(work: Work, call: ToolCall, subject: str) -> Task:
    def quiet(seen: Observation) -> float | None:
        """An app may draw itself first, and only then turn out to be an error page, or send us off to sign in."""
        was_refused = any(request.top and request.failed for request in seen.requests)
        may_not_have_begun = call.tool != "navigate"
        return 0.3 if was_refused or seen.sign_in_form or may_not_have_begun else None

    return Task(
        plan=OneCall(work, call),
        rules=(actions.no_page, actions.sign_in_form_is_back, actions.page_loaded),
        describe=lambda seen: replace(seen, subject=subject),
        quiet=quiet,
        to_prove=EXPECT_NEXT,
        passed=lambda seen: _note_signing_out(work),
    )


def goto(step: steps.Goto, work: Work) -> Iterator[Task]:
    yield open_page(work, step.path)


def reload(step: steps.Reload, work: Work) -> Iterator[Task]:
    yield _navigation(work, ToolCall("reload"), "reloading the page")


def back(step: steps.Back, work: Work) -> Iterator[Task]:
    yield _navigation(work, ToolCall("back"), "going back")


def hover(step: steps.Hover, work: Work) -> Iterator[Task]:
    yield _use(PointAt(work, step.target))


def capture(step: steps.Capture, work: Work) -> Iterator[Task]:
    return (_capture(variable, work) for variable in step.variables)


def _capture(variable: steps.Variable, work: Work) -> Task:
    def describe(seen: Observation) -> Capturing:
        sent = work.caused_by(seen.deeds[-1:])
        has_written = not seen.deeds[-1].submits and any(one.writes for one in sent)
        return Capturing(**vars(seen), variable=variable, has_written=has_written)

    return Task(
        plan=Plan(work),
        rules=captures.RULES,
        describe=describe,
        quiet=lambda seen: A_MOMENT if cast(Capturing, seen).new else 1,  # a newer one may be on its way
        to_prove="The text was there before the last action too.",
        passed=lambda seen: work.capture(variable, cast(Capturing, seen).candidates[0]),
    )


def press(step: steps.Press, work: Work) -> Iterator[Task]:
    yield Task(plan=OneCall(work, ToolCall("press_key", text=step.key)), to_prove=EXPECT_NEXT)


def click(step: steps.Click, work: Work) -> Iterator[Task]:
    rules = (actions.no_reaction, actions.stand_in_sends_nothing, actions.click_signed_out, actions.new_error_on_page)
    yield replace(_use(UseControl(work, Job.CLICK, step.target), *rules), passed=lambda seen: _note_signing_out(work))


def tick(step: steps.Tick, work: Work) -> Iterator[Task]:
    yield _use(UseControl(work, Job.TICK, step.target), actions.not_ticked, actions.control_holds_value)


def fill(step: steps.Fill, work: Work) -> Iterator[Task]:
    for label, text in step.fields:
        plan = UseControl(work, Job.FILL, steps.Target(text=label), text)
        yield _use(plan, actions.text_not_kept, actions.control_holds_value)


def select(step: steps.Select, work: Work) -> Iterator[Task]:
    for label, option in step.fields:
        plan = UseControl(work, Job.SELECT, steps.Target(text=label), option)
        yield _use(plan, actions.choice_not_shown, actions.control_holds_value)


def upload(step: steps.Upload, work: Work) -> Iterator[Task]:
    for label, path in step.fields:
        yield _use(UseControl(work, Job.UPLOAD, steps.Target(text=label), path), actions.file_not_taken)


def download(step: steps.Download, work: Work) -> Iterator[Task]:
    tab, plan = work.attempt.tab, UseControl(work, Job.CLICK, step.target)
    earlier = len(tab.downloads)

    def describe(seen: Observation) -> Observation:
        files = [File(path.name, None if tab.remote else _start_of(path)) for path in tab.downloads[earlier:]]
        return replace(seen, subject=plan.called, files=files)

    yield Task(
        plan=plan,
        rules=(actions.file_is_a_page, actions.sign_in_form_is_back, actions.no_file, actions.file_arrived),
        describe=describe,
        to_prove="A browser on another machine keeps its files, so only a local one can look inside.",
        passed=lambda seen: tab.leave_file() if actions.shown_file(seen) else None,
    )


def do(step: steps.Do, work: Work) -> Iterator[Task]:
    plan = FollowInstruction(work, step.instruction)

    def learn(seen: Observation) -> None:
        known = seen.script.effect if seen.script and work.ladder.pilot == "replay" else None
        work.learned["effect"] = known or effect.observe(plan.deeds[0].before, seen.page, work.caused_by(plan.deeds))
        _note_signing_out(work)

    yield Task(
        plan=plan,
        rules=(actions.effect_missing,),
        describe=lambda seen: replace(seen, subject=quoted(plan.scope.words)),
        quiet=lambda _: 0.3,
        to_prove=EXPECT_NEXT,
        passed=learn,
    )


def expect(step: steps.Expect, work: Work) -> Iterator[Task]:
    def quiet(seen: Observation) -> float | None:
        """Text that is absent may only be late."""
        if not step.expectation.no_text:
            return None
        says_wait = any(notices.is_progress(block.text) for block in seen.page.blocks if not block.in_control)
        return 3 if seen.page.signs or says_wait else 0.6

    plan = Plan(work)
    plan.wanted = (*step.expectation.text, *step.expectation.any)
    yield Task(
        plan=plan,
        rules=(expectations.expect_unmet, expectations.expected_text_appeared),
        describe=lambda seen: replace(seen, expectation=step.expectation),
        quiet=quiet,
        to_prove="It held before the last action too. Expect something that only the action brings about.",
    )


def judge(step: steps.Judge, work: Work) -> Iterator[Task]:
    attempt = work.attempt
    claim, model = attempt.vault.scrub(step.claim), attempt.need_model("`judge`")
    yield Task(plan=Plan(work), rules=(expectations.nothing_to_judge,), quiet=lambda _: min(0.5, work.timeout / 4))

    @cache
    def opinion() -> tuple[bool, str]:
        holds, why = opinions.judge(model, claim, work.page, attempt.last_round)
        why = excerpt(attempt.vault.scrub(why), 200)
        attempt.evidence.trace("judged", holds=holds, reason=why)
        return holds, why

    yield Task(
        plan=Plan(work),
        rules=(expectations.judged_false, expectations.judged_true),
        describe=lambda seen: replace(seen, text=claim, opinion=opinion()),
        quiet=lambda _: None,
        to_prove="A model's word is no proof. Add an `expect` for a text that shows the same.",
    )


def _use(plan: UseControl, *rules: Rule[Observation]) -> Task:
    return Task(
        plan=plan,
        rules=rules,
        describe=lambda seen: replace(seen, subject=plan.called, text=plan.text),
        quiet=lambda _: A_MOMENT,
        to_prove=EXPECT_NEXT,
    )


def _note_signing_out(work: Work) -> None:
    form = work.attempt.sign_in_form
    if form and login.is_same_form(work.page, form):
        work.attempt.sign_in_form = None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_FILE_START)
