"""The subgraph for a task: one plan, and the rules that judge it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from langgraph.graph import END
from langgraph.runtime import Runtime

from monitor.checks.attribution import WITH_THE_ACTION
from monitor.graph.clock import A_MOMENT
from monitor.graph.plans.base import Plan
from monitor.graph.subgraphs.loop import go_on, loop_round, rule_on
from monitor.graph.subgraphs.state import ENDLESS, PilotContext, PilotState, Subgraph
from monitor.rules import requests
from monitor.rules.observation import Observation
from monitor.rules.ruling import Rule

_TO_TAKE_IN_AN_ANSWER = 0.1  # seconds


@dataclass(kw_only=True)
class Task(PilotContext[Plan]):
    rules: Sequence[Rule[Any]] = ()  # on what `describe` gives
    describe: Callable[[Observation], Observation] = field(default=lambda seen: seen)  # adds the step's own facts
    quiet: Callable[[Observation], float | None] = field(default=lambda _: A_MOMENT)  # before a pass; None for no wait
    to_prove: str | None = None
    passed: Callable[[Observation], None] = field(default=lambda _: None)


def run_task(task: Task) -> None:
    """Raises StepFailed."""
    task_graph().invoke({}, ENDLESS, context=task)


@cache
def task_graph() -> Subgraph:
    return loop_round(judge, [END]).compile(name="task")


def judge(state: PilotState, runtime: Runtime[Task]) -> PilotState:
    task, step_run = runtime.context, runtime.context.step_run
    seen = step_run.observation(task.plan.interactions or step_run.attempt.interactions[-1:])
    if not task.plan.finished:
        rule_on(step_run, (), seen)
        return go_on(state, task)
    seen = task.describe(seen)
    ruling = rule_on(step_run, [requests.request_unanswered, *task.rules], seen)
    holds, quiet = ruling.passes and not _more_to_come(seen), task.quiet(seen)
    if not (holds if quiet is None else step_run.clock.calm(step_run.page, quiet, holds=holds)):
        return go_on(state, task)
    step_run.rulings.append(ruling)
    step_run.to_prove = task.to_prove
    task.passed(seen)
    return {"next": END}


def _more_to_come(seen: Observation) -> bool:
    """A page may say "Saved" first, and only then send the form, or take in the answer."""
    last, now = seen.interactions[-1] if seen.interactions else None, seen.page.at
    may_yet_send = last is not None and bool(last.carried) and now - last.at < WITH_THE_ACTION
    has_sent = any(last and request.started >= last.at for request in seen.requests)
    just_answered = any(one.writes and now - (one.ended or 0) < _TO_TAKE_IN_AN_ANSWER for one in seen.own)
    return (may_yet_send and not has_sent) or just_answered
