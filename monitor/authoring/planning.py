"""The graph behind `synthmon plan`: explore, outline, consult the model, and hold the site to its requirements.

The model only proposes scenarios. Code decides what it may plan, and where each expected result came from.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypedDict, cast

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langsmith import tracing_context
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from monitor.authoring import explorer, plan
from monitor.authoring.drafts import seed_steps
from monitor.authoring.exploration import (
    Exploration,
    is_about_chat,
    is_stable,
    observed_scenarios,
    shared_topics,
    sounds_like_an_action,
)
from monitor.authoring.guards import has_unasked_effects
from monitor.authoring.plan import ExpectedResult, Scenario, ScenarioPlan, Statement, StepData, Unusable
from monitor.authoring.plan_file import scenario_markdown
from monitor.authoring.requirements import Requirement, attach, split_by_contradiction
from monitor.authoring.services import STEP, AuthoringServices, Halted, array
from monitor.authoring.translation import is_about_reply, page_expectation, quotes_in, route_of, translate
from monitor.domain.placeholders import PLACEHOLDER
from monitor.domain.text import excerpt, has_text, quoted, words
from monitor.domain.verdict import StepFailed
from monitor.pilots.model import record, tool

_MAX_STEP, _MAX_TITLE = 1000, 60  # characters
_RESULT = record(
    optional=["contradiction"],
    check={"type": "object", "description": 'One of expect, reply and judge, such as {"expect": "Paid"}.'},
    requirement={"type": "integer", "description": "The number of its requirement; 0 if it was only observed."},
    contradiction={"type": "string", "description": "What the site does instead, if it disagrees."},
)
_SCENARIO = record(
    optional=["cleanup", "requirements"],
    requirements=array({"type": "integer"}, "The numbers of all the requirements that it tests."),
    title={"type": "string", "description": "Two to five words."},
    description={"type": "string", "description": "One sentence on what customers can do; alerts quote it."},
    steps=array(STEP, "One action each."),
    expected=array(_RESULT, "What holds after the last step."),
    cleanup=array(STEP, "Steps that remove what the scenario made."),
)
_WRITE_PLAN = tool("write_plan", "Give the plan's scenarios.", scenarios=array(_SCENARIO, "Ten at most."))

# Too shallow for a chat message's own `expect`, whose text would escape the test of where it came from.
_Values = str | int | float | list[str]
_ProposedStatement = str | dict[str, _Values | dict[str, _Values] | None]


class _ProposedResult(BaseModel):
    check: _ProposedStatement = Field(validation_alias=AliasChoices("check", "text"))
    requirement: int | None = 0
    contradiction: str | None = ""


class ProposedScenario(BaseModel):
    title: str = Field(min_length=1)
    description: str = ""
    requirements: list[int] | None = None
    steps: list[_ProposedStatement] = Field(max_length=25)
    expected: list[_ProposedResult] = Field(default=[], max_length=15)
    cleanup: list[_ProposedStatement] | None = Field(default=None, max_length=15)


class ProposedPlan(BaseModel):
    scenarios: list[ProposedScenario] = Field(max_length=20)


def _read_scenario(given: ProposedScenario, clean: Callable[[str], str]) -> Scenario:
    """Scrubs a scenario that the model gave, and checks it as a plan's file is checked. Raises Unusable."""
    results = [ExpectedResult(result.check) for result in given.expected]
    written = Scenario(given.title, given.description, list(given.steps), results, list(given.cleanup or ()))
    scenario = written.with_texts(clean)
    scenario.title = excerpt(scenario.title, _MAX_TITLE)
    with plan.errors_about(quoted(scenario.title)):
        scenario.steps, scenario.cleanup = list(map(_action, scenario.steps)), list(map(_action, scenario.cleanup))
        scenario.expected = [ExpectedResult(_result(result.statement)) for result in scenario.expected]
    proves_itself = any(verb in step for step in translate(scenario).steps for verb in plan.SELF_PROVING_VERBS)
    if not scenario.expected and not proves_itself:
        raise Unusable(f"{quoted(scenario.title)}: it has no expected result")
    return scenario


def _action(statement: Statement) -> Statement:
    if isinstance(statement, str):
        return statement
    step = _checked(statement)
    if step.get("login") or any(verb in step for verb in plan.RESULT_VERBS):
        raise Unusable(f"{quoted(plan.as_text(step))} is not only an action; put results in `expected`")
    return step


