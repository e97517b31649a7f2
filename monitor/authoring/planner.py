"""Asking the model for scenarios. Code decides what it may plan, and where each expected result came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pydantic import ValidationError

from monitor.authoring.exploration import Exploration
from monitor.authoring.guards import oversteps
from monitor.authoring.landmarks import is_stable
from monitor.authoring.links import sounds_like_an_action
from monitor.authoring.plan import ExpectedResult, Scenario, Statement, Unusable
from monitor.authoring.plan_tool import WRITE_PLAN, ProposedPlan, ProposedScenario, read_scenario
from monitor.authoring.plan_writer import scenario_markdown
from monitor.authoring.prompting import conversation
from monitor.authoring.quotes import quotes_in
from monitor.authoring.requirements import Requirement
from monitor.authoring.services import AuthoringServices
from monitor.authoring.step_code import as_text
from monitor.authoring.step_data import texts_in
from monitor.authoring.topics import shared_topics
from monitor.authoring.translation import translate
from monitor.domain.placeholders import PLACEHOLDER
from monitor.domain.text import excerpt, has_text, quoted, words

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
