"""A requirements page: its statements, the scenarios that they belong to, and where the site disagrees."""

import re
from dataclasses import dataclass, replace

from bs4 import BeautifulSoup

from monitor.authoring.exploration import Exploration, ExploredPage, page_scenario
from monitor.authoring.markdown import lines_of
from monitor.authoring.plan import ExpectData, ExpectedResult, Scenario, Unusable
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
    """One for each sentence. Raises Unusable."""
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
    if sum(len(one.text) for one in found) > MAX_CHARACTERS:
        raise Unusable(f"it has more than {MAX_CHARACTERS:,} characters of requirements; plan a part at a time")
    return found


def from_html(html: str) -> str:
    """A saved page as Markdown."""
    soup = BeautifulSoup(html, "html.parser")
    parts = [tag for tag in soup.select("h1, h2, h3, h4, p, li, tr") if not tag.select_one("p, li")]
    texts = [(tag.name, " ".join(tag.get_text().split())) for tag in parts]
    return "\n\n".join(
        f"# {text}" if name.startswith("h") else _OPENS_HIDDEN.sub(r"\\\g<0>", text) for name, text in texts
    )


def attach(requirement: Requirement, scenarios: list[Scenario], exploration: Exploration) -> bool:
    """Without a model: add it to the scenario of the page that it names, if it quotes what that page shows."""
    text, own_words = requirement.text, Sentence(requirement.text).masked
    named = [
        page
        for source in (own_words, requirement.heading)
        for page in sorted(exploration.pages[1:], key=lambda one: -len(one.route[-1]))
        if has_text(source, page.route[-1])
    ]
    if not named or _AFTER_AN_ACTION.search(own_words) or not expectation_in(text):
        return False
    fresh = page_scenario(named[0])
    if not (scenario := next((one for one in scenarios if route_of(one.steps) == fresh.steps), None)):
        scenarios.append(scenario := fresh)
    scenario.expected.append(ExpectedResult(text, "requirements"))
    return True


def scenarios_in(markdown: str) -> list[Scenario]:
    """Requirements that are written as plain steps and results already."""
    return [
        replace(one, expected=[ExpectedResult(result.statement, "requirements") for result in one.expected])
        for one in parse_plan(markdown).scenarios
        if one.steps and one.expected and not translate(one).lines("do")
    ]


def set_apart(scenario: Scenario) -> list[Scenario]:
    """What the site contradicts gets a scenario of its own, so that the rest can still become a flow."""
    holding = [one for one in scenario.expected if not one.contradiction]
    failing = [one for one in scenario.expected if one.contradiction]
    if not holding or not failing:
        return [scenario]
    description = failing[0].statement if isinstance(failing[0].statement, str) else scenario.description
    return [
        replace(scenario, expected=holding),
        replace(scenario, title=f"{scenario.title}, as required", description=description, expected=failing),
    ]


def with_contradictions(scenario: Scenario, exploration: Exploration) -> Scenario:
    """For a scenario that ends on a page that was seen, code says whether the page has what is required."""
    if not (page := _ends_at(scenario, exploration)):
        return scenario
    checked = [
        replace(one, contradiction=_contradiction(wanted, page))
        if one.source == "requirements" and (wanted := page_expectation(one.statement))
        else one
        for one in scenario.expected
    ]
    return replace(scenario, expected=checked)


def _ends_at(scenario: Scenario, exploration: Exploration) -> ExploredPage | None:
    route = str(route_of(scenario.steps))
    return next((page for page in exploration.pages if same_label(str(list(page.steps)), route)), None)


def _contradiction(wanted: ExpectData, page: ExploredPage) -> str:
    faults = [f"it does not show {quoted(text)}" for text in wanted.get("text", ()) if not has_text(page.text, text)]
    faults += [f"it shows {quoted(text)}" for text in wanted.get("no_text", ()) if has_text(page.text, text)]
    for key, name, seen in (("title", "title", page.title), ("url", "address", page.address)):
        if any(not has_text(seen, text.rstrip("/") or "/") for text in wanted.get(key, ())):
            faults.append(f"its {name} is {quoted(seen)}")
    return f"when the page was opened, {' and '.join(faults)}" if faults else ""
