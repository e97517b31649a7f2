"""A run takes steps one at a time and sums them up, and the run graph leads it through a flow.

A scheduled run, a `Session` and a trial of `generate` all take their steps through `Run`, so none judges differently.
"""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langsmith.utils import tracing_is_enabled

from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.placeholders import names_in
from monitor.domain.result import Outcome, StepResult
from monitor.domain.text import excerpt
from monitor.domain.traffic import Request
from monitor.domain.verdict import ENDING, Cause, Verdict
from monitor.engine import shared_session
from monitor.engine.attempt import Attempt
from monitor.engine.expectation import prove_by_expect, revealed_pattern
from monitor.engine.keys import keys_for
from monitor.engine.learning import scripts_of
from monitor.engine.page_check import baseline_after
from monitor.engine.request_evidence import error_of, failing_requests, write_requests
from monitor.engine.run_step import PlannedStep, StepOutcome, run_step
from monitor.engine.step import Step, expanded, names_used, sure_to_follow

NODES = ("chat", "direct", "login", "task")
CLEANUP_GRACE = 30  # seconds that `cleanup` gets even when the flow's time is spent
_QUIET, _LONGEST_TO_SETTLE = 0.4, 4.0  # seconds


@dataclass
class Run:
    attempt: Attempt
    plan: list[PlannedStep] = field(default_factory=list)  # the steps that have been taken, and then those to come
    outcome: Outcome = field(default_factory=Outcome)
    page: Page = field(default_factory=Page)  # as the last step left it
    variables: dict[str, str] = field(default_factory=dict)  # those that steps have set
    failed_hops: dict[int, list[Request]] = field(default_factory=dict)  # by the number of the step that sent them

    @property
    def position(self) -> int:
        """The index of the next step in the plan."""
        return len(self.outcome.steps)

    def plan_ahead(self, steps: Sequence[Step], cleanup: Sequence[Step] = ()) -> None:
        """Replaces the steps that are still to come. A step's verdict and evidence can depend on those after it."""
        del self.plan[self.position :]
        for part, is_cleanup in ((steps, False), (cleanup, True)):
            keys = keys_for(part, self.attempt.variables, after=[planned.key for planned in self.plan])
            for at, (step, key) in enumerate(zip(part, keys, strict=True)):
                following = next(sure_to_follow(part, at), None)
                self.plan.append(PlannedStep(step, key, len(self.plan) + 1, following, is_cleanup))
                for variable in step.sets:
                    self.attempt.fresh.pop(variable.name, None)
        self.attempt.withholding.foresee([planned.step for planned in self.plan], self.position)

    def take(self, step: Step, *upcoming: Step) -> StepOutcome:
        """Takes a step that was not planned, whatever became of the earlier ones."""
        self.plan_ahead([step, *upcoming])
        return self.take_next()

    def take_next(self) -> StepOutcome:
        attempt, outcome, planned = self.attempt, self.outcome, self.plan[self.position]
        if planned.cleanup and not any(result.cleanup for result in outcome.steps):
            attempt.deadline = max(attempt.deadline, awake.now() + CLEANUP_GRACE)
        self._watch_for_secrets()
        ran = run_step(planned, attempt, self.page, self.variables)
        failed = ran.result.failed
        # What failed one step must not fail the next, or the cleanup.
        self.page, self.variables = Page(at=awake.now()) if failed else ran.page, ran.variables
        outcome.steps.append(ran.result)
        outcome.waits += ran.waits
        self.failed_hops |= {planned.number: ran.failed_hops} if ran.failed_hops else {}
        prove_by_expect(outcome.steps)
        # An end will be an outage, so a milder finding must not hide it. A certificate's gives the least notice.
        has_certificate_ending = outcome.finding and outcome.finding.cause == Cause.CERTIFICATE_ENDING
        outranks = failed or (ran.result.cause in ENDING and not has_certificate_ending)
        if ran.finding and (not outcome.finding or (outranks and outcome.passed)):
            outcome.finding, outcome.failed_step = ran.finding, ran.result.name if failed else None
        outcome.learned += ran.scripts
        outcome.control_pictures |= ran.control_pictures
        for skipped in self.plan[self.position :][: planned.step.skips] if ran.was_absent else ():
            outcome.learned += scripts_of(skipped.key, attempt)
            self.skip_next(f"It was skipped along with the optional step `{ran.result.name}`.")
        return ran

    def skip_next(self, why_optional: str | None = None) -> None:
        planned = self.plan[self.position]
        name = expanded(planned.step, self.attempt.variables).name
        result = StepResult(name=name, verdict=Verdict.SKIPPED, description=why_optional, cleanup=planned.cleanup)
        self.outcome.steps.append(result)
        self.attempt.on_step(name, result)

    def finish(self) -> Outcome:
        """Takes or skips each step that is still to come, and records the requests and the console."""
        if tracing_is_enabled() or any(planned.step.node != "direct" for planned in self.plan):
            run_graph().invoke({"position": self.position}, {"recursion_limit": len(self.plan) + 10}, context=self)
            return self.outcome
        # For these steps the graph adds only a trace, and invoking it costs as much as sending a request.
        while self.position < len(self.plan):
            if self.is_next_due():
                self.take_next()
            else:
                self.skip_next()
        _record(self)
        return self.outcome

    def is_next_due(self) -> bool:
        """Whether the next step is to be taken, after what became of the earlier ones."""
        planned, done = self.plan[self.position], self.outcome.steps
        if self.missing_variables():
            return False
        if planned.cleanup:
            return self._may_clean_up(planned.step)
        if self.outcome.passed:
            return True
        before = self.plan[self.position - 1].step
        return done[-1].verdict == Verdict.UNHEALTHY and planned.step.runs_after_failure_of(before)

    def settled(self) -> Page:
        """Returns the page once it has finished drawing, or as it is after a few seconds."""
        tab, give_up = self.attempt.tab, awake.now() + _LONGEST_TO_SETTLE
        while True:
            page = tab.look()
            is_drawing = page.loading or page.blank or page.signs or page.quiet < _QUIET
            if not is_drawing or page.at >= give_up:
                return page
            tab.wait(0.1)

    def missing_variables(self) -> set[str]:
        """Returns those that the next step uses, and that were to be captured by a step that did not get so far."""
        planned = self.plan[self.position]
        known = {*self.attempt.given, *self.attempt.vault.names, *self.variables}
        missing = names_used(planned.step) - known
        to_capture = {variable.name for other in self.plan for variable in other.step.sets}
        return missing if planned.cleanup else missing & to_capture

    def _may_clean_up(self, step: Step) -> bool:
        """Each cleanup step builds on the one before, so going on could remove the wrong thing."""
        attempt, done = self.attempt, self.outcome.steps
        cleaned = [result for result in done if result.cleanup]
        if any(result.failed for result in cleaned):
            return False
        if step.needs_browser and any(not result.got_through for result in cleaned):
            return False  # a request, though, names its own record
        last = next((result for result in reversed(done) if result.verdict != Verdict.SKIPPED), None)
        if not last or last.verdict.ok:
            return True
        never_began = attempt.interruption.happened and not attempt.interactions and not attempt.client.requests
        left_nothing = last.cause == Cause.SESSION_LAPSED and not attempt.wrote
        return not (last.cause == Cause.BROWSER_FAILED or never_began or left_nothing)

    def _watch_for_secrets(self) -> None:
        """A page shows a secret, and is photographed, before the step that captures it begins."""
        vault = self.attempt.vault
        for step in (planned.step for planned in self.plan if any(variable.secret for variable in planned.step.sets)):
            for variable in expanded(step, self.attempt.given, self.variables).sets:
                if variable.secret and variable.matches and not names_in(variable.matches) - vault.names:
                    vault.scrub.watch_for(variable.name, revealed_pattern(variable.matches, vault.reveal))


