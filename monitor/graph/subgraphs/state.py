"""What the subgraphs' nodes share. Tracing records the state, so pages and secrets stay in the context."""

from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar

from langgraph.graph.state import CompiledStateGraph

from monitor.graph.calls import Obstacle, ToolCall
from monitor.graph.context import StepRun
from monitor.graph.driver import Driver
from monitor.graph.plans.base import Plan

ENDLESS: Any = {"recursion_limit": 10**9}  # the loops are bounded by time, not by LangGraph's count of turns
APlan = TypeVar("APlan", bound=Plan, covariant=True)


class PilotState(TypedDict, total=False):
    next: str  # the node that the last judgement calls for
    calls: tuple[ToolCall, ...]  # for the tool node
    obstacle: Obstacle | None
    site_failing: bool  # a request has failed, and the page may yet try it again
    model_drives: bool
    model_has_acted: bool  # since it took over
    last_tried: tuple[str, float]  # a call, and when
    dismissed_at: tuple[float, ...]
    escaped: bool
    nudged_at: float  # when the pointer was last moved to help things along


@dataclass
class PilotContext(Generic[APlan]):
    """The plan under way, and the model's conversation about it."""

    plan: APlan
    driver: Driver | None = None

    @property
    def step_run(self) -> StepRun:
        return self.plan.step_run


Subgraph = CompiledStateGraph[Any, Any, Any, Any]
