"""A requirements page: its statements, the scenarios that they belong to, and where the site disagrees."""

import re
from dataclasses import dataclass, replace

from bs4 import BeautifulSoup

from monitor.authoring.exploration import Exploration, ExploredPage, page_scenario
from monitor.authoring.markdown import lines_of
from monitor.authoring.plan import ExpectedResult, Scenario, Unusable
from monitor.authoring.plan_file import parse_plan
from monitor.authoring.translation import Sentence, expectation_in, page_expectation, route_of, translate
from monitor.domain.text import has_text, quoted, same_label, words

MAX_CHARACTERS = 12_000
_OPENS_HIDDEN = re.compile(r"<!--|^```|^~~~")  # in a page's text, these are only text
# What is expected after one of these is not on the page as it opens.
_AFTER_AN_ACTION = re.compile(
    r"\b(after|when|once|if|upon|then|sav\w+|submit\w*|add(s|ed|ing)?|creat\w+|delet\w+|send\w*|ask\w*|search\w*|repl\w+)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Requirement:
    heading: str
    text: str


def read_requirements(markdown: str) -> list[Requirement]:
    """Returns a requirement for each sentence. Raises Unusable."""
    found, heading = [], ""
    for line in lines_of(markdown):
        if line.kind == "heading":
            heading = line.text
        elif words(line.text) and not line.text.endswith(":"):
            sentence = Sentence(line.quoting)
            for part in re.split(r"(?<=[.!?])\s+(?=[A-Z])", sentence.masked):
                found.append(Requirement(heading, sentence.unmasked(part, '"').rstrip(".")))
    if not found:
        raise Unusable("it states no requirement")
    if sum(len(requirement.text) for requirement in found) > MAX_CHARACTERS:
        raise Unusable(f"it has more than {MAX_CHARACTERS:,} characters of requirements; plan a part at a time")
    return found


def from_html(html: str) -> str:
    """Turns a saved page into Markdown."""
    soup = BeautifulSoup(html, "html.parser")
    parts = [tag for tag in soup.select("h1, h2, h3, h4, p, li, tr") if not tag.select_one("p, li")]
    texts = [(tag.name, " ".join(tag.get_text().split())) for tag in parts]
    return "\n\n".join(
        f"# {text}" if name.startswith("h") else _OPENS_HIDDEN.sub(r"\\\g<0>", text) for name, text in texts
    )


def attach(requirement: Requirement, scenarios: list[Scenario], exploration: Exploration) -> bool:
    """Adds a requirement that quotes text to the scenario of the page that it names. Returns whether it could."""
    text, own_words = requirement.text, Sentence(requirement.text).masked
    named = [
        page
        for source in (own_words, requirement.heading)
        for page in sorted(exploration.pages[1:], key=lambda page: -len(page.route[-1]))
        if has_text(source, page.route[-1])
    ]
    if not named or _AFTER_AN_ACTION.search(own_words) or not expectation_in(text):
        return False
    fresh = page_scenario(named[0])
    if not (scenario := next((known for known in scenarios if route_of(known.steps) == fresh.steps), None)):
        scenarios.append(scenario := fresh)
    scenario.expected.append(ExpectedResult(text, "requirements"))
    return True


def scenarios_in(markdown: str) -> list[Scenario]:
    """Returns the requirements that are written as plain steps and results already."""
    return [
        replace(scenario, expected=[ExpectedResult(result.statement, "requirements") for result in scenario.expected])
        for scenario in parse_plan(markdown).scenarios
        if scenario.steps and scenario.expected and not translate(scenario).lines("do")
    ]


def split_by_contradiction(scenario: Scenario, exploration: Exploration) -> list[Scenario]:
    """What the site contradicts gets a scenario of its own, so that the rest can still become a flow."""
    route, results = str(route_of(scenario.steps)), scenario.expected
    if last_page := next((page for page in exploration.pages if same_label(str(list(page.steps)), route)), None):
        results = [_compared(result, last_page) for result in results]
    holding = [result for result in results if not result.contradiction]
    failing = [result for result in results if result.contradiction]
    if not holding or not failing:
        return [replace(scenario, expected=results)]
    description = failing[0].statement if isinstance(failing[0].statement, str) else scenario.description
    return [
        replace(scenario, expected=holding),
        replace(scenario, title=f"{scenario.title}, as required", description=description, expected=failing),
    ]


def _compared(result: ExpectedResult, page: ExploredPage) -> ExpectedResult:
    """Where a scenario ends on a page that was seen, code and not the model says whether it has what is required."""
    if result.source != "requirements" or not (wanted := page_expectation(result.statement)):
        return result
    faults = [f"it does not show {quoted(text)}" for text in wanted.get("text", ()) if not has_text(page.text, text)]
    faults += [f"it shows {quoted(text)}" for text in wanted.get("no_text", ()) if has_text(page.text, text)]
    for key, name, seen in (("title", "title", page.title), ("url", "address", page.address)):
        if any(not has_text(seen, text.rstrip("/") or "/") for text in wanted.get(key, ())):
            faults.append(f"its {name} is {quoted(seen)}")
    return replace(result, contradiction=f"when the page was opened, {' and '.join(faults)}" if faults else "")
