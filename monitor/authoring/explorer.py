"""Walks over a site's main pages in a worker, within limits.

Pages are opened by their address and never by a click, so no script of a link runs and nothing is submitted.
"""

from dataclasses import dataclass, field, replace
from typing import TypedDict
from urllib.parse import urlsplit

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from monitor.authoring.exploration import (
    ACTS,
    AWAY,
    Exploration,
    ExploredPage,
    address_of,
    does_more,
    is_about_chat,
    is_dangerous,
    landmark,
    reason_to_skip,
    shared_topics,
)
from monitor.authoring.plan import StepData
from monitor.browser import capture
from monitor.domain import awake
from monitor.domain.page import Control, Page
from monitor.domain.placeholders import expand, names_in
from monitor.domain.script import Purpose
from monitor.domain.text import quoted, same_label
from monitor.domain.verdict import Cause, Verdict
from monitor.engine import account_signs
from monitor.engine.attempt import Attempt
from monitor.engine.run import Run
from monitor.engine.step import Step
from monitor.pilots import builtin, notices, view
from monitor.pilots.eligible import eligible
from monitor.pilots.forms import has_other_purpose
from monitor.pilots.meaning import things
from monitor.pilots.selector import Selector
from monitor.steps.chat import Chat
from monitor.steps.expect import OPEN_THE_SITE
from monitor.steps.navigation import Goto

SECONDS = 180
_DEPTH = 2
_TOP_HEADINGS = 2  # where an error page says what is wrong
_START_PAGE = "the start page"
_VIEW_BYTES = 4000
_CHAT = Chat(name="chat", rounds=(1, 1), reply_timeout=45, timeout=8)


@dataclass(frozen=True)
class QueuedLink:
    url: str
    route: tuple[str, ...] = ()
    steps: tuple[StepData, ...] = ()
    via: tuple[Page, ...] = ()
    in_menu: bool = False

    @property
    def label(self) -> str:
        return self.route[-1] if self.route else ""

    def priority(self, interest: str) -> tuple[int, int, bool]:
        return shared_topics(self.label, interest), -len(self.route), self.in_menu


@dataclass(frozen=True)
class ChatCandidate:
    url: str
    page: ExploredPage
    shows_box: bool


@dataclass
class ExplorerContext:
    run: Run
    exploration: Exploration  # the run's outcome
    seed: tuple[Step, ...]
    interest: str  # pages about this come first
    tries_chat: bool
    queue: list[QueuedLink] = field(default_factory=list)
    known: set[str] = field(default_factory=set)
    barred: set[str] = field(default_factory=set)  # addresses that do harm, under whatever label they come
    chats: list[ChatCandidate] = field(default_factory=list)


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
    exploration = Exploration()
    context = ExplorerContext(Run(attempt, outcome=exploration), exploration, seed, interest, tries_chat)
    graph.compile(name="explore").invoke(ExplorerState(pages_left=max_pages, until=0), context=context)
    exploration.skipped_links |= {queued.label: "exploring had reached its limit" for queued in context.queue}
    return exploration


