"""The links in a chat's replies: finding them, and the rules on where they led."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import urljoin

from monitor.domain.page import Page
from monitor.domain.site import Site, origin_of
from monitor.domain.text import plural, quoted, words
from monitor.domain.verdict import Cause, Finding
from monitor.engine.attribution import is_ignored
from monitor.engine.rules import hint, proof, veto
from monitor.engine.step_run import StepRun
from monitor.steps.chat.conversation import Conversation
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.link_visit import Visit, Visitor, without_anchor

_MOST_FOLLOWED = 30
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
# An address in running text ends where a sentence or a table goes on, and one with a gap to fill is an example.
_WRITTEN_OUT = re.compile(r"https?://(?:[^\s<>()\[\]\"|\u3000-\u303f\uff00-\uff65]|\([^\s()]*\))+(?:(?<=[/=])[<\[])?")
_IS_AN_EXAMPLE = re.compile(r"[{<\[…]|\.\.\.$|/:\w")
_ENDS_A_SENTENCE = ".,;:!?*_'’”"


def check_links(step_run: StepRun, exchanges: Sequence[Exchange], *, is_markup: bool) -> bool:
    """Follows each link once, and raises StepFailed at a dead one. Says whether there were some, and all were alive."""
    site, labels = step_run.attempt.site, dict[str, str]()
    for exchange in exchanges:
        for address, label in (*exchange.links, *links_in(exchange.formatted or exchange.reply, is_markup=is_markup)):
            if url := _on_the_site(address, site):
                labels[url] = labels.get(url) or label
    visitor, followed = Visitor(step_run), list(labels.items())[:_MOST_FOLLOWED]
    visits = []
    for url, label in followed:
        visits.append(visitor.visit(url, label))
        step_run.judge([dead_link], visits)
    step_run.notes += step_run.judge((links_alive, link_not_checked), visits).evidence
    return bool(visits) and len(followed) == len(labels) and not any(visit.doubt for visit in visits)


def links_beside(conversation: Conversation, before: Page, *, side_by_side: bool) -> tuple[tuple[str, str], ...]:
    """Returns the address and the words of each link that came with the reply. Its icons are buttons, not sources."""
    page, echo = conversation.page, conversation.echo
    new = Counter(control.href for control in page.controls) - Counter(control.href for control in before.controls)
    links = [control for control in page.controls if control.href in new and words(control.name)]
    links = [link for link in links if link.href and not (echo and echo.node in link.path)]
    return tuple((link.href, link.name) for link in links if conversation.holds(link, side_by_side=side_by_side))


def links_in(text: str, *, is_markup: bool) -> Iterator[tuple[str, str]]:
    """Yields the address and the words of each link in a reply's text, apart from those in code."""
    if is_markup:
        from markdown_it import MarkdownIt  # only an API's reply needs it
        from selectolax.lexbor import LexborHTMLParser

        tree = LexborHTMLParser(MarkdownIt().render(text))
        yield from ((link.attributes["href"] or "", link.text()) for link in tree.css("a[href]"))
        tree.strip_tags(["a", "code", "pre"])
        text = tree.text(separator=" ")
    for address in _WRITTEN_OUT.findall(_CODE.sub(" ", text)):
        if not _IS_AN_EXAMPLE.search(address):
            yield address.rstrip(_ENDS_A_SENTENCE), ""


def _on_the_site(address: str, site: Site) -> str | None:
    """Returns the whole address, if it is the site's or in `allowed_origins`, and not in `ignore_requests`."""
    with contextlib.suppress(ValueError):
        url = without_anchor(urljoin(site.url, address.strip()))
        is_elsewhere_on_the_page = address.strip().startswith("#") or not address.strip()
        if site.trusts(origin_of(url)) and not is_ignored(url, site) and not is_elsewhere_on_the_page:
            return url
    return None


@veto
def dead_link(seen: Sequence[Visit]) -> Finding | None:
    """A link in a reply led to an error, to no answer, or to the page that the site shows for any made-up address."""
    if not (dead := next((visit for visit in seen if visit.fault), None)):
        return None
    description = f"A link in the assistant's reply is dead: {_named(dead)} {dead.fault}."
    return Finding(dead.cause or Cause.BAD_REPLY, description, "a link that leads to a page", dead.fault)


@proof
def links_alive(seen: Sequence[Visit]) -> str | None:
    """The site's links in the replies were followed, and led to a page or a file."""
    alive = [visit.shown for visit in seen if not visit.fault and not visit.doubt]
    return f"{len(alive)} {plural('link', len(alive))} answered: {', '.join(alive)}" if alive else None


@hint
def link_not_checked(seen: Sequence[Visit]) -> str | None:
    """A link in a reply could act on the account or needs a sign-in, or no reply had a link to the site."""
    doubts = [f"{_named(visit)} {visit.doubt}." for visit in seen if visit.doubt]
    return " ".join(doubts) or (None if seen else "No reply had a link to the site.")


def _named(visit: Visit) -> str:
    return (
        f"{quoted(visit.label, 60)} ({visit.shown})" if visit.label and visit.shown not in visit.label else visit.shown
    )
