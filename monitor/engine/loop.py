"""The loop of every subgraph with a browser (observe, judge, choose, tools), and the `task` subgraph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from monitor.domain import awake
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import request_rules, triage
from monitor.engine.attribution import WITH_THE_ACTION
from monitor.engine.choosing import PilotContext, PilotState, choose, is_found, is_model_driving
from monitor.engine.navigation import open_page
from monitor.engine.page_check import check_page
from monitor.engine.plan import Plan, Task
from monitor.engine.rules import Observation, Rule, Ruling
from monitor.engine.step_run import Absent, StepRun
from monitor.engine.tool_node import tools
from monitor.pilots.llm import model_failed

ENDLESS: Any = {"recursion_limit": 10**9}  # the loops are bounded by time, not by LangGraph's count of steps
Subgraph = CompiledStateGraph[Any, Any, Any, Any]
Observed = TypeVar("Observed", bound=Observation)
_TO_TAKE_IN_AN_ANSWER = 0.1  # seconds
_FOR_AN_OPTIONAL_STEP, _FOR_AN_OPTIONAL_STEP_WHILE_BUSY = 2, 5
_FOR_A_TYPED_STEP, _FOR_A_TYPED_STEP_WHILE_BUSY = 2, 10


def loop_round(judge: Any, onward: Sequence[str], state: type[PilotState] = PilotState) -> StateGraph[Any, Any]:
    """Builds the loop round a judge, which sets `next` to `choose` or to one of `onward`, which the caller adds."""
    graph: StateGraph[Any, Any] = StateGraph(state, context_schema=PilotContext)
    for node in (observe, judge, choose, tools):
        graph.add_node(node, input_schema=state)
    graph.add_edge(START, "observe")
    graph.add_edge("observe", judge.__name__)
    graph.add_conditional_edges(judge.__name__, lambda state: state["next"], ["choose", *onward])
    graph.add_conditional_edges("choose", lambda state: "tools" if state["calls"] else "observe", ["tools", "observe"])
    graph.add_edge("tools", "observe")
    return graph


def observe(state: PilotState, runtime: Runtime[PilotContext[Any]]) -> PilotState:
    plan, step_run = runtime.context.plan, runtime.context.step_run
    page = step_run.attempt.tab.look(plan.wanted, all_prose=plan.reads_all_prose)
    # A page has not been quiet since before an action that it may yet react to, or while it could not run.
    since_action = [page.at - interaction.at for interaction in step_run.attempt.interactions[-1:]]
    step_run.saw(replace(page, quiet=min(page.quiet, awake.since_pause(), *since_action)))
    plan.saw(step_run.page)
    return {}


def rule_on(step_run: StepRun, rules: Iterable[Rule[Observed]], seen: Observed) -> Ruling:
    """Weighs these rules together with those on the site's requests. Raises StepFailed on a veto."""
    seen = replace(seen, hold=step_run.attempt.tab.gate.hold)
    return step_run.judge([*request_rules.SITE_FAILURES, *rules, request_rules.app_shows_missing_page], seen)


def go_on(state: PilotState, context: PilotContext[Any]) -> PilotState:
    """Decides how a task that has not passed yet goes on. Raises StepFailed once time is up and no pilot is left."""
    plan, step_run, page = context.plan, context.step_run, context.step_run.page
    site_failing = step_run.ruling is not None and step_run.ruling.fired(*request_rules.SITE_FAILURES)
    onward: PilotState = {"next": "choose", "site_failing": site_failing}
    if awake.now() >= step_run.attempt.deadline:
        raise StepFailed(plan.failure()) if site_failing else _out_of_time(step_run)
    if not site_failing:
        _end_if_absent(plan)
    if page.at < step_run.clock.deadline:
        return onward
    awaiting, obstacle = site_failing or plan.awaiting(page), state.get("obstacle")
    if context.driver and not awaiting and page.controls:
        return onward
    if obstacle and not awaiting:
        raise StepFailed(obstacle.finding)
    # A control that cannot be found is the only reason to try another pilot.
    may_ask_model = plan.brief and step_run.attempt.model and step_run.ladder.allows("model")
    has_model = may_ask_model and not is_model_driving(state, plan)
    was_used = plan.finished and bool(plan.interactions)
    if awaiting or was_used or not has_model or not page.controls or triage.looks_broken(page):
        raise StepFailed(plan.failure())
    step_run.clock.restart()
    return onward | {"model_drives": True}