def start(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> ExplorerState:
    context = runtime.context
    run, exploration, attempt = context.run, context.exploration, context.run.attempt
    steps = context.seed or (OPEN_THE_SITE,)
    if all(run.take(*pair).result.got_through for pair in zip(steps, [*steps[1:], _CHAT], strict=True)):
        page = run.settled()
        context.known |= {address_of(page.url), address_of(attempt.vault.scrub(attempt.site.url))}
        outside = tuple(attempt.signed_out_pages)
        exploration.shows_account = bool(outside) and account_signs.shows_account(
            page, outside, awaited=_finds(Purpose.MESSAGE, page)
        )
        # Some apps keep their session in the page, and would lose it by a reload.
        again = page if context.seed else _open(context, page.raw_url, _START_PAGE, again=True)
        _record(context, QueuedLink(page.url, via=outside), page, again or page)
    return {"pages_left": state["pages_left"] - 1, "until": awake.now() + SECONDS}


def visit(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> dict[str, int]:
    context, exploration = runtime.context, runtime.context.exploration
    link = max(context.queue, key=lambda queued: queued.priority(context.interest))
    context.queue.remove(link)
    if page := _open(context, link.url, link.label):
        arrived = address_of(page.url)
        if _asks_to_sign_in(page) and not _asks_to_sign_in(link.via[-1]):
            exploration.problems.append(f"{quoted(link.label)} asks for a sign-in when opened by its address.")
            return {"pages_left": 0 if context.seed else state["pages_left"] - 1}
        if not context.run.attempt.site.is_home(page.origin):
            exploration.skipped_links[link.label] = AWAY
        elif error := _error_heading(page):
            exploration.problems.append(f"{quoted(link.label)} shows {quoted(error)}.")
        elif arrived == address_of(link.url) or arrived not in context.known:
            context.known.add(arrived)
            # A second load shows which of its words are drawn by lot.
            _record(context, link, page, _open(context, link.url, link.label, again=True))
    return {"pages_left": state["pages_left"] - 1}


def try_chat(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> dict[str, int]:
    context = runtime.context
    chat = max(context.chats, key=lambda candidate: candidate.shows_box)
    label = chat.page.route[-1] if chat.page.route else _START_PAGE
    if context.run.settled().url == chat.url or _open(context, chat.url, label):
        finding = context.run.take(_CHAT).finding
        if not finding or finding.cause != Cause.CONTROL_MISSING:
            context.exploration.chat = chat.page
            if finding:
                context.exploration.problems.append(f"The chat failed: {finding.description}")
    return {}


def _onward(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> str:
    context = runtime.context
    seed_failed = not context.exploration.pages
    if seed_failed or context.run.attempt.frozen:
        return END
    if context.queue and state["pages_left"] > 0 and awake.now() < state["until"]:
        return "visit"
    return "try_chat" if context.chats and context.tries_chat else END


def _open(context: ExplorerContext, url: str, label: str, *, again: bool = False) -> Page | None:
    # A username such as `admin` is scrubbed from the site's own addresses too.
    site = context.run.attempt.site
    path = expand(url, {"username": site.username or "", **site.named_url_parts})
    ran = context.run.take(Goto(name=f"{'reload' if again else 'open'} {label}", path=path))
    if not ran.finding:
        return context.run.settled()
    context.exploration.problems.append(f"{quoted(label)} did not open: {ran.finding.description}")
    if ran.result.verdict != Verdict.UNHEALTHY:  # turned away, or without a browser
        context.queue.clear()
        context.chats.clear()
    return None


def _record(context: ExplorerContext, queued: QueuedLink, page: Page, again: Page | None) -> None:
    if not again:
        return
    label = queued.label
    url = urlsplit(page.url)
    explored = ExploredPage(
        route=queued.route,
        steps=queued.steps,
        address=address_of(url._replace(query=url.query if page.url == queued.url else "").geturl()),
        title=page.title,
        text=page.text,
        view=view.render(page, _VIEW_BYTES),
        landmark=landmark(page, again, queued.via, label),
    )
    context.exploration.pages.append(explored)
    headings = " ".join([label, *(block.text for block in page.blocks if block.heading)])
    # Deeper in a site, a message box may well write to a person.
    has_box = _finds(Purpose.MESSAGE, page) and (not queued.route or "chat" in things(headings))
    may_open_one = not queued.route and (_finds(Purpose.LAUNCHER, page) or is_about_chat(context.interest))
    if has_box or may_open_one:
        context.chats.append(ChatCandidate(page.url, explored, has_box))
    if len(queued.route) < _DEPTH:
        _queue_links(context, replace(queued, via=(*queued.via, page) if queued.route else (page,)), again)


def _queue_links(context: ExplorerContext, here: QueuedLink, page: Page) -> None:
    """Queues the links that may be followed from `page`, which must be the one that the browser shows."""
    attempt = context.run.attempt
    context.barred |= {address_of(link.href) for link in page.controls if link.href and is_dangerous(link)}
    context.queue = [queued for queued in context.queue if address_of(queued.url) not in context.barred]
    for link in page.controls:
        in_menu, address = link.region in ("nav", "header", "aside"), address_of(link.href)
        is_content = here.route and not in_menu and not shared_topics(link.name, context.interest)
        is_known = address in context.known and link.origin in link.href
        if not link.href or link.disabled or is_content or is_known:
            continue
        why = reason_to_skip(link, page, attempt.site)
        is_barred = address in context.barred or names_in(link.href) - {"username", *attempt.site.named_url_parts}
        if not why and (is_barred or does_more(capture.html(attempt.tab, link))):
            why = ACTS
        if why:
            context.exploration.skipped_links.setdefault(link.name or address, why)
        else:
            step = {"goto": address} if _has_duplicate_label(link, page) else {"click": link.name}
            route, steps = (*here.route, link.name), (*here.steps, step)
            context.queue.append(QueuedLink(link.href, route, steps, here.via, in_menu))
            context.known.add(address)


def _has_duplicate_label(link: Control, page: Page) -> bool:
    others = [other for other in page.controls if other.href != link.href and other.role in ("link", "button", "tab")]
    return any(same_label(other.name, link.name) for other in others)


def _finds(job: Purpose, page: Page) -> bool:
    return builtin.locate(Selector(job), eligible(Selector(job), page), page) is not None


def _asks_to_sign_in(page: Page) -> bool:
    boxes = [control for control in page.controls if control.is_password]
    return len(boxes) == 1 and not has_other_purpose(page, boxes[0])


def _error_heading(page: Page) -> str | None:
    headings = [block.text for block in page.blocks if block.heading and block.region not in ("nav", "aside")]
    top = headings[:_TOP_HEADINGS]
    return next((text for text in top if notices.is_missing_page(text) or notices.is_failure(text)), None)
