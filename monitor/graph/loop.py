"""The subgraph that every step runs on: observe, check, choose, act, until each of its goals has passed."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from langchain_core.messages import AIMessage
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from monitor.checks import triage
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.context import Work
from monitor.graph.goals.base import Goal
from monitor.graph.helm import Helm
from monitor.llm.client import model_failed

# Some changes, such as a style that fades in, raise no event, so the loop also looks unprompted.
_LOOK_EVERY = ((0.15, 0.07), (1.5, 0.1), (math.inf, 0.3))  # by the seconds for which the page has been quiet


class LoopState(TypedDict, total=False):
    done: bool
    turn: AIMessage | None  # tool calls, with placeholders for secrets


@dataclass
class LoopContext:
    work: Work
    goals: Iterator[Goal]
    helm: Helm | None = None


def next_goal(state: LoopState, runtime: Runtime[LoopContext]) -> LoopState:
    goal = next(runtime.context.goals, None)
    runtime.context.helm = Helm(goal) if goal else None
    return {"done": goal is None}


def observe(state: LoopState, runtime: Runtime[LoopContext]) -> LoopState:
    work, attempt = runtime.context.work, runtime.context.work.attempt
    page = attempt.tab.look(_helm(runtime).goal.wanted)
    # A page has not been quiet since before an action that it may yet react to.
    work.page = replace(page, quiet=min(page.quiet, page.at - attempt.deeds[-1].at)) if attempt.deeds else page
    return {}


def check(state: LoopState, runtime: Runtime[LoopContext]) -> LoopState:
    work, helm = runtime.context.work, _helm(runtime)
    if finding := triage.trouble(work.page, work.requests()):
        raise StepFailed(finding)
    if helm.goal.passed(work.page):
        return {"done": True}
    _check_attempt_time(work)
    helm.check_time(work.page)
    return {"done": False}


def choose(state: LoopState, runtime: Runtime[LoopContext]) -> LoopState:
    work = runtime.context.work
    turn = _helm(runtime).choose(work.page)
    if turn is None:
        work.attempt.tab.wait(next(pause for quiet, pause in _LOOK_EVERY if work.page.quiet < quiet))
    return {"turn": turn}


def tools(state: LoopState, runtime: Runtime[LoopContext]) -> LoopState:
    assert state["turn"]
    _helm(runtime).act(state["turn"], runtime.context.work.page)
    return {"turn": None}


def _helm(runtime: Runtime[LoopContext]) -> Helm:
    assert runtime.context.helm
    return runtime.context.helm


def _check_attempt_time(work: Work) -> None:
    attempt = work.attempt
    if time.monotonic() < attempt.deadline:
        return
    if attempt.model and attempt.model.time_spent > attempt.timeout / 2:
        raise model_failed(f"it took most of the flow's {seconds(attempt.timeout)}")
    seen = triage.glimpse(work.page)
    description = f"The flow's {seconds(attempt.timeout)} ran out while the site showed {seen}."
    raise StepFailed(Finding(Cause.TIMEOUT, description, "a finished flow", seen))


def build_subgraph(name: str) -> CompiledStateGraph[LoopState, LoopContext, Any, Any]:
    graph = StateGraph(LoopState, context_schema=LoopContext)
    for node in (next_goal, observe, check, choose, tools):
        graph.add_node(node)
    graph.add_edge(START, "next_goal")
    graph.add_conditional_edges("next_goal", lambda state: END if state["done"] else "observe")
    graph.add_edge("observe", "check")
    graph.add_conditional_edges("check", lambda state: "next_goal" if state["done"] else "choose")
    graph.add_conditional_edges("choose", lambda state: "tools" if state["turn"] else "observe")
    graph.add_edge("tools", "observe")
    return graph.compile(name=name)
