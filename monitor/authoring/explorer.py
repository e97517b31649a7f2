"""Walks over a site's main pages in a worker, within limits.

Pages are opened by their address and never by a click, so no script of a link runs and nothing is submitted. The
first page's closed menus are opened, while whatever they might send to change something is held back.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TypedDict
from urllib.parse import urlsplit

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from monitor.authoring.exploration import (
    ACTS,
    AWAY,
    NAVIGATION,
    Exploration,
    ExploredPage,
    address_of,
    does_more,
    is_about_chat,
    is_closed_menu,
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
from monitor.domain.traffic import Hold
from monitor.domain.verdict import Cause, Verdict
from monitor.engine import account_signs
from monitor.engine.attempt import Attempt
from monitor.engine.holding import reading_only
from monitor.engine.plan import OneCall, Task, ToolCall
from monitor.engine.run import Run
from monitor.engine.step import Step
from monitor.engine.step_run import StepRun
from monitor.pilots import builtin, notices, view
from monitor.pilots.eligible import eligible
from monitor.pilots.forms import has_other_purpose
from monitor.pilots.meaning import things
from monitor.pilots.selector import Selector
from monitor.steps.chat import Chat
from monitor.steps.controls import Press
from monitor.steps.expect import OPEN_THE_SITE
from monitor.steps.navigation import Goto

SECONDS = 180
_DEPTH = 2
_MOST_MENUS = 6
_MENU_TIMEOUT = 3  # seconds
_TOP_HEADINGS = 2  # where an error page says what is wrong
_START_PAGE = "the start page"
_VIEW_BYTES = 4000
TRIAL_CHAT = Chat(name="chat", rounds=(1, 1), reply_timeout=45, timeout=8)


class _ReadingOnly(OneCall):
    def hold_for(self, call: ToolCall) -> Hold | None:
        control = self.step_run.page.control(call.ref)
        return reading_only(control, self.step_run) if control else None


@dataclass(frozen=True, kw_only=True)
class OpenMenu(Step):
    """Presses a closed menu to see its links. No flow can have this step."""

    ref: str

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        yield Task(plan=_ReadingOnly(step_run, ToolCall("click", self.ref, job=Purpose.OPEN)))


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
    for name in ("start", "visit", "try_chat"):
        graph.add_conditional_edges(name, _onward, ["visit", "try_chat", END])
    exploration = Exploration()
    context = ExplorerContext(Run(attempt, outcome=exploration), exploration, seed, interest, tries_chat)
    graph.compile(name="explore").invoke(ExplorerState(pages_left=max_pages, until=0), context=context)
    exploration.skipped_links |= {queued.label: "exploring had reached its limit" for queued in context.queue}
    return exploration


def start(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> ExplorerState:
    context = runtime.context
    run, exploration, attempt = context.run, context.exploration, context.run.attempt
    steps = context.seed or (OPEN_THE_SITE,)
    if all(run.take(*pair).result.got_through for pair in zip(steps, [*steps[1:], TRIAL_CHAT], strict=True)):
        page = run.settled()
        context.known |= {address_of(page.url), address_of(attempt.vault.scrub(attempt.site.url))}
        outside = tuple(attempt.signed_out_pages)
        exploration.shows_account = bool(outside) and account_signs.shows_account(
            page, outside, awaited=finds(Purpose.MESSAGE, page)
        )
        # Some apps keep their session in the page, and would lose it by a reload.
        again = page if context.seed else _open(context, page.raw_url, _START_PAGE, again=True)
        _record(context, QueuedLink(page.url, via=outside), page, again or page)
        if state["pages_left"] > 1 and not attempt.tab.gate.has_service_worker():  # which no hold can stop
            _look_in_menus(context, again or page)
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
        elif error := error_heading(page):
            exploration.problems.append(f"{quoted(link.label)} shows {quoted(error)}.")
        elif arrived == address_of(link.url) or arrived not in context.known:
            context.known.add(arrived)
            # A second load shows which of its words are drawn by lot.
            _record(context, link, page, _open(context, link.url, link.label, again=True))
    return {"pages_left": state["pages_left"] - 1}


def try_chat(state: ExplorerState, runtime: Runtime[ExplorerContext]) -> dict[str, int]:
    context = runtime.context
    context.tries_chat = False
    chat = max(context.chats, key=lambda candidate: candidate.shows_box)
    label = chat.page.route[-1] if chat.page.route else _START_PAGE
    if context.run.settled().url == chat.url or _open(context, chat.url, label):
        finding = context.run.take(TRIAL_CHAT).finding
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
    # A chat that is in sight comes first, since leaving the page may lose its session.
    if context.tries_chat and any(chat.shows_box and not chat.page.route for chat in context.chats):
        return "try_chat"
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
    has_box = finds(Purpose.MESSAGE, page) and (not queued.route or "chat" in things(headings))
    may_open_one = not queued.route and (finds(Purpose.LAUNCHER, page) or is_about_chat(context.interest))
    if has_box or may_open_one:
        context.chats.append(ChatCandidate(page.url, explored, has_box))
    if len(queued.route) < _DEPTH:
        _queue_links(context, replace(queued, via=(*queued.via, page) if queued.route else (page,)), again)


def _look_in_menus(context: ExplorerContext, page: Page) -> None:
    run = context.run
    menus = [menu for menu in page.controls if is_closed_menu(menu) and not _has_duplicate_label(menu, page)]
    for menu in menus[:_MOST_MENUS]:
        if run.take(OpenMenu(name=f"look in {menu.name}", ref=menu.ref, timeout=_MENU_TIMEOUT)).result.got_through:
            opened = run.settled()
            if opened.url != page.url:
                return
            way = QueuedLink(page.url, steps=({"click": menu.name},), via=(page, opened))
            _queue_links(context, way, opened, only=opened.controls_new_since(page))
        run.take(Press(name=f"close {menu.name}", key="Escape"))


def _queue_links(context: ExplorerContext, here: QueuedLink, page: Page, only: list[Control] | None = None) -> None:
    """Queues the links that may be followed from `page`, which must be the one that the browser shows."""
    attempt = context.run.attempt
    context.barred |= {address_of(link.href) for link in page.controls if link.href and is_dangerous(link)}
    context.queue = [queued for queued in context.queue if address_of(queued.url) not in context.barred]
    for link in page.controls if only is None else only:
        in_menu, address = link.region in NAVIGATION or only is not None, address_of(link.href)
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
    others = [other for other in page.controls if other is not link and not (link.href and other.href == link.href)]
    return any(other.role in ("link", "button", "tab") and same_label(other.name, link.name) for other in others)


def finds(job: Purpose, page: Page) -> bool:
    return builtin.locate(Selector(job), eligible(Selector(job), page), page) is not None


def _asks_to_sign_in(page: Page) -> bool:
    boxes = [control for control in page.controls if control.is_password]
    return len(boxes) == 1 and not has_other_purpose(page, boxes[0])


def error_heading(page: Page) -> str | None:
    headings = [block.text for block in page.blocks if block.heading and block.region not in ("nav", "aside")]
    top = headings[:_TOP_HEADINGS]
    return next((text for text in top if notices.is_missing_page(text) or notices.is_failure(text)), None)
