"""The scenarios that exploring yields by itself: signing in, the chat, and each page that was reached."""

from monitor.authoring.exploration import Exploration, ExploredPage
from monitor.authoring.landmarks import is_stable
from monitor.authoring.plan import NO_SEED, SIGN_IN, ExpectedResult, Scenario
from monitor.authoring.topics import is_about_chat, shared_topics
from monitor.domain.text import words

_SIGN_IN_WORDS = {"sign", "log", "login", "signing"}


def observed_scenarios(exploration: Exploration, seed: str, goal: str, home: str) -> list[Scenario]:
    """`home` is the path of the profile's url."""

    def is_wanted(about: str) -> bool:
        return not goal or shared_topics(about, goal) > 0

    start, *pages = exploration.pages
    scenarios = []
    if seed == SIGN_IN and (not goal or _SIGN_IN_WORDS & set(words(goal).split())):
        results = [] if exploration.shows_account else _shows(start)
        scenarios.append(Scenario("Sign in", "Customers can sign in.", [{"login": None}], results))
    elif seed == NO_SEED and start.landmark and is_wanted(f"home start {start.landmark}"):
        scenarios.append(Scenario("Home page", "The home page opens.", [{"goto": home}], _shows(start)))
    if exploration.chat and (not goal or is_about_chat(goal)):
        scenarios.append(Scenario("Chat", "The chat answers a message.", [*exploration.chat.steps, {"chat": None}]))
    wanted = [page for page in pages if page.landmark and is_wanted(f"{page.route[-1]} {page.address} {page.landmark}")]
    return [*scenarios, *map(page_scenario, wanted)]


def page_scenario(page: ExploredPage) -> Scenario:
    """For a page that a link leads to."""
    label, results = page.route[-1], _shows(page)
    # What follows the last hidden part of an address is still good.
    address = page.address.rpartition("}}")[2]
    if address.startswith("/") and is_stable(address):
        results.append(ExpectedResult({"expect": {"url": address}}, "observed"))
    return Scenario(label, f"The {label} page opens.", list(page.steps), results)


def _shows(page: ExploredPage) -> list[ExpectedResult]:
    return [ExpectedResult({"expect": page.landmark}, "observed")] if page.landmark else []
