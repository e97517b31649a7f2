"""The graph behind `synthmon plan`: explore, outline, consult the model, and hold the site to its requirements."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypedDict, cast

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langsmith import tracing_context

from monitor.authoring import explorer
from monitor.authoring.drafts import seed_steps
from monitor.authoring.exploration import Exploration, is_about_chat, observed_scenarios
from monitor.authoring.flow_text import flow_text, load_draft
from monitor.authoring.plan import DEFAULT_SCHEDULE, NO_SEED, ExpectedResult, Scenario, ScenarioPlan, Statement
from monitor.authoring.planner import Planner, Proposal
from monitor.authoring.requirements import Requirement, attach, set_apart, with_contradictions
from monitor.authoring.services import AuthoringServices, Halted
from monitor.authoring.translation import is_about_reply, page_expectation, route_of
from monitor.domain.text import quoted
from monitor.domain.verdict import StepFailed

_MODEL_TRIES = 2
_LISTED = 15  # links that were left alone
_LABEL_LENGTH = 60


@dataclass(frozen=True)
class PlanningContext:
    services: AuthoringServices
    seed: str
    goal: str
    requirements: list[Requirement]
    given: list[Scenario]  # those that the requirements spell out
    max_pages: int


class PlanningState(TypedDict, total=False):
    exploration: Exploration
    scenarios: list[Scenario]
    proposal: Proposal
    tries: int
    plan: ScenarioPlan


def make_plan(context: PlanningContext, say: Callable[[str], None]) -> ScenarioPlan:
    """Raises Halted if the seed fails, and ConfigError if it does not fit the profile."""
    graph = StateGraph(PlanningState, context_schema=PlanningContext)
    for node in (explore, outline, consult, compose):
        graph.add_node(node)
    graph.add_edge(START, "explore")
    graph.add_edge("explore", "outline")
    for name in ("outline", "consult"):
        graph.add_conditional_edges(name, _consult_or_compose, ["consult", "compose"])
    graph.add_edge("compose", END)
    state: PlanningState = {}
    with tracing_context(enabled=context.services.settings.model.tracing):
        for mode, news in graph.compile(name="plan").stream(state, context=context, stream_mode=["custom", "values"]):
            if mode == "custom":
                say(str(news))
            else:
                state = cast(PlanningState, news)
    return state["plan"]


def explore(state: PlanningState, runtime: Runtime[PlanningContext]) -> PlanningState:
    context, services = runtime.context, runtime.context.services
    runtime.stream_writer(f"Exploring {services.profile.name}")
    text = flow_text({"profile": services.profile.name}, seed_steps(context.seed) or [{"goto": "/"}], [])
    flow = load_draft(".explore", text, services.project)
    flow = flow.model_copy(update={"timeout": flow.timeout + explorer.SECONDS})
    interest = " ".join([context.goal, *(f"{one.heading} {one.text}" for one in context.requirements)])
    seed = () if context.seed == NO_SEED else flow.steps
    tries_chat = not context.goal or is_about_chat(interest)
    folder = services.home.path / "authoring" / f"explore-{services.profile.name}"
    shutil.rmtree(folder, ignore_errors=True)
    exploration = services.send(partial(explorer.explore, seed, interest, context.max_pages, tries_chat), flow, folder)
    if not isinstance(exploration, Exploration) or not exploration.pages:
        assert exploration.finding
        raise Halted(replace(exploration.finding, description=f"{exploration.finding.description} Evidence: {folder}."))
    return {"exploration": exploration}


def outline(state: PlanningState, runtime: Runtime[PlanningContext]) -> PlanningState:
    context, services = runtime.context, runtime.context.services
    home = services.without_secrets(services.start_path)
    observed = observed_scenarios(state["exploration"], context.seed, context.goal, home)
    return {"scenarios": [*context.given, *observed], "tries": 0}


def consult(state: PlanningState, runtime: Runtime[PlanningContext]) -> PlanningState:
    context, earlier = runtime.context, state.get("proposal")
    runtime.stream_writer("Asking the model again" if earlier else "Asking the model for scenarios")
    planner = Planner(context.services, state["exploration"], context.seed, context.goal, context.requirements)
    try:
        proposal = planner.propose(state["scenarios"], earlier)
    except StepFailed as failed:
        runtime.stream_writer(failed.finding.description)
        kept = earlier or Proposal()
        return {"proposal": replace(kept, objections=[*kept.objections, str(failed)]), "tries": _MODEL_TRIES}
    is_worse = earlier is not None and not proposal.answer
    return {"proposal": earlier if earlier and is_worse else proposal, "tries": state["tries"] + 1}


def compose(state: PlanningState, runtime: Runtime[PlanningContext]) -> PlanningState:
    context, exploration, proposal = runtime.context, state["exploration"], state.get("proposal", Proposal())
    scenarios = _merged([*state["scenarios"], *proposal.scenarios])
    open_ones = [one for number, one in enumerate(context.requirements, 1) if number not in proposal.covered]
    open_ones = [one for one in open_ones if not any(one.heading.endswith(given.title) for given in context.given)]
    uncovered = [one.text for one in open_ones if not attach(one, scenarios, exploration)]
    advice = "" if context.services.has_model else " (a model may be able to)"
    notes = {
        "Trouble while exploring": exploration.troubles,
        f"Requirements that no scenario covers{advice}": uncovered,
        "Left out of the model's answer": proposal.objections,
        "Pages with no lasting text of their own to expect": [] if context.goal else _unplanned(exploration, scenarios),
        "Links that were not followed": _left_alone(exploration),
    }
    name = context.services.profile.name
    settings = {"profile": name, "seed": context.seed, "schedule": DEFAULT_SCHEDULE}
    title = f"Plan for {name}: {context.goal}" if context.goal else f"Plan for {name}"
    checked = [part for one in _merged(scenarios) for part in set_apart(with_contradictions(one, exploration))]
    return {"plan": ScenarioPlan(title, settings, checked, notes)}


def _consult_or_compose(state: PlanningState, runtime: Runtime[PlanningContext]) -> str:
    is_settled = "proposal" in state and not state["proposal"].objections
    may_ask = runtime.context.services.has_model and state["tries"] < _MODEL_TRIES
    return "consult" if may_ask and not is_settled else "compose"


def _unplanned(exploration: Exploration, scenarios: list[Scenario]) -> list[str]:
    routes = [route_of(one.steps) for one in scenarios]
    bare = [page for page in exploration.pages[1:] if not page.landmark]
    return [" > ".join(page.route) for page in bare if list(page.steps) not in routes]


def _left_alone(exploration: Exploration) -> list[str]:
    lines = [f"{quoted(label, _LABEL_LENGTH)}: {why}" for label, why in exploration.left_alone.items()]
    return lines if len(lines) <= _LISTED else [*lines[:_LISTED], f"and {len(lines) - _LISTED} more"]


def _merged(scenarios: list[Scenario]) -> list[Scenario]:
    """Those with the same steps are one. A result that is both required and observed counts as required."""
    by_route: dict[str, Scenario] = {}
    for scenario in scenarios:
        known = by_route.setdefault(str(route_of(scenario.steps)).casefold(), scenario)
        by_meaning: dict[str, ExpectedResult] = {}
        for result in sorted([*known.expected, *scenario.expected], key=lambda one: one.source != "requirements"):
            by_meaning.setdefault(_meaning(result.statement), result)
        known.expected = list(by_meaning.values())
    return list(by_route.values())


def _meaning(result: Statement) -> str:
    """The same for a sentence and for the `expect` that it comes to."""
    is_of_reply = isinstance(result, str) and is_about_reply(result)
    return str(result if is_of_reply else page_expectation(result) or result)