def _end_if_absent(plan: Plan) -> None:
    """Skips an optional step, or fails one that someone is waiting for, after a short wait for what it needs."""
    if plan.step_run.may_be_skipped:
        if absence := _absence(plan, _FOR_AN_OPTIONAL_STEP, _FOR_AN_OPTIONAL_STEP_WHILE_BUSY):
            raise Absent(absence)
    elif plan.attempt.gives_up_early and (absence := _absence(plan, _FOR_A_TYPED_STEP, _FOR_A_TYPED_STEP_WHILE_BUSY)):
        raise StepFailed(absence)


def _absence(plan: Plan, wait: float, wait_while_busy: float) -> Finding | None:
    """Says what a step has not found, once it has waited long enough on a page that could have shown it."""
    step_run, page = plan.step_run, plan.step_run.page
    short_wait = wait_while_busy if page.loading or page.signs else wait
    left_unused = 0 if step_run.step.timeout else max(step_run.timeout - short_wait, 0)
    if page.at < step_run.clock.deadline - left_unused or page.blank or triage.bot_check(page):
        return None
    if not step_run.step.only_looks and (plan.awaiting(page) or is_found(plan, page)):
        return None
    finding = plan.failure()
    return finding if finding.cause in (Cause.CONTROL_MISSING, Cause.EXPECTATION_FAILED) else None


@dataclass(kw_only=True)
class TaskContext(PilotContext[Plan]):
    task: Task


def run_task(task: Task) -> None:
    """Runs the `task` subgraph until the task passes. Raises StepFailed if it does not."""
    task_graph().invoke({}, ENDLESS, context=TaskContext(plan=task.plan, task=task))


@cache
def task_graph() -> Subgraph:
    return loop_round(judge, [END]).compile(name="task")


def judge(state: PilotState, runtime: Runtime[TaskContext]) -> PilotState:
    task, step_run = runtime.context.task, runtime.context.step_run
    seen = step_run.observation(task.plan.interactions or step_run.attempt.interactions[-1:])
    if not task.plan.finished:
        rule_on(step_run, (), seen)
        return go_on(state, runtime.context)
    seen = task.describe(seen)
    ruling = rule_on(step_run, [request_rules.request_unanswered, *task.rules], seen)
    holds, quiet = ruling.passes and not _more_to_come(seen), task.quiet(seen)
    if not (holds if quiet is None else step_run.clock.calm(step_run.page, quiet, holds=holds)):
        return go_on(state, runtime.context)
    step_run.rulings.append(ruling)
    step_run.to_prove = task.to_prove
    task.passed(seen)
    return {"next": END}


def open_site(step_run: StepRun, url: str | None = None) -> None:
    """Opens the site unless a step has, so that the first step with a browser fails when the site is down."""
    if not step_run.attempt.interactions:
        run_task(open_page(step_run, url or step_run.attempt.site.url))
        step_run.rulings.clear()
        check_page(step_run)
        step_run.began = awake.now()


def _more_to_come(seen: Observation) -> bool:
    """Whether to wait, since a page may say "Saved" first, and only then send the form or take in the answer."""
    last, now = seen.interactions[-1] if seen.interactions else None, seen.page.at
    may_yet_send = last is not None and bool(last.carried) and now - last.at < WITH_THE_ACTION
    has_sent = any(last and request.started >= last.at for request in seen.requests)
    just_answered = any(request.writes and now - (request.ended or 0) < _TO_TAKE_IN_AN_ANSWER for request in seen.own)
    return (may_yet_send and not has_sent) or just_answered


def _out_of_time(step_run: StepRun) -> StepFailed:
    attempt = step_run.attempt
    if attempt.model and attempt.model.time_spent > attempt.timeout / 2:
        return model_failed(f"it took most of the flow's {seconds(attempt.timeout)}")
    seen = triage.glimpse(step_run.page)
    description = f"The flow's {seconds(attempt.timeout)} ran out while the site showed {seen}."
    return StepFailed(Finding(Cause.TIMEOUT, description, "a finished flow", seen))
