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
from monitor.authoring.exploration import Exploration
from monitor.authoring.flow_text import flow_text, load_draft
from monitor.authoring.outline import observed_scenarios
from monitor.authoring.plan import DEFAULT_SCHEDULE, NO_SEED, Scenario, ScenarioPlan
from monitor.authoring.planner import Planner, Proposal
from monitor.authoring.requirements import Requirement, attach, set_apart, with_contradictions
from monitor.authoring.seeds import seed_steps
from monitor.authoring.services import AuthoringServices, Halted
from monitor.authoring.topics import is_about_chat
from monitor.authoring.translation import translate
from monitor.domain.text import quoted
from monitor.domain.verdict import StepFailed

_MODEL_TRIES = 2
_LISTED = 15  # links that were left alone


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
    seed, tries_chat = () if context.seed == NO_SEED else flow.steps, not context.goal or is_about_chat(interest)
    folder = services.home.path / "authoring" / f"explore-{services.profile.name}"
    shutil.rmtree(folder, ignore_errors=True)
    exploration = services.send(partial(explorer.explore, seed, interest, context.max_pages, tries_chat), flow, folder)
    if not isinstance(exploration, Exploration) or not exploration.pages:
        assert exploration.finding
        raise Halted(replace(exploration.finding, description=f"{exploration.finding.description} Evidence: {folder}."))
    return {"exploration": exploration}


def outline(state: PlanningState, runtime: Runtime[PlanningContext]) -> PlanningState:
    context = runtime.context
    return {
        "scenarios": [*context.given, *observed_scenarios(state["exploration"], context.seed, context.goal)],
        "tries": 0,
    }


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
    planned = [one.steps for one in scenarios]
    bare = [
        one for one in exploration.pages[1:] if not one.landmark and list(one.steps) not in planned and not context.goal
    ]
    left = [f"{quoted(label, 60)}: {why}" for label, why in exploration.left_alone.items()]
    notes = {
        "Trouble while exploring": exploration.troubles,
        "Requirements that no scenario covers"
        + " (a model may be able to)" * (not context.services.has_model): uncovered,
        "Left out of the model's answer": proposal.objections,
        "Pages with no lasting text of their own to expect": [" > ".join(page.route) for page in bare],
        "Links that were not followed": left[:_LISTED] + [f"and {len(left) - _LISTED} more"] * (len(left) > _LISTED),
    }
    name = context.services.profile.name
    settings = {"profile": name, "seed": context.seed, "schedule": DEFAULT_SCHEDULE}
    title = f"Plan for {name}" + f": {context.goal}" * bool(context.goal)
    checked = [part for one in scenarios for part in set_apart(with_contradictions(one, exploration))]
    return {"plan": ScenarioPlan(title, settings, checked, notes)}


def _consult_or_compose(state: PlanningState, runtime: Runtime[PlanningContext]) -> str:
    is_settled = "proposal" in state and not state["proposal"].objections
    return (
        "consult"
        if runtime.context.services.has_model and not is_settled and state["tries"] < _MODEL_TRIES
        else "compose"
    )


def _merged(scenarios: list[Scenario]) -> list[Scenario]:
    """Those with the same steps are one. A result that is both required and observed counts as required."""
    by_steps: dict[str, Scenario] = {}
    for scenario in scenarios:
        steps = translate(Scenario("", steps=scenario.steps)).steps
        known = by_steps.setdefault(str([one for one in steps if "login" not in one]).casefold(), scenario)
        results = sorted([*known.expected, *scenario.expected], key=lambda one: one.source != "requirements")
        known.expected = [one for n, one in enumerate(results) if all(one.text != other.text for other in results[:n])]
    return list(by_steps.values())
