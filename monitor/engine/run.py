"""The run graph: a flow's steps, each on its subgraph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.placeholders import names_in
from monitor.domain.result import Outcome, StepResult
from monitor.domain.text import excerpt
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Verdict
from monitor.engine import shared_session
from monitor.engine.attempt import Attempt
from monitor.engine.expectation import prove_by_expect, revealed_pattern
from monitor.engine.learning import keys_for
from monitor.engine.page_check import baseline_after
from monitor.engine.redaction import Withholding
from monitor.engine.run_step import PlannedStep, run_step
from monitor.engine.step import Step, expanded, names_used

NODES = ("chat", "http", "login", "task")
CLEANUP_GRACE = 30  # seconds that `cleanup` gets even when the flow's time is spent


class RunState(TypedDict):
    position: int  # of the next step
    failed: bool
    cleanup_failed: bool
    skipped_in_cleanup: bool
    variables: dict[str, str]  # those that steps have set


@dataclass
class RunContext:
    attempt: Attempt
    plan: list[PlannedStep]
    outcome: Outcome = field(default_factory=Outcome)
    page: Page = field(default_factory=Page)


def run_flow(steps: Sequence[Step], cleanup: Sequence[Step], attempt: Attempt) -> Outcome:
    everything = [*steps, *cleanup]
    keys, following = keys_for(everything, attempt.variables), [*steps[1:], None, *cleanup[1:], None]
    plan = [
        PlannedStep(step, keys[n], n + 1, following[n], cleanup=n >= len(steps)) for n, step in enumerate(everything)
    ]
    attempt.withholding = Withholding(everything, attempt.evidence)
    context = RunContext(attempt, plan)
    start: RunState = {
        "position": 0,
        "failed": False,
        "cleanup_failed": False,
        "skipped_in_cleanup": False,
        "variables": {},
    }
    run_graph().invoke(start, {"recursion_limit": len(plan) + 10}, context=context)
    return context.outcome


@cache
def run_graph() -> CompiledStateGraph[RunState, RunContext, Any, Any]:
    graph = StateGraph(RunState, context_schema=RunContext)
    for name in NODES:
        graph.add_node(name, take_step)
    graph.add_node(skip)
    graph.add_node(record)
    for source in (START, *NODES, "skip"):
        graph.add_conditional_edges(source, _route, [*NODES, "skip", "record"])
    graph.add_edge("record", END)
    return graph.compile(name="run")


def _route(state: RunState, runtime: Runtime[RunContext]) -> str:
    if state["position"] == len(runtime.context.plan):
        return "record"
    planned = runtime.context.plan[state["position"]]
    return planned.step.node if _is_taken(planned, state, runtime.context) else "skip"


def _is_taken(planned: PlannedStep, state: RunState, context: RunContext) -> bool:
    if _lacks_a_value(planned.step, state, context):
        return False
    if not planned.cleanup:
        return not state["failed"] or _goes_on_after_failure(planned.step, context)
    # Each cleanup step builds on the one before, so going on could remove the wrong thing. A request names its own.
    return not state["cleanup_failed"] and not (state["skipped_in_cleanup"] and planned.step.needs_browser)


def _lacks_a_value(step: Step, state: RunState, context: RunContext) -> bool:
    """The step that captures it did not get that far."""
    captured = {variable.name for planned in context.plan for variable in planned.step.sets}
    return bool((names_used(step) & captured) - state["variables"].keys() - context.attempt.vault.names)


def _goes_on_after_failure(step: Step, context: RunContext) -> bool:
    done = context.outcome.steps
    return done[-1].verdict == Verdict.UNHEALTHY and step.runs_after_failure_of(context.plan[len(done) - 1].step)


def take_step(state: RunState, runtime: Runtime[RunContext]) -> RunState:
    context, attempt, outcome = runtime.context, runtime.context.attempt, runtime.context.outcome
    planned = context.plan[state["position"]]
    if planned.cleanup and not context.plan[state["position"] - 1].cleanup:
        attempt.deadline = max(attempt.deadline, awake.now() + CLEANUP_GRACE)
    _watch_for_secrets(context, state["variables"])
    ran = run_step(planned, attempt, context.page, state["variables"])
    failed = not ran.result.verdict.ok
    # What failed an earlier step must not fail the cleanup too.
    context.page = Page(at=awake.now()) if failed else ran.page
    outcome.steps.append(ran.result)
    outcome.waits += ran.waits
    prove_by_expect(outcome.steps)
    # A certificate's end will be an outage, so a milder finding must not hide it.
    outranks = failed or ran.result.cause == Cause.CERTIFICATE_ENDING
    if ran.finding and (not outcome.finding or (outranks and outcome.passed)):
        outcome.finding, outcome.failed_step = ran.finding, ran.result.name if failed else None
    if ran.learned:
        outcome.learned.append(ran.learned)
        outcome.control_pictures |= ran.control_pictures
    never_began = attempt.interruption.happened and not attempt.interactions and not attempt.client.requests
    left_nothing = ran.result.cause == Cause.SESSION_LAPSED and not attempt.wrote
    no_cleanup = ran.result.cause == Cause.BROWSER_FAILED or never_began or left_nothing
    return state | {
        "position": state["position"] + 1,
        "failed": state["failed"] or failed,
        "cleanup_failed": failed and (planned.cleanup or no_cleanup),
        "variables": ran.variables,
    }


def _watch_for_secrets(context: RunContext, captured: dict[str, str]) -> None:
    """A page shows a secret, and is photographed, before the step that captures it begins."""
    attempt = context.attempt
    for step in (planned.step for planned in context.plan if any(one.secret for one in planned.step.sets)):
        for variable in expanded(step, attempt.variables | {"run_id": attempt.run_id}, captured).sets:
            if variable.secret and variable.matches and not names_in(variable.matches) - attempt.vault.names:
                attempt.vault.scrub.watch_for(variable.name, revealed_pattern(variable.matches, attempt.vault.reveal))


def skip(state: RunState, runtime: Runtime[RunContext]) -> RunState:
    context = runtime.context
    planned = context.plan[state["position"]]
    name = expanded(planned.step, context.attempt.variables).name
    context.outcome.steps.append(StepResult(name=name, verdict=Verdict.SKIPPED, cleanup=planned.cleanup))
    context.attempt.on_step(name, context.outcome.steps[-1])
    return state | {"position": state["position"] + 1, "skipped_in_cleanup": planned.cleanup}


def record(state: RunState, runtime: Runtime[RunContext]) -> dict[str, int]:
    attempt = runtime.context.attempt
    evidence, scrub, requests = attempt.evidence, attempt.vault.scrub, attempt.client.requests
    runtime.context.outcome.wrote = attempt.wrote
    if attempt.has_browser:
        runtime.context.outcome.baseline = baseline_after(attempt)
        shared_session.hand_on(attempt, runtime.context.outcome)
        if attempt.tab.log.dropped:
            evidence.trace("requests thinned out", dropped=attempt.tab.log.dropped)
        # Again, since a session's tokens are known only once it has begun.
        evidence.lines("console.jsonl", (line | {"text": scrub(line["text"])} for line in attempt.tab.console[:]))
        requests = sorted([*requests, *attempt.tab.requests], key=lambda request: request.started)
    else:
        _sum_up(runtime.context, state["variables"])
    evidence.lines(
        "requests.jsonl",
        (
            {
                "ms": evidence.elapsed_ms(request.started),
                "method": request.method,
                "url": excerpt(scrub(request.url), 500),
                "kind": request.kind,
                "status": request.status,
                "error": _error_of(request),
                "duration_ms": request.ended and round((request.ended - request.started) * 1000),
            }
            for request in requests
            if request.url
        ),
    )
    return {}


def _sum_up(context: RunContext, captured: dict[str, str]) -> None:
    """Keep, in few bytes, what only the folder would hold. It comes last, since only now is every secret known."""
    attempt, outcome = context.attempt, context.outcome

    def shown(text: str) -> str:
        return attempt.vault.for_output(attempt.vault.scrub(text))

    def line(request: Request) -> str:
        address = shown(request.url)
        address = address.removeprefix(request.origin) if request.origin == attempt.site.origin else address
        return f"{request.method} {excerpt(address, 200) or '/'} {request.status or 'unanswered'}"

    outcome.requests = list(dict.fromkeys(line(request) for request in attempt.client.requests if request.url))
    outcome.captured = {name: excerpt(shown(value), 40) for name, value in captured.items()}


def _error_of(request: Request) -> str | None:
    if request.held:
        return "held back by the monitor"
    if request.error_inside:
        return "an error event" if request.is_stream or request.kind == "websocket" else "nothing but errors"
    return request.error
