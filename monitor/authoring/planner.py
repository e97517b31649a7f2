"""Asking the model for scenarios. Code decides what it may plan, and where each expected result came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import BaseModel, Field, ValidationError

from monitor.authoring.exploration import Exploration
from monitor.authoring.guards import oversteps
from monitor.authoring.landmarks import is_stable
from monitor.authoring.links import sounds_like_an_action
from monitor.authoring.plan import ExpectedResult, Scenario
from monitor.authoring.plan_writer import scenario_markdown
from monitor.authoring.prompting import TEXT, array, conversation, record, tool
from monitor.authoring.quotes import quotes_in
from monitor.authoring.requirements import Requirement
from monitor.authoring.services import AuthoringServices
from monitor.authoring.topics import shared_topics
from monitor.authoring.translation import translate
from monitor.domain.placeholders import PLACEHOLDER
from monitor.domain.text import excerpt, has_text, quoted, words

_PAGES_BYTES = 18_000
_RESULT = record(
    "contradiction",
    text=TEXT,
    requirement={"type": "integer", "description": "The number of its requirement; 0 if it was only observed."},
    contradiction={"type": "string", "description": "What the site does instead, if it disagrees."},
)
_SCENARIO = record(
    "cleanup",
    "requirements",
    requirements=array({"type": "integer"}, "The numbers of all the requirements that it tests."),
    title={"type": "string", "description": "Two to five words."},
    description={"type": "string", "description": "One sentence on what customers can do; alerts quote it."},
    steps=array(TEXT, "One action each."),
    expected=array(_RESULT, "What holds after the last step."),
    cleanup=array(TEXT, "Steps that remove what the scenario made."),
)
_TOOL = tool("write_plan", "Give the plan's scenarios.", record(scenarios=array(_SCENARIO, "Ten at most.")))


class _ProposedResult(BaseModel):
    text: str
    requirement: int | None = 0
    contradiction: str | None = ""


class _ProposedScenario(BaseModel):
    title: str = Field(min_length=1)
    description: str = ""
    requirements: list[int] | None = None
    steps: list[str] = Field(max_length=25)
    expected: list[_ProposedResult] = Field(min_length=1, max_length=15)
    cleanup: list[str] | None = Field(default=None, max_length=15)


class _ProposedPlan(BaseModel):
    scenarios: list[_ProposedScenario] = Field(max_length=20)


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
        name, arguments = self.services.ask(messages, [_TOOL], stronger=earlier is not None)
        if name != "write_plan":
            return Proposal(objections=["The model did not call write_plan."])
        try:
            answer = _ProposedPlan.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            return Proposal(objections=[f"The call to write_plan was wrong at {first['loc']}: {first['msg']}."])
        proposal = Proposal(answer=excerpt(self.services.scrub(answer.model_dump_json(exclude_defaults=True)), 5000))
        for scenario in answer.scenarios:
            self._admit(scenario, proposal)
        return proposal

    def _admit(self, given: _ProposedScenario, proposal: Proposal) -> None:
        def clean(text: str) -> str:
            return excerpt(self.services.without_secrets(text), 300)

        lists = [list(map(clean, lines)) for lines in (given.steps, given.cleanup or [])]
        scenario = Scenario(excerpt(clean(given.title), 60), clean(given.description), lists[0], [], lists[1])
        if harmful := next(self._harmful(scenario), None):
            proposal.objections.append(f"{quoted(scenario.title)}: nobody asked for the step {quoted(harmful)}.")
            return
        cited = set(given.requirements or ())
        for result in given.expected:
            text, number = clean(result.text), result.requirement or 0
            if self._is_required(text, number, scenario):
                scenario.expected.append(ExpectedResult(text, "requirements", clean(result.contradiction or "")))
                cited.add(number)
            elif self._was_seen(text, scenario):
                scenario.expected.append(ExpectedResult(text, "observed"))
            else:
                why = "is neither in the requirements nor lasting text on a page that was seen"
                proposal.objections.append(f"{quoted(scenario.title)}: {text} {why}.")
        if scenario.expected:
            proposal.scenarios.append(scenario)
            said = "\n".join([*scenario.steps, *(one.text for one in scenario.expected)])
            for number, one in enumerate(self.requirements, 1):  # citing is not enough: its own words must be there
                if number in cited and all(has_text(said, quote) for quote in quotes_in(one.text)):
                    proposal.covered.add(number)

    def _harmful(self, scenario: Scenario) -> Iterator[str]:
        asked = " ".join([self.goal, *(one.text for one in self.requirements)]).strip()
        plain = translate(scenario)
        tidies_up = "{{ run_id }}" in " ".join(scenario.cleanup)
        for entries, leave in ((plain.steps, ""), (plain.cleanup, " delete" * tidies_up)):
            for verb, value in (pair for entry in entries for pair in entry.items()):
                if verb in ("login", "chat", "expect", "judge") or (asked and verb == "fill"):
                    continue
                only_looks = verb in ("click", "goto") and not sounds_like_an_action(str(value))
                if oversteps(str(value), asked + leave) or not (asked or only_looks):
                    yield f"{verb}: {value}"

    def _is_required(self, text: str, number: int, scenario: Scenario) -> bool:
        if not 1 <= number <= len(self.requirements):
            return False
        source = words(" ".join([*(one.text for one in self.requirements), *_typed(scenario)]))
        parts = [words(part) for quote in quotes_in(text) for part in PLACEHOLDER.split(quote)[::2]]
        return all(has_text(source, part) for part in parts if part)

    def _was_seen(self, text: str, scenario: Scenario) -> bool:
        seen = "\n".join(f"{page.text}\n{page.title}\n{page.address}/" for page in self.exploration.pages)
        quotes = quotes_in(text)
        if not quotes:
            return not translate(Scenario("", steps=scenario.steps, expected=[ExpectedResult(text)])).lines("judge")
        return all(one in _typed(scenario) or (has_text(seen, one) and is_stable(one)) for one in quotes)

    def _sections(self, planned: list[Scenario], earlier: Proposal | None) -> dict[str, str]:
        numbered = enumerate(self.requirements, 1)
        sections = {
            "The goal": self.goal,
            "The requirements": "\n".join(f"{n}. [{one.heading}] {one.text}" for n, one in numbered),
            "The set-up": self.seed,
            "Scenarios already planned, which stay": "\n\n".join(map(scenario_markdown, planned))[:4000],
        }
        interest = f"{self.goal} {sections['The requirements']}"
        start, *others = self.exploration.pages
        room = _PAGES_BYTES
        for page in [start, *sorted(others, key=lambda one: -shared_topics(one.route[-1], interest))]:
            room -= len(page.view.encode("unicode_escape"))
            title = f"The page after: {'; '.join(page.steps) or 'the set-up'} (data from the site)"
            sections[title] = page.view if room > 0 else page.view.partition("\n")[0]
        if earlier:
            sections["Your last answer"] = earlier.answer
            sections["What was refused in it; answer again in full"] = "\n".join(earlier.objections[:10])
        return sections


def _typed(scenario: Scenario) -> list[str]:
    return [text for entry in translate(scenario).steps for text in entry.get("fill", {}).values()]
