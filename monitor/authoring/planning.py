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
from monitor.authoring.flow_text import flow_text, load_draft
from monitor.authoring.outline import observed_scenarios
from monitor.authoring.plan import DEFAULT_SCHEDULE, NO_SEED, Plan, Scenario
from monitor.authoring.planner import Planner, Proposal
from monitor.authoring.requirements import Requirement, attach, set_apart, with_contradictions
from monitor.authoring.seeds import seed_steps
from monitor.authoring.survey import Survey
from monitor.authoring.topics import is_about_chat
from monitor.authoring.translation import translate
from monitor.authoring.workshop import Halted, Workshop
from monitor.domain.text import quoted
from monitor.domain.verdict import StepFailed

_MODEL_TRIES = 2
_LISTED = 15  # links that were left alone


@dataclass(frozen=True)
class Order:
    shop: Workshop
    seed: str
    goal: str
    requirements: list[Requirement]
    given: list[Scenario]  # those that the requirements spell out
    max_pages: int


class Planning(TypedDict, total=False):
    survey: Survey
    scenarios: list[Scenario]
    proposal: Proposal
    tries: int
    plan: Plan


def make_plan(order: Order, say: Callable[[str], None]) -> Plan:
    """Raises Halted if the seed fails, and ConfigError if it does not fit the profile."""
    graph = StateGraph(Planning, context_schema=Order)
    for node in (explore, outline, consult, compose):
        graph.add_node(node)
    graph.add_edge(START, "explore")
    graph.add_edge("explore", "outline")
    for name in ("outline", "consult"):
        graph.add_conditional_edges(name, _consult_or_compose, ["consult", "compose"])
    graph.add_edge("compose", END)
    state: Planning = {}
    with tracing_context(enabled=order.shop.settings.model.tracing):
        for mode, news in graph.compile(name="plan").stream(state, context=order, stream_mode=["custom", "values"]):
            if mode == "custom":
                say(str(news))
            else:
                state = cast(Planning, news)
    return state["plan"]


def explore(state: Planning, runtime: Runtime[Order]) -> Planning:
    order, shop = runtime.context, runtime.context.shop
    runtime.stream_writer(f"Exploring {shop.profile.name}")
    text = flow_text({"profile": shop.profile.name}, seed_steps(order.seed) or [{"goto": "/"}], [])
    flow = load_draft(".explore", text, shop.project)
    flow = flow.model_copy(update={"timeout": flow.timeout + explorer.SECONDS})
    interest = " ".join([order.goal, *(f"{one.heading} {one.text}" for one in order.requirements)])
    seed, tries_chat = () if order.seed == NO_SEED else flow.steps, not order.goal or is_about_chat(interest)
    folder = shop.home.path / "authoring" / f"explore-{shop.profile.name}"
    shutil.rmtree(folder, ignore_errors=True)
    survey = shop.send(partial(explorer.explore, seed, interest, order.max_pages, tries_chat), flow, folder)
    if not isinstance(survey, Survey) or not survey.places:
        assert survey.finding
        raise Halted(replace(survey.finding, description=f"{survey.finding.description} Evidence: {folder}."))
    return {"survey": survey}


def outline(state: Planning, runtime: Runtime[Order]) -> Planning:
    order = runtime.context
    return {"scenarios": [*order.given, *observed_scenarios(state["survey"], order.seed, order.goal)], "tries": 0}


def consult(state: Planning, runtime: Runtime[Order]) -> Planning:
    order, earlier = runtime.context, state.get("proposal")
    runtime.stream_writer("Asking the model again" if earlier else "Asking the model for scenarios")
    planner = Planner(order.shop, state["survey"], order.seed, order.goal, order.requirements)
    try:
        proposal = planner.propose(state["scenarios"], earlier)
    except StepFailed as failed:
        runtime.stream_writer(failed.finding.description)
        kept = earlier or Proposal()
        return {"proposal": replace(kept, objections=[*kept.objections, str(failed)]), "tries": _MODEL_TRIES}
    is_worse = earlier is not None and not proposal.answer
    return {"proposal": earlier if earlier and is_worse else proposal, "tries": state["tries"] + 1}


def compose(state: Planning, runtime: Runtime[Order]) -> Planning:
    order, survey, proposal = runtime.context, state["survey"], state.get("proposal", Proposal())
    scenarios = _merged([*state["scenarios"], *proposal.scenarios])
    open_ones = [one for number, one in enumerate(order.requirements, 1) if number not in proposal.covered]
    open_ones = [one for one in open_ones if not any(one.heading.endswith(given.title) for given in order.given)]
    uncovered = [one.text for one in open_ones if not attach(one, scenarios, survey)]
    planned = [one.steps for one in scenarios]
    bare = [one for one in survey.places[1:] if not one.landmark and list(one.steps) not in planned and not order.goal]
    left = [f"{quoted(label, 60)}: {why}" for label, why in survey.left_alone.items()]
    notes = {
        "Trouble while exploring": survey.troubles,
        "Requirements that no scenario covers" + " (a model may be able to)" * (not order.shop.has_model): uncovered,
        "Left out of the model's answer": proposal.objections,
        "Pages with no lasting text of their own to expect": [" > ".join(place.route) for place in bare],
        "Links that were not followed": left[:_LISTED] + [f"and {len(left) - _LISTED} more"] * (len(left) > _LISTED),
    }
    name = order.shop.profile.name
    settings = {"profile": name, "seed": order.seed, "schedule": DEFAULT_SCHEDULE}
    title = f"Plan for {name}" + f": {order.goal}" * bool(order.goal)
    checked = [part for one in scenarios for part in set_apart(with_contradictions(one, survey))]
    return {"plan": Plan(title, settings, checked, notes)}


def _consult_or_compose(state: Planning, runtime: Runtime[Order]) -> str:
    is_settled = "proposal" in state and not state["proposal"].objections
    return (
        "consult" if runtime.context.shop.has_model and not is_settled and state["tries"] < _MODEL_TRIES else "compose"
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