def run_flow(steps: Sequence[Step], cleanup: Sequence[Step], attempt: Attempt) -> Outcome:
    run = Run(attempt)
    run.plan_ahead(steps, cleanup)
    return run.finish()


class RunState(TypedDict):
    position: int  # of the next step


@cache
def run_graph() -> CompiledStateGraph[RunState, Run, Any, Any]:
    graph = StateGraph(RunState, context_schema=Run)
    for name in NODES:
        graph.add_node(name, take_step)
    graph.add_node(skip)
    graph.add_node(record)
    for source in (START, *NODES, "skip"):
        graph.add_conditional_edges(source, _route, [*NODES, "skip", "record"])
    graph.add_edge("record", END)
    return graph.compile(name="run")


def _route(state: RunState, runtime: Runtime[Run]) -> str:
    run = runtime.context
    if state["position"] == len(run.plan):
        return "record"
    return run.plan[state["position"]].step.node if run.is_next_due() else "skip"


def take_step(state: RunState, runtime: Runtime[Run]) -> RunState:
    runtime.context.take_next()
    return {"position": runtime.context.position}


def skip(state: RunState, runtime: Runtime[Run]) -> RunState:
    runtime.context.skip_next()
    return {"position": runtime.context.position}


def record(state: RunState, runtime: Runtime[Run]) -> RunState:
    _record(runtime.context)
    return state


