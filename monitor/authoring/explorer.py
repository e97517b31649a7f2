"""In a worker: a bounded walk over a site's main pages.

Pages are opened by their address and never by a click, so no script of a link runs and nothing is submitted.
"""

from dataclasses import dataclass, field, replace
from typing import TypedDict
from urllib.parse import urlsplit

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from monitor.authoring import links
from monitor.authoring.landmarks import landmark
from monitor.authoring.survey import Place, Survey
from monitor.authoring.topics import is_about_chat, shared_topics
from monitor.authoring.walk import OPEN_THE_SITE, Walk, note
from monitor.browser import capture
from monitor.checks import login, notices
from monitor.checks.forms import has_other_purpose
from monitor.checks.meaning import things
from monitor.domain import awake
from monitor.domain.page import Control, Page
from monitor.domain.placeholders import expand, names_in
from monitor.domain.script import Purpose
from monitor.domain.steps import Chat, Goto, Step
from monitor.domain.text import quoted, same_label
from monitor.domain.verdict import Cause, Verdict
from monitor.graph.context import Attempt
from monitor.pilots import builtin, view
from monitor.pilots.eligible import eligible
from monitor.pilots.selector import Selector

SECONDS = 180
_DEPTH = 2
_VIEW_BYTES = 4000
_CHAT = Chat(name="chat", rounds=(1, 1), reply_timeout=45, timeout=8)


@dataclass(frozen=True)
class Lead:
    url: str
    route: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    via: tuple[Page, ...] = ()
    in_menu: bool = False


@dataclass
class Expedition:
    walk: Walk
    seed: tuple[Step, ...]
    interest: str  # pages about this come first
    tries_chat: bool
    survey: Survey = field(default_factory=Survey)
    leads: list[Lead] = field(default_factory=list)
    known: set[str] = field(default_factory=set)
    barred: set[str] = field(default_factory=set)  # addresses that do harm, under whatever label they come
    chats: list[tuple[bool, str, Place]] = field(default_factory=list)  # whether a box shows, and where


class Tour(TypedDict):
    pages_left: int
    until: float  # on the `awake` clock


def explore(seed: tuple[Step, ...], interest: str, max_pages: int, tries_chat: bool, attempt: Attempt) -> Survey:
    graph = StateGraph(Tour, context_schema=Expedition)
    for node in (set_out, visit, try_chat):
        graph.add_node(node)
    graph.add_edge(START, "set_out")
    for name in ("set_out", "visit"):
        graph.add_conditional_edges(name, _onward, ["visit", "try_chat", END])
    graph.add_edge("try_chat", END)
    trip = Expedition(Walk(attempt), seed, interest, tries_chat)
    graph.compile(name="explore").invoke(Tour(pages_left=max_pages, until=0), context=trip)
    trip.survey.left_alone |= {lead.route[-1]: "exploring had reached its limit" for lead in trip.leads}
    return trip.survey


def set_out(state: Tour, runtime: Runtime[Expedition]) -> Tour:
    trip, attempt = runtime.context, runtime.context.walk.attempt
    steps = trip.seed or (OPEN_THE_SITE,)
    if all(note(trip.survey, trip.walk.take(*pair)) for pair in zip(steps, [*steps[1:], _CHAT], strict=True)):
        page = trip.walk.settled()
        trip.known |= {links.place_of(page.url), links.place_of(attempt.vault.scrub(attempt.site.url))}
        outside = tuple(attempt.signed_out_pages)
        trip.survey.shows_account = bool(outside) and login.shows_account(
            page, outside, awaited=_finds(Purpose.MESSAGE, page)
        )
        # Some apps keep their session in the page, and would lose it by a reload.
        again = page if trip.seed else _open(trip, page.url, "the start page", again=True)
        _record(trip, Lead(page.url, via=outside), page, again or page)
    return {"pages_left": state["pages_left"] - 1, "until": awake.now() + SECONDS}


def visit(state: Tour, runtime: Runtime[Expedition]) -> dict[str, int]:
    trip = runtime.context
    lead = max(trip.leads, key=lambda one: (shared_topics(one.route[-1], trip.interest), -len(one.route), one.in_menu))
    trip.leads.remove(lead)
    if page := _open(trip, lead.url, lead.route[-1]):
        arrived = links.place_of(page.url)
        if _asks_to_sign_in(page) and not _asks_to_sign_in(lead.via[-1]):
            trip.survey.troubles.append(f"{quoted(lead.route[-1])} asks for a sign-in when opened by its address.")
            return {"pages_left": 0 if trip.seed else state["pages_left"] - 1}
        if not trip.walk.attempt.site.is_home(page.origin):
            trip.survey.left_alone[lead.route[-1]] = links.AWAY
        elif complaint := _complaint(page):
            trip.survey.troubles.append(f"{quoted(lead.route[-1])} shows {quoted(complaint)}.")
        elif arrived == links.place_of(lead.url) or arrived not in trip.known:
            trip.known.add(arrived)
            # A second load shows which of its words are drawn by lot.
            _record(trip, lead, page, _open(trip, lead.url, lead.route[-1], again=True))
    return {"pages_left": state["pages_left"] - 1}


