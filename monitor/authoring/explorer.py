"""In a worker: a bounded walk over a site's main pages.

Pages are opened by their address and never by a click, so no script of a link runs and nothing is submitted.
"""

from dataclasses import dataclass, field, replace
from typing import TypedDict
from urllib.parse import urlsplit

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from monitor.authoring import links
from monitor.authoring.exploration import Exploration, ExploredPage
from monitor.authoring.landmarks import landmark
from monitor.authoring.step_runner import OPEN_THE_SITE, StepRunner, note
from monitor.authoring.topics import is_about_chat, shared_topics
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
class QueuedLink:
    url: str
    route: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    via: tuple[Page, ...] = ()
    in_menu: bool = False


@dataclass
class ExplorerContext:
    runner: StepRunner
    seed: tuple[Step, ...]
    interest: str  # pages about this come first
    tries_chat: bool
    exploration: Exploration = field(default_factory=Exploration)
    queue: list[QueuedLink] = field(default_factory=list)
    known: set[str] = field(default_factory=set)
    barred: set[str] = field(default_factory=set)  # addresses that do harm, under whatever label they come
    chats: list[tuple[bool, str, ExploredPage]] = field(default_factory=list)  # whether a box shows, and where


class ExplorerState(TypedDict):
    pages_left: int
    until: float  # on the `awake` clock


def explore(seed: tuple[Step, ...], interest: str, max_pages: int, tries_chat: bool, attempt: Attempt) -> Exploration:
    graph = StateGraph(ExplorerState, context_schema=ExplorerContext)
    for node in (start, visit, try_chat):
        graph.add_node(node)
    graph.add_edge(START, "start")
    for name in ("start", "visit"):
        graph.add_conditional_edges(name, _onward, ["visit", "try_chat", END])
    graph.add_edge("try_chat", END)
    context = ExplorerContext(StepRunner(attempt), seed, interest, tries_chat)
    graph.compile(name="explore").invoke(ExplorerState(pages_left=max_pages, until=0), context=context)
    context.exploration.left_alone |= {queued.route[-1]: "exploring had reached its limit" for queued in context.queue}
    return context.exploration


