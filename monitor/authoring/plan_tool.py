"""The tool by which the model gives scenarios, and reading its answer."""

from collections.abc import Callable

from pydantic import AliasChoices, BaseModel, Field

from monitor.authoring.plan import ExpectedResult, Scenario, Statement, Unusable
from monitor.authoring.prompting import STEP, array, record, tool
from monitor.authoring.step_code import RESULT_VERBS, SELF_PROVING_VERBS, as_text, read_step
from monitor.authoring.step_data import StepData, is_simple, long_form
from monitor.authoring.translation import translate
from monitor.domain.text import excerpt, quoted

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
