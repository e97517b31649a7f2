"""Asks the model for scenarios. Code decides what it may plan, and where each expected result came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from monitor.authoring.exploration import Exploration, is_stable, shared_topics, sounds_like_an_action
from monitor.authoring.flow_text import RESULT_VERBS, SELF_PROVING_VERBS, as_text, read_step
from monitor.authoring.guards import oversteps
from monitor.authoring.plan import (
    ExpectedResult,
    Scenario,
    Statement,
    StepData,
    Unusable,
    is_simple,
    long_form,
    texts_in,
)
from monitor.authoring.plan_file import scenario_markdown
from monitor.authoring.requirements import Requirement
from monitor.authoring.services import STEP, AuthoringServices, array, conversation, record, tool
from monitor.authoring.translation import quotes_in, translate
from monitor.domain.placeholders import PLACEHOLDER
from monitor.domain.text import excerpt, has_text, quoted, words

_MAX_STEP, _MAX_TITLE = 1000, 60  # characters
_RESULT = record(
    "contradiction",
    check={"type": "object", "description": 'One of expect, reply and judge, such as {"expect": "Paid"}.'},
    requirement={"type": "integer", "description": "The number of its requirement; 0 if it was only observed."},
    contradiction={"type": "string", "description": "What the site does instead, if it disagrees."},
)
_SCENARIO = record(
    "cleanup",
    "requirements",
    requirements=array({"type": "integer"}, "The numbers of all the requirements that it tests."),
    title={"type": "string", "description": "Two to five words."},
    description={"type": "string", "description": "One sentence on what customers can do; alerts quote it."},
    steps=array(STEP, "One action each."),
    expected=array(_RESULT, "What holds after the last step."),
    cleanup=array(STEP, "Steps that remove what the scenario made."),
)
WRITE_PLAN = tool("write_plan", "Give the plan's scenarios.", record(scenarios=array(_SCENARIO, "Ten at most.")))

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


def read_scenario(given: ProposedScenario, clean: Callable[[str], str]) -> Scenario:
    """Scrubbed, and checked as a plan's file is. Raises Unusable."""
    results = [ExpectedResult(one.check) for one in given.expected]
    written = Scenario(given.title, given.description, list(given.steps), results, list(given.cleanup or ()))
    scenario = written.with_texts(clean)
    scenario.title = excerpt(scenario.title, _MAX_TITLE)
    try:
        scenario.steps, scenario.cleanup = list(map(_action, scenario.steps)), list(map(_action, scenario.cleanup))
        scenario.expected = [ExpectedResult(_result(one.statement)) for one in scenario.expected]
    except Unusable as error:
        raise Unusable(f"{quoted(scenario.title)}: {error}") from None
    proves_itself = any(verb in step for step in translate(scenario).steps for verb in SELF_PROVING_VERBS)
    if not scenario.expected and not proves_itself:
        raise Unusable(f"{quoted(scenario.title)}: it has no expected result")
    return scenario


def _action(statement: Statement) -> Statement:
    """Raises Unusable."""
    if isinstance(statement, str):
        return statement
    step = _checked(statement)
    if step.get("login") or any(verb in step for verb in RESULT_VERBS):
        raise Unusable(f"{quoted(as_text(step))} is not only an action; put results in `expected`")
    return step


def _result(statement: Statement) -> Statement:
    """Raises Unusable."""
    if isinstance(statement, str):
        return statement
    [(verb, value)] = (step := _checked(statement)).items()
    if verb != "judge" and not (verb in RESULT_VERBS and is_simple(long_form(value))):
        raise Unusable(f"{quoted(as_text(step))} is not one of the forms that a result may have")
    return step