def _result(statement: Statement) -> Statement:
    if isinstance(statement, str):
        return statement
    [(verb, value)] = (step := _checked(statement)).items()
    if verb != "judge" and not (verb in plan.RESULT_VERBS and plan.is_simple(plan.long_form(value))):
        raise Unusable(f"{quoted(plan.as_text(step))} is not one of the forms that a result may have")
    return step


def _checked(step: StepData) -> StepData:
    code = plan.as_text(step)
    if len(step) != 1 or len(code) > _MAX_STEP:
        raise Unusable(f"{quoted(code)} is not one short step with one verb")
    with plan.errors_about(f"{quoted(code)} is not a valid step"):
        if plan.is_by_hand_only(step):
            raise Unusable("it is written by hand and never generated; use the page")
        return plan.read_step(code)


_PAGES_BYTES = 18_000
_MAX_PLANNED, _MAX_ANSWER, _MAX_TEXT = 4000, 5000, 300  # characters
_MAX_OBJECTIONS = 10


@dataclass
class Proposal:
    scenarios: list[Scenario] = field(default_factory=list)
    covered: set[int] = field(default_factory=set)  # requirements, counted from 1
    objections: list[str] = field(default_factory=list)  # to what was left out
    answer: str = ""


@dataclass(frozen=True)
class PlanningContext:
    services: AuthoringServices
    seed: str
    goal: str
    requirements: list[Requirement]
    given: list[Scenario]  # those that the requirements spell out
    max_pages: int
    say: Callable[[str], None]  # tells the user how it is going


@dataclass(frozen=True)
class Planner:
    context: PlanningContext
    exploration: Exploration

    def propose(self, planned: list[Scenario], earlier: Proposal | None) -> Proposal:
        """Asks the model for scenarios, and keeps those that may be planned. Raises StepFailed if it cannot ask."""
        sections = self._sections(planned, earlier)
        name, arguments = self.context.services.ask("plan", sections, [_WRITE_PLAN], stronger=earlier is not None)
        if name != "write_plan":
            return Proposal(objections=["The model did not call write_plan."])
        try:
            answer = ProposedPlan.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            return Proposal(objections=[f"The call to write_plan was wrong at {first['loc']}: {first['msg']}."])
        said = self.context.services.scrub(answer.model_dump_json(exclude_defaults=True))
        proposal = Proposal(answer=excerpt(said, _MAX_ANSWER))
        for scenario in answer.scenarios:
            try:
                self._admit(scenario, proposal)
            except Unusable as error:
                proposal.objections.append(f"{self._clean(str(error))}.")
        return proposal

    def _admit(self, given: ProposedScenario, proposal: Proposal) -> None:
        """Adds as much of a scenario to the proposal as may be planned. Raises Unusable if nothing of it may."""
        scenario = _read_scenario(given, self._clean)
        if harmful := next(self._harmful(scenario), None):
            raise Unusable(f"{quoted(scenario.title)}: nobody asked for the step {quoted(harmful)}")
        cited, results, scenario.expected = set(given.requirements or ()), scenario.expected, []
        for result, claimed in zip(results, given.expected, strict=True):
            statement, number = result.statement, claimed.requirement or 0
            if self._is_required(statement, number, scenario):
                contradiction = self._clean(claimed.contradiction or "")
                scenario.expected.append(ExpectedResult(statement, "requirements", contradiction))
                cited.add(number)
            elif self._was_seen(statement, scenario):
                scenario.expected.append(ExpectedResult(statement, "observed"))
            else:
                why = "is neither in the requirements nor lasting text on a page that was seen"
                proposal.objections.append(f"{quoted(scenario.title)}: {plan.as_text(statement)} {why}.")
        if results and not scenario.expected:
            return
        proposal.scenarios.append(scenario)
        statements = [*scenario.steps, *(result.statement for result in scenario.expected)]
        said = "\n".join([*map(plan.as_text, statements), *plan.texts_in(statements)])
        # Citing a requirement is not enough: its own words must be there.
        for number, requirement in enumerate(self.context.requirements, 1):
            if number in cited and all(has_text(said, quote) for quote in quotes_in(requirement.text)):
                proposal.covered.add(number)

    def _clean(self, text: str) -> str:
        return excerpt(self.context.services.without_secrets(text), _MAX_TEXT)

    def _harmful(self, scenario: Scenario) -> Iterator[str]:
        asked = " ".join([self.context.goal, *(requirement.text for requirement in self.context.requirements)]).strip()
        plain = translate(replace(scenario, expected=[]))
        removes_its_own = "{{ run_id }}" in " ".join(map(plan.as_text, scenario.cleanup))
        allowed_in_cleanup = f"{asked} delete" if removes_its_own else asked
        for steps, allowed in ((plain.steps, asked), (plain.cleanup, allowed_in_cleanup)):
            for verb, value in (pair for step in steps for pair in step.items()):
                file = str(value.get("attach", "")) if verb == "chat" and isinstance(value, dict) else ""
                if file.lower() not in ("", "true", "false") and file not in asked:
                    yield f"chat with the file {file}"
                if verb in ("login", "chat", "expect", "judge") or (asked and verb == "fill"):
                    continue
                only_looks = verb in ("click", "goto") and not sounds_like_an_action(str(value))
                if has_unasked_effects(str(value), allowed) or not (asked or only_looks):
                    yield f"{verb}: {value}"

    def _is_required(self, result: Statement, number: int, scenario: Scenario) -> bool:
        if not 1 <= number <= len(self.context.requirements):
            return False
        source = words(" ".join([*(requirement.text for requirement in self.context.requirements), *_typed(scenario)]))
        parts = [words(part) for quote in _quotes(result) for part in PLACEHOLDER.split(quote)[::2]]
        return all(has_text(source, part) for part in parts if part)

    def _was_seen(self, result: Statement, scenario: Scenario) -> bool:
        seen = "\n".join(f"{page.text}\n{page.title}\n{page.address}/" for page in self.exploration.pages)
        quotes = _quotes(result)
        if not quotes:
            return not translate(Scenario("", steps=scenario.steps, expected=[ExpectedResult(result)])).lines("judge")
        return all(quote in _typed(scenario) or (has_text(seen, quote) and is_stable(quote)) for quote in quotes)

    def _sections(self, planned: list[Scenario], earlier: Proposal | None) -> dict[str, str]:
        numbered = enumerate(self.context.requirements, 1)
        sections = {
            "The goal": self.context.goal,
            "The requirements": "\n".join(f"{number}. [{item.heading}] {item.text}" for number, item in numbered),
            "The set-up": self.context.seed,
            "Scenarios already planned, which stay": "\n\n".join(map(scenario_markdown, planned))[:_MAX_PLANNED],
        }
        interest = f"{self.context.goal} {sections['The requirements']}"
        start, *others = self.exploration.pages
        room = _PAGES_BYTES
        for page in [start, *sorted(others, key=lambda page: -shared_topics(page.route[-1], interest))]:
            room -= len(page.view.encode("unicode_escape"))
            title = f"The page after: {'; '.join(map(plan.as_text, page.steps)) or 'the set-up'} (data from the site)"
            sections[title] = page.view if room > 0 else page.view.partition("\n")[0]
        if earlier:
            sections["Your last answer"] = earlier.answer
            sections["What was refused in it; answer again in full"] = "\n".join(earlier.objections[:_MAX_OBJECTIONS])
        return sections


