"""The scenarios that exploring yields by itself: signing in, the chat, and each page that was reached."""

from monitor.authoring.exploration import Exploration, ExploredPage
from monitor.authoring.landmarks import is_stable
from monitor.authoring.plan import NO_SEED, SIGN_IN, ExpectedResult, Scenario
from monitor.authoring.topics import is_about_chat, shared_topics
from monitor.domain.text import words


def observed_scenarios(exploration: Exploration, seed: str, goal: str) -> list[Scenario]:
    start, *pages = exploration.pages
    scenarios = []
    if seed == SIGN_IN and (not goal or {"sign", "log", "login", "signing"} & set(words(goal).split())):
        results = _observed("The account is signed in", *([] if exploration.shows_account else _shows(start)))
        scenarios.append(Scenario("Sign in", "Customers can sign in.", ["Sign in"], results))
    elif seed == NO_SEED and start.landmark and (not goal or shared_topics(f"home start {start.landmark}", goal)):
        scenarios.append(
            Scenario("Home page", "The home page opens.", ["Open the home page"], _observed(*_shows(start)))
        )
    if exploration.chat and (not goal or is_about_chat(goal)):
        steps = [*exploration.chat.steps, "Send a message in the chat"]
        scenarios.append(Scenario("Chat", "The chat answers a message.", steps, _observed("A correct reply arrives")))
    wanted = [one for one in pages if not goal or shared_topics(f"{one.route[-1]} {one.address} {one.landmark}", goal)]
    return scenarios + [page_scenario(page) for page in wanted if page.landmark]


def page_scenario(page: ExploredPage) -> Scenario:
    label = page.route[-1] if page.route else "Start"
    # What follows the last hidden part of an address is still good.
    address = page.address.rpartition("}}")[2]
    is_telling = address.startswith("/") and is_stable(address) and bool(page.route)
    results = [*_shows(page), *[f'The address contains "{address}"'] * is_telling]
    return Scenario(label, f"The {label} page opens.", list(page.steps), _observed(*results))


def _shows(page: ExploredPage) -> list[str]:
    return [f'The page shows "{page.landmark}"'] if page.landmark else []


def _observed(*results: str) -> list[ExpectedResult]:
    return [ExpectedResult(text, "observed") for text in results]