def _checked(step: StepData) -> StepData:
    code = as_text(step)
    if len(step) != 1 or len(code) > _MAX_STEP:
        raise Unusable(f"{quoted(code)} is not one short step with one verb")
    try:
        return read_step(code)
    except Unusable as error:
        raise Unusable(f"{quoted(code)} is not a valid step: {error}") from None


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
class Planner:
    services: AuthoringServices
    exploration: Exploration
    seed: str
    goal: str
    requirements: list[Requirement]

    def propose(self, planned: list[Scenario], earlier: Proposal | None) -> Proposal:
        """Raises StepFailed when the model cannot be asked."""
        messages = conversation("plan", self._sections(planned, earlier))
        name, arguments = self.services.ask(messages, [WRITE_PLAN], stronger=earlier is not None)
        if name != "write_plan":
            return Proposal(objections=["The model did not call write_plan."])
        try:
            answer = ProposedPlan.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            return Proposal(objections=[f"The call to write_plan was wrong at {first['loc']}: {first['msg']}."])
        said = self.services.scrub(answer.model_dump_json(exclude_defaults=True))
        proposal = Proposal(answer=excerpt(said, _MAX_ANSWER))
        for scenario in answer.scenarios:
            try:
                self._admit(scenario, proposal)
            except Unusable as error:
                proposal.objections.append(f"{self._clean(str(error))}.")
        return proposal

    def _admit(self, given: ProposedScenario, proposal: Proposal) -> None:
        """Raises Unusable if nothing of it may be planned."""
        scenario = read_scenario(given, self._clean)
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
                proposal.objections.append(f"{quoted(scenario.title)}: {as_text(statement)} {why}.")
        if results and not scenario.expected:
            return
        proposal.scenarios.append(scenario)
        statements = [*scenario.steps, *(one.statement for one in scenario.expected)]
        said = "\n".join([*map(as_text, statements), *texts_in(statements)])
        for number, one in enumerate(self.requirements, 1):  # citing is not enough: its own words must be there
            if number in cited and all(has_text(said, quote) for quote in quotes_in(one.text)):
                proposal.covered.add(number)

    def _clean(self, text: str) -> str:
        return excerpt(self.services.without_secrets(text), _MAX_TEXT)

    def _harmful(self, scenario: Scenario) -> Iterator[str]:
        asked = " ".join([self.goal, *(one.text for one in self.requirements)]).strip()
        plain = translate(replace(scenario, expected=[]))
        removes_its_own = "{{ run_id }}" in " ".join(map(as_text, scenario.cleanup))
        cleanup_leave = f"{asked} delete" if removes_its_own else asked
        for steps, leave in ((plain.steps, asked), (plain.cleanup, cleanup_leave)):
            for verb, value in (pair for step in steps for pair in step.items()):
                if verb in ("login", "chat", "expect", "judge") or (asked and verb == "fill"):
                    continue
                only_looks = verb in ("click", "goto") and not sounds_like_an_action(str(value))
                if oversteps(str(value), leave) or not (asked or only_looks):
                    yield f"{verb}: {value}"

    def _is_required(self, result: Statement, number: int, scenario: Scenario) -> bool:
        if not 1 <= number <= len(self.requirements):
            return False
        source = words(" ".join([*(one.text for one in self.requirements), *_typed(scenario)]))
        parts = [words(part) for quote in _quotes(result) for part in PLACEHOLDER.split(quote)[::2]]
        return all(has_text(source, part) for part in parts if part)

    def _was_seen(self, result: Statement, scenario: Scenario) -> bool:
        seen = "\n".join(f"{page.text}\n{page.title}\n{page.address}/" for page in self.exploration.pages)
        quotes = _quotes(result)
        if not quotes:
            return not translate(Scenario("", steps=scenario.steps, expected=[ExpectedResult(result)])).lines("judge")
        return all(one in _typed(scenario) or (has_text(seen, one) and is_stable(one)) for one in quotes)

    def _sections(self, planned: list[Scenario], earlier: Proposal | None) -> dict[str, str]:
        numbered = enumerate(self.requirements, 1)
        sections = {
            "The goal": self.goal,
            "The requirements": "\n".join(f"{n}. [{one.heading}] {one.text}" for n, one in numbered),
            "The set-up": self.seed,
            "Scenarios already planned, which stay": "\n\n".join(map(scenario_markdown, planned))[:_MAX_PLANNED],
        }
        interest = f"{self.goal} {sections['The requirements']}"
        start, *others = self.exploration.pages
        room = _PAGES_BYTES
        for page in [start, *sorted(others, key=lambda one: -shared_topics(one.route[-1], interest))]:
            room -= len(page.view.encode("unicode_escape"))
            title = f"The page after: {'; '.join(map(as_text, page.steps)) or 'the set-up'} (data from the site)"
            sections[title] = page.view if room > 0 else page.view.partition("\n")[0]
        if earlier:
            sections["Your last answer"] = earlier.answer
            sections["What was refused in it; answer again in full"] = "\n".join(earlier.objections[:_MAX_OBJECTIONS])
        return sections


def _quotes(result: Statement) -> list[str]:
    """The words that it says the site shows."""
    if isinstance(result, str):
        return quotes_in(result)
    return quotes_in(result["judge"]) if "judge" in result else list(texts_in(result))


def _typed(scenario: Scenario) -> list[str]:
    return [text for step in translate(scenario).steps for text in texts_in(step.get("fill"))]