def _quotes(result: Statement) -> list[str]:
    """Returns the words that a result says the site shows."""
    if isinstance(result, str):
        return quotes_in(result)
    return quotes_in(result["judge"]) if "judge" in result else list(plan.texts_in(result))


def _typed(scenario: Scenario) -> list[str]:
    return [text for step in translate(scenario).steps for text in plan.texts_in(step.get("fill"))]


_MODEL_TRIES = 2
_MAX_SKIPPED_LINKS = 15  # that the notes list
_LABEL_LENGTH = 60


class PlanningState(TypedDict, total=False):
    exploration: Exploration
    scenarios: list[Scenario]
    proposal: Proposal
    tries: int
    plan: ScenarioPlan


def make_plan(context: PlanningContext) -> ScenarioPlan:
    """Runs the graph. Raises Halted if the seed fails, and ConfigError if the seed does not fit the profile."""
    graph = StateGraph(PlanningState, context_schema=PlanningContext)
    for node in (explore, outline, consult, compose):
        graph.add_node(node)
    graph.add_edge(START, "explore")
    graph.add_edge("explore", "outline")
    for name in ("outline", "consult"):
        graph.add_conditional_edges(name, _consult_or_compose, ["consult", "compose"])
    graph.add_edge("compose", END)
    with tracing_context(enabled=context.services.settings.model.tracing):
        return cast(ScenarioPlan, graph.compile(name="plan").invoke(PlanningState(), context=context)["plan"])