def try_chat(state: Tour, runtime: Runtime[Expedition]) -> dict[str, int]:
    trip = runtime.context
    _, url, place = max(trip.chats, key=lambda one: one[0])
    if trip.walk.settled().url == url or _open(trip, url, place.route[-1] if place.route else "the start page"):
        finding = trip.walk.take(_CHAT).finding
        trip.survey.chat = None if finding and finding.cause == Cause.CONTROL_MISSING else place
        trip.survey.troubles += [f"The chat failed: {finding.description}"] if finding and trip.survey.chat else []
    return {}


def _onward(state: Tour, runtime: Runtime[Expedition]) -> str:
    trip = runtime.context
    if not trip.survey.passed or trip.walk.attempt.frozen:
        return END
    if trip.leads and state["pages_left"] > 0 and awake.now() < state["until"]:
        return "visit"
    return "try_chat" if trip.chats and trip.tries_chat else END


def _open(trip: Expedition, url: str, label: str, *, again: bool = False) -> Page | None:
    # A username such as `admin` is scrubbed from the site's own addresses too.
    path = expand(url, {"username": trip.walk.attempt.site.username or ""})
    ran = trip.walk.take(Goto(name=f"{'reload' if again else 'open'} {label}", path=path))
    if not ran.finding:
        return trip.walk.settled()
    trip.survey.troubles.append(f"{quoted(label)} did not open: {ran.finding.description}")
    if ran.result.verdict != Verdict.UNHEALTHY:  # turned away, or without a browser
        trip.leads.clear()
        trip.chats.clear()
    return None


def _record(trip: Expedition, lead: Lead, page: Page, again: Page | None) -> None:
    if not again:
        return
    label = lead.route[-1] if lead.route else ""
    url = urlsplit(page.url)
    place = Place(
        route=lead.route,
        steps=lead.steps,
        address=links.place_of(url._replace(query=url.query if page.url == lead.url else "").geturl()),
        title=page.title,
        text=page.text,
        view=view.render(page, _VIEW_BYTES),
        landmark=landmark(page, again, lead.via, label),
    )
    trip.survey.places.append(place)
    headings = " ".join([label, *(block.text for block in page.blocks if block.heading)])
    # Deeper in a site, a message box may well write to a person.
    has_box = _finds(Purpose.MESSAGE, page) and (not lead.route or "chat" in things(headings))
    if has_box or (not lead.route and (_finds(Purpose.LAUNCHER, page) or is_about_chat(trip.interest))):
        trip.chats.append((has_box, page.url, place))
    if len(lead.route) < _DEPTH:
        _gather(trip, replace(lead, via=(*lead.via, page) if lead.route else (page,)), again)


def _gather(trip: Expedition, here: Lead, page: Page) -> None:
    """`page` is the one that the browser shows."""
    attempt = trip.walk.attempt
    trip.barred |= {links.place_of(one.href) for one in page.controls if one.href and links.is_dangerous(one)}
    trip.leads = [lead for lead in trip.leads if links.place_of(lead.url) not in trip.barred]
    for link in page.controls:
        in_menu, place = link.region in ("nav", "header", "aside"), links.place_of(link.href)
        is_content = here.route and not in_menu and not shared_topics(link.name, trip.interest)
        if not link.href or link.disabled or is_content or (place in trip.known and link.origin in link.href):
            continue
        why = links.objection(link, page, attempt.site)
        is_barred = place in trip.barred or names_in(link.href) - {"username"}
        if not why and (is_barred or links.does_more(capture.html(attempt.tab, link))):
            why = links.ACTS
        if why:
            trip.survey.left_alone.setdefault(link.name or place, why)
        else:
            step = f"Open {place}" if _has_twin(link, page) else f'Click "{link.name}"'
            trip.leads.append(Lead(link.href, (*here.route, link.name), (*here.steps, step), here.via, in_menu))
            trip.known.add(place)


def _has_twin(link: Control, page: Page) -> bool:
    others = [one for one in page.controls if one.href != link.href and one.role in ("link", "button", "tab")]
    return any(same_label(one.name, link.name) for one in others)


def _finds(job: Purpose, page: Page) -> bool:
    return builtin.locate(Selector(job), eligible(Selector(job), page), page) is not None


def _asks_to_sign_in(page: Page) -> bool:
    boxes = [control for control in page.controls if control.is_password]
    return len(boxes) == 1 and not has_other_purpose(page, boxes[0])


def _complaint(page: Page) -> str | None:
    headings = [block.text for block in page.blocks if block.heading and block.region not in ("nav", "aside")]
    return next((text for text in headings[:2] if notices.is_missing_page(text) or notices.is_failure(text)), None)
