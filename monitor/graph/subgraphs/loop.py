"""The loop that every subgraph with a browser is built round: observe, its own judging node, choose, tools."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from monitor.checks import triage
from monitor.domain import awake
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.context import StepRun
from monitor.graph.plans.chat import OpenChat
from monitor.graph.subgraphs.choosing import choose, is_models_turn
from monitor.graph.subgraphs.state import PilotContext, PilotState
from monitor.graph.subgraphs.tool_node import tools
from monitor.pilots.llm import model_failed
from monitor.rules import requests
from monitor.rules.observation import Observation
from monitor.rules.ruling import Rule, Ruling

Seen = TypeVar("Seen", bound=Observation)


def loop_round(judge: Any, onward: Sequence[str], state: type[PilotState] = PilotState) -> StateGraph[Any, Any]:
    """`judge` sets `next` to `choose`, or to one of `onward`, which the caller adds."""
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
    page = step_run.attempt.tab.look(plan.wanted, all_prose=isinstance(plan, OpenChat))
    # A page has not been quiet since before an action that it may yet react to, or while it could not run.
    since_action = [page.at - interaction.at for interaction in step_run.attempt.interactions[-1:]]
    step_run.saw(replace(page, quiet=min(page.quiet, awake.since_pause(), *since_action)))
    plan.saw(step_run.page)
    return {}


def rule_on(step_run: StepRun, rules: Iterable[Rule[Seen]], seen: Seen) -> Ruling:
    """Those on the site's requests always apply. Raises StepFailed on a veto."""
    seen = replace(seen, hold=step_run.attempt.tab.gate.hold)
    return step_run.judge([*requests.OF_THE_SITE, *rules, requests.app_shows_missing_page], seen)


def go_on(state: PilotState, context: PilotContext[Any]) -> PilotState:
    """There is no pass yet. Raises StepFailed once time is up and no pilot is left."""
    plan, step_run, page = context.plan, context.step_run, context.step_run.page
    site_failing = step_run.ruling is not None and step_run.ruling.fired(*requests.OF_THE_SITE)
    onward: PilotState = {"next": "choose", "site_failing": site_failing}
    if awake.now() >= step_run.attempt.deadline:
        raise StepFailed(plan.failure()) if site_failing else _out_of_time(step_run)
    if page.at < step_run.clock.deadline:
        return onward
    awaiting, obstacle = site_failing or plan.awaiting(page), state.get("obstacle")
    if context.driver and not awaiting and page.controls:
        return onward
    if obstacle and not awaiting:
        raise StepFailed(obstacle.finding)
    # A control that cannot be found is the only reason to try another pilot.
    has_model = (
        plan.brief and step_run.attempt.model and step_run.ladder.allows("model") and not is_models_turn(state, plan)
    )
    was_used = plan.finished and bool(plan.interactions)
    if awaiting or was_used or not has_model or not page.controls or triage.looks_broken(page):
        raise StepFailed(plan.failure())
    step_run.clock.restart()
    return onward | {"model_drives": True}


def _out_of_time(step_run: StepRun) -> StepFailed:
    attempt = step_run.attempt
    if attempt.model and attempt.model.time_spent > attempt.timeout / 2:
        return model_failed(f"it took most of the flow's {seconds(attempt.timeout)}")
    seen = triage.glimpse(step_run.page)
    description = f"The flow's {seconds(attempt.timeout)} ran out while the site showed {seen}."
    return StepFailed(Finding(Cause.TIMEOUT, description, "a finished flow", seen))