def explore(state: PlanningState, runtime: Runtime[PlanningContext]) -> PlanningState:
    context, services = runtime.context, runtime.context.services
    context.say(f"Exploring {services.profile.name}")
    text = plan.flow_text({"profile": services.profile.name}, seed_steps(context.seed) or [{"goto": "/"}], [])
    flow = plan.load_draft(".explore", text, services.project)
    flow = flow.model_copy(update={"timeout": flow.timeout + explorer.SECONDS})
    interest = " ".join([context.goal, *(f"{item.heading} {item.text}" for item in context.requirements)])
    seed = () if context.seed == plan.NO_SEED else flow.steps
    tries_chat = not context.goal or is_about_chat(interest)
    folder = services.home.path / "authoring" / f"explore-{services.profile.name}"
    shutil.rmtree(folder, ignore_errors=True)
    procedure = partial(explorer.explore, seed, interest, context.max_pages, tries_chat)
    exploration = services.run_in_worker(procedure, flow, folder)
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
    context.say("Asking the model again" if earlier else "Asking the model for scenarios")
    try:
        proposal = Planner(context, state["exploration"]).propose(state["scenarios"], earlier)
    except StepFailed as failed:
        context.say(failed.finding.description)
        kept = earlier or Proposal()
        return {"proposal": replace(kept, objections=[*kept.objections, str(failed)]), "tries": _MODEL_TRIES}
    is_worse = earlier is not None and not proposal.answer
    return {"proposal": earlier if earlier and is_worse else proposal, "tries": state["tries"] + 1}


def compose(state: PlanningState, runtime: Runtime[PlanningContext]) -> PlanningState:
    context, exploration, proposal = runtime.context, state["exploration"], state.get("proposal", Proposal())
    scenarios = _merged([*state["scenarios"], *proposal.scenarios])
    uncovered = []
    for number, requirement in enumerate(context.requirements, 1):
        is_spelled_out = any(requirement.heading.endswith(given.title) for given in context.given)
        if number not in proposal.covered and not is_spelled_out and not attach(requirement, scenarios, exploration):
            uncovered.append(requirement.text)
    advice = "" if context.services.has_model else " (a model may be able to)"
    notes = {
        "Trouble while exploring": exploration.problems,
        f"Requirements that no scenario covers{advice}": uncovered,
        "Left out of the model's answer": proposal.objections,
        "Pages with no lasting text of their own to expect": [] if context.goal else _unplanned(exploration, scenarios),
        "Links that were not followed": _skipped_links(exploration),
    }
    name = context.services.profile.name
    settings = {"profile": name, "seed": context.seed, "schedule": plan.DEFAULT_SCHEDULE}
    title = f"Plan for {name}: {context.goal}" if context.goal else f"Plan for {name}"
    checked = [part for scenario in _merged(scenarios) for part in split_by_contradiction(scenario, exploration)]
    return {"plan": ScenarioPlan(title, settings, checked, notes)}


def _consult_or_compose(state: PlanningState, runtime: Runtime[PlanningContext]) -> str:
    is_settled = "proposal" in state and not state["proposal"].objections
    may_ask = runtime.context.services.has_model and state["tries"] < _MODEL_TRIES
    return "consult" if may_ask and not is_settled else "compose"


def _unplanned(exploration: Exploration, scenarios: list[Scenario]) -> list[str]:
    routes = [route_of(scenario.steps) for scenario in scenarios]
    bare = [page for page in exploration.pages[1:] if not page.landmark]
    return [" > ".join(page.route) for page in bare if list(page.steps) not in routes]


def _skipped_links(exploration: Exploration) -> list[str]:
    lines = [f"{quoted(label, _LABEL_LENGTH)}: {why}" for label, why in exploration.skipped_links.items()]
    more = len(lines) - _MAX_SKIPPED_LINKS
    return [*lines[:_MAX_SKIPPED_LINKS], f"and {more} more"] if more > 0 else lines


def _merged(scenarios: list[Scenario]) -> list[Scenario]:
    """Joins the scenarios that have the same steps. A result that is both required and observed counts as required."""
    by_route: dict[str, Scenario] = {}
    for scenario in scenarios:
        known = by_route.setdefault(str(route_of(scenario.steps)).casefold(), scenario)
        by_meaning: dict[str, ExpectedResult] = {}
        for result in sorted(known.expected + scenario.expected, key=lambda result: result.source != "requirements"):
            by_meaning.setdefault(_meaning(result.statement), result)
        known.expected = list(by_meaning.values())
    return list(by_route.values())


def _meaning(result: Statement) -> str:
    """Returns a key that is the same for a sentence and for the `expect` that it comes to."""
    is_of_reply = isinstance(result, str) and is_about_reply(result)
    return str(result if is_of_reply else page_expectation(result) or result)