def start(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> ExplorerState:
    context, attempt = runtime.context, runtime.context.runner.attempt
    steps = context.seed or (OPEN_THE_SITE,)
    if all(
        note(context.exploration, context.runner.take(*pair)) for pair in zip(steps, [*steps[1:], _CHAT], strict=True)
    ):
        page = context.runner.settled()
        context.known |= {links.address_of(page.url), links.address_of(attempt.vault.scrub(attempt.site.url))}
        outside = tuple(attempt.signed_out_pages)
        context.exploration.shows_account = bool(outside) and login.shows_account(
            page, outside, awaited=_finds(Purpose.MESSAGE, page)
        )
        # Some apps keep their session in the page, and would lose it by a reload.
        again = page if context.seed else _open(context, page.url, "the start page", again=True)
        _record(context, QueuedLink(page.url, via=outside), page, again or page)
    return {"pages_left": state["pages_left"] - 1, "until": awake.now() + SECONDS}


def visit(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> dict[str, int]:
    context = runtime.context
    queued = max(
        context.queue, key=lambda one: (shared_topics(one.route[-1], context.interest), -len(one.route), one.in_menu)
    )
    context.queue.remove(queued)
    if page := _open(context, queued.url, queued.route[-1]):
        arrived = links.address_of(page.url)
        if _asks_to_sign_in(page) and not _asks_to_sign_in(queued.via[-1]):
            context.exploration.troubles.append(
                f"{quoted(queued.route[-1])} asks for a sign-in when opened by its address."
            )
            return {"pages_left": 0 if context.seed else state["pages_left"] - 1}
        if not context.runner.attempt.site.is_home(page.origin):
            context.exploration.left_alone[queued.route[-1]] = links.AWAY
        elif complaint := _complaint(page):
            context.exploration.troubles.append(f"{quoted(queued.route[-1])} shows {quoted(complaint)}.")
        elif arrived == links.address_of(queued.url) or arrived not in context.known:
            context.known.add(arrived)
            # A second load shows which of its words are drawn by lot.
            _record(context, queued, page, _open(context, queued.url, queued.route[-1], again=True))
    return {"pages_left": state["pages_left"] - 1}


def try_chat(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> dict[str, int]:
    context = runtime.context
    _, url, explored = max(context.chats, key=lambda one: one[0])
    if context.runner.settled().url == url or _open(
        context, url, explored.route[-1] if explored.route else "the start page"
    ):
        finding = context.runner.take(_CHAT).finding
        context.exploration.chat = None if finding and finding.cause == Cause.CONTROL_MISSING else explored
        context.exploration.troubles += (
            [f"The chat failed: {finding.description}"] if finding and context.exploration.chat else []
        )
    return {}


def _onward(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> str:
    context = runtime.context
    if not context.exploration.passed or context.runner.attempt.frozen:
        return END
    if context.queue and state["pages_left"] > 0 and awake.now() < state["until"]:
        return "visit"
    return "try_chat" if context.chats and context.tries_chat else END


def _open(context: ExplorerContext, url: str, label: str, *, again: bool = False) -> Page | None:
    # A username such as `admin` is scrubbed from the site's own addresses too.
    path = expand(url, {"username": context.runner.attempt.site.username or ""})
    ran = context.runner.take(Goto(name=f"{'reload' if again else 'open'} {label}", path=path))
    if not ran.finding:
        return context.runner.settled()
    context.exploration.troubles.append(f"{quoted(label)} did not open: {ran.finding.description}")
    if ran.result.verdict != Verdict.UNHEALTHY:  # turned away, or without a browser
        context.queue.clear()
        context.chats.clear()
    return None


def _record(context: ExplorerContext, queued: QueuedLink, page: Page, again: Page | None) -> None:
    if not again:
        return
    label = queued.route[-1] if queued.route else ""
    url = urlsplit(page.url)
    explored = ExploredPage(
        route=queued.route,
        steps=queued.steps,
        address=links.address_of(url._replace(query=url.query if page.url == queued.url else "").geturl()),
        title=page.title,
        text=page.text,
        view=view.render(page, _VIEW_BYTES),
        landmark=landmark(page, again, queued.via, label),
    )
    context.exploration.pages.append(explored)
    headings = " ".join([label, *(block.text for block in page.blocks if block.heading)])
    # Deeper in a site, a message box may well write to a person.
    has_box = _finds(Purpose.MESSAGE, page) and (not queued.route or "chat" in things(headings))
    if has_box or (not queued.route and (_finds(Purpose.LAUNCHER, page) or is_about_chat(context.interest))):
        context.chats.append((has_box, page.url, explored))
    if len(queued.route) < _DEPTH:
        _gather(context, replace(queued, via=(*queued.via, page) if queued.route else (page,)), again)


def _gather(context: ExplorerContext, here: QueuedLink, page: Page) -> None:
    """`page` is the one that the browser shows."""
    attempt = context.runner.attempt
    context.barred |= {links.address_of(one.href) for one in page.controls if one.href and links.is_dangerous(one)}
    context.queue = [queued for queued in context.queue if links.address_of(queued.url) not in context.barred]
    for link in page.controls:
        in_menu, explored = link.region in ("nav", "header", "aside"), links.address_of(link.href)
        is_content = here.route and not in_menu and not shared_topics(link.name, context.interest)
        if not link.href or link.disabled or is_content or (explored in context.known and link.origin in link.href):
            continue
        why = links.objection(link, page, attempt.site)
        is_barred = explored in context.barred or names_in(link.href) - {"username"}
        if not why and (is_barred or links.does_more(capture.html(attempt.tab, link))):
            why = links.ACTS
        if why:
            context.exploration.left_alone.setdefault(link.name or explored, why)
        else:
            step = f"Open {explored}" if _has_twin(link, page) else f'Click "{link.name}"'
            context.queue.append(
                QueuedLink(link.href, (*here.route, link.name), (*here.steps, step), here.via, in_menu)
            )
            context.known.add(explored)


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
