"""Which links exploring may follow. A link is left alone unless it plainly only leads to a page."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

from monitor.authoring.link_words import DANGER, PAGE_NAMES, VERBS
from monitor.checks.meaning import CONSEQUENTIAL, actions, concepts, things
from monitor.domain.page import Control, Page
from monitor.domain.site import Site, origin_of
from monitor.domain.text import tidy, words

_HARMLESS = {"view", "search"}
_PAGE_ENDINGS = {"", "html", "htm", "php", "asp", "aspx", "jsp"}
_ROUTING_KEYS = {"page", "p", "view", "tab", "section", "route", "module"}
_RECORD = re.compile(r"\d\d|^\d+$|^[0-9a-f-]{12,}$")
_RECORD_LABEL = re.compile(r"\d\d|\{\{|[\"“”„«»]")
_DOES_MORE = re.compile(r"\s(download|data-(turbo-)?(method|confirm)|hx-\w+)=|\srole=.button")
_LONGEST_LABEL = 40

AWAY, ACTS = "it leads off the site", "it may do something"


def objection(link: Control, page: Page, site: Site) -> str | None:
    """Why not to follow it."""
    if not link.href.startswith("http") or not site.is_home(origin_of(link.href)):
        return AWAY
    if not words(link.name):
        return "it has only an icon"
    url = urlsplit(link.href)
    route = _own_part(link.href, site)
    said = [*link.labels, *route, *(value for _, value in parse_qsl(url.query))]
    is_red = any(block.alarming for block in page.blocks_in(link.node))
    if is_red or is_dangerous(link) or any(map(sounds_like_an_action, said)):
        return ACTS
    if url.path.rpartition("/")[2].partition(".")[2].lower() not in _PAGE_ENDINGS:
        return "it is a file"
    query = parse_qsl(url.query, keep_blank_values=True)
    if any(key not in _ROUTING_KEYS or not re.fullmatch(r"[A-Za-z/_-]+", value) for key, value in query):
        return "its address has parameters"
    names_a_record = _RECORD_LABEL.search(link.name) or len(link.name) > _LONGEST_LABEL
    if names_a_record or any(map(_RECORD.search, route)):
        return "it is one record or date among many"
    is_english = page.language in ("", "en") and words(link.name).isascii()
    if not is_english and not any(things(text) or PAGE_NAMES.search(words(text)) for text in (link.name, *route[-1:])):
        return "its words are not known"
    return None


def is_dangerous(link: Control) -> bool:
    """By its label, or by its classes and icon."""
    texts = (*link.labels, link.hints)
    return any(concepts(text) & (CONSEQUENTIAL | {"download"}) or DANGER.search(tidy(text)) for text in texts)


def does_more(html: str) -> bool:
    """Whether a link's markup says that it downloads, posts or asks first."""
    return bool(_DOES_MORE.search(html.partition(">")[0]))


def address_of(url: str) -> str:
    """What tells one page from another. A fragment does only where an app routes by it."""
    parts = urlsplit(url)
    fragment = f"#{parts.fragment}" if parts.fragment.startswith(("/", "!")) else ""
    query = f"?{parts.query}" if parts.query else ""
    return (parts.path.rstrip("/") + query + fragment).removesuffix("#/") or "/"


def _own_part(url: str, site: Site) -> list[str]:
    """The segments of its path, without those that the profile's url has too."""
    parts, shared = urlsplit(url), urlsplit(site.url).path.split("/")
    return [unquote(one) for one in f"{parts.path}/{parts.fragment}".split("/") if one and one not in shared]


def sounds_like_an_action(text: str) -> bool:
    spaced = words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return bool(actions(text) - _HARMLESS or DANGER.search(tidy(text)) or VERBS.search(spaced))