def _record(run: Run) -> None:
    attempt, outcome = run.attempt, run.outcome
    evidence, scrub, requests = attempt.evidence, attempt.vault.scrub, attempt.client.requests
    outcome.wrote, outcome.may_have_left_data = attempt.wrote, attempt.may_have_left_data
    if attempt.has_browser:
        outcome.baseline = baseline_after(attempt)
        shared_session.hand_on(attempt, outcome)
        if attempt.tab.log.dropped:
            evidence.trace("requests thinned out", dropped=attempt.tab.log.dropped)
        # Again, since a session's tokens are known only once it has begun.
        evidence.lines("console.jsonl", (line | {"text": scrub(line["text"])} for line in attempt.tab.console[:]))
        requests = sorted([*requests, *attempt.tab.requests], key=lambda request: request.started)
    else:
        _sum_up(run)
    requests = [request for request in requests if request.url]
    address = _keep_requests(run, requests) if outcome.finding else scrub
    evidence.lines("requests.jsonl", (_as_evidence(request, address(request.url), attempt) for request in requests))


def _keep_requests(run: Run, requests: list[Request]) -> Callable[[str], str]:
    """Writes the HAR and the failed requests. Returns how addresses are shown, now that their tokens are known."""
    attempt = run.attempt
    secrets = [variable for planned in run.plan for variable in planned.step.sets if variable.secret]
    try:
        failed = failing_requests(requests, run.failed_hops, run.outcome.steps, attempt.site, attempt.vault)
        return write_requests(requests, failed, secrets, attempt.vault, attempt.evidence).address
    except Exception:  # evidence must never cost the verdict
        attempt.evidence.text("traceback.txt", attempt.vault.scrub(traceback.format_exc()))
        return attempt.vault.scrub


def _as_evidence(request: Request, address: str, attempt: Attempt) -> dict[str, object]:
    return {
        "ms": attempt.evidence.elapsed_ms(request.started),
        "method": request.method,
        "url": excerpt(address, 500),
        "kind": request.kind,
        "status": request.status,
        "error": error_of(request),
        "duration_ms": request.ended and round((request.ended - request.started) * 1000),
    }


def _sum_up(run: Run) -> None:
    """Keeps, in few bytes, what only the folder would hold. It comes last, since only now is every secret known."""
    attempt, outcome = run.attempt, run.outcome

    def shown(text: str) -> str:
        return attempt.vault.for_output(attempt.vault.scrub(text))

    def line(request: Request) -> str:
        address = shown(request.url)
        address = address.removeprefix(request.origin) if request.origin == attempt.site.origin else address
        answer = request.status or ("unanswered" if request.error else "answered")  # only HTTP has a status
        return f"{request.method} {excerpt(address, 200) or '/'} {answer}"

    outcome.requests = list(dict.fromkeys(line(request) for request in attempt.client.requests if request.url))
    outcome.captured = {name: excerpt(shown(value), 40) for name, value in run.variables.items()}
