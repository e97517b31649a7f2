"""Decides which links exploring may follow, and turns what it found into scenarios.

A link is left alone unless it plainly only leads to a page. Everything that is kept has been scrubbed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from monitor.authoring.plan import NO_SEED, SIGN_IN, ExpectedResult, Scenario, StepData
from monitor.domain.page import Block, Control, Page
from monitor.domain.result import Outcome
from monitor.domain.site import Site, origin_of
from monitor.domain.text import has_text, same_label, tidy, words
from monitor.pilots import notices
from monitor.pilots.meaning import CONSEQUENTIAL, actions, concepts, other_words, things


def landmark(page: Page, again: Page, earlier: Sequence[Page], label: str = "") -> str | None:
    """Chooses a lasting text of the page's own, which a scenario can expect.

    That is a heading or a label, or on a page with neither, the words of one of its own filters, tabs or buttons.
    `again` is a second load of the page, `earlier` are those on the way to it, and `label` is its link's.
    """
    about = f"{label} {page.title}"
    fields = {text for control in page.controls if control.editable for text in (control.name, control.caption)}

    def rank(block: Block) -> tuple[bool, ...]:
        on_topic = bool(
            set(words(block.text).split()) & set(words(about).split()) or things(block.text) & things(label)
        )
        return block.heading and on_topic, block.heading, block.text in fields

    def is_label(block: Block) -> bool:
        """Running text and table cells are the account's data, which changes."""
        names_the_page = bool(label) and not block.in_control and same_label(block.text, label)
        is_marked = block.heading or block.text in fields or "thead" in _tags(block, page)
        return (is_marked or names_the_page) and not _in_a_listing(block, page)

    def is_content(block: Block) -> bool:
        return block.region not in _SIDE_REGIONS and not block.announced and not block.alarming

    def lasts(block: Block) -> bool:
        repeats_a_field = any(has_text(block.text, box.value) for box in page.controls if box.editable)
        return is_stable(block.text) and not repeats_a_field and has_text(again.text, block.text)

    def is_new(block: Block) -> bool:
        return not any(has_text(other.raw_text, block.raw) for other in earlier)

    own = [block for block in page.blocks if is_content(block) and lasts(block) and is_new(block)]
    fit = list(filter(is_label, own))
    if "account" in things(label):  # its headline is likely to be the account's own name
        fit = [block for block in fit if block.text in fields or things(block.text)]
    if not fit and again is not page:  # buttons may hold suggestions, which only a second load tells apart
        fit = _on_own_controls(own, page)
    return max(fit, key=rank).text if fit else None


def _on_own_controls(blocks: Sequence[Block], page: Page) -> list[Block]:
    """Returns the texts on the page's filters and tabs, or else on its buttons. Any other link may name a record."""
    here = _without_query(page.url)
    controls = [control for control in page.controls if not control.layer and control.region != "header"]
    filters = [one for one in controls if one.role == "tab" or ("?" in one.href and _without_query(one.href) == here)]
    buttons = [one for one in controls if not one.href and one.role in ("button", "clickable", "combobox")]

    def on(chosen: list[Control]) -> list[Block]:
        return [block for block in blocks if any(_is_written_on(block, control) for control in chosen)]

    outside_rows = [block for block in on(buttons) if not _tags(block, page) & _LISTING_TAGS]
    return [block for block in on(filters) if not _tags(block, page) & {"article", "tbody"}] or outside_rows


def _is_written_on(block: Block, control: Control) -> bool:
    """The text of a control that stands in a line belongs to the element around it."""
    return control.node in block.path or (block.node in control.path and block.text in control.labels)


def _without_query(url: str) -> str:
    return address_of(url.partition("?")[0])


@dataclass
class ExploredPage:
    route: tuple[str, ...]  # the links that lead to it from the start
    steps: tuple[StepData, ...]  # those that follow the links
    address: str
    title: str
    text: str
    view: str  # as a model reads it
    landmark: str | None = None


@dataclass
class Exploration(Outcome):
    pages: list[ExploredPage] = field(default_factory=list)  # the first is where the seed ends
    shows_account: bool = False  # so `login` needs no expected text to pass
    chat: ExploredPage | None = None
    problems: list[str] = field(default_factory=list)
    skipped_links: dict[str, str] = field(default_factory=dict)  # links by label, and why


_GENERAL = "check test work page site user customer can should must be is are make sure verify all only when"


def shared_topics(first: str, second: str) -> int:
    return len(_topics(first) & _topics(second))


def _topics(text: str) -> set[str]:
    stems = {word.removesuffix("s") for word in other_words(words(text))} - set(_GENERAL.split())
    return {stem for stem in stems if len(stem) > 1} | things(text)


def is_about_chat(text: str) -> bool:
    return bool(things(text) & {"chat"} or {"reply", "replies", "answers", "message"} & set(words(text).split()))


_CHANGEABLE = re.compile(
    r"\d|\{\{|[@\"“”„«»]|\b(today|yesterday|tomorrow|tonight|ago|now|morning|afternoon|evening|hello|hi|hey"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august|september|october"
    r"|november|december|heute|gestern|hallo|guten|bonjour|bonsoir|hola|buen[oa]s"
    r"|no|none|nothing|empty|yet|one|two|three|four|five|six|seven|eight|nine|ten)\b"
    r"|\b(welcome|willkommen|bienvenue|bienvenid[oa])\b(?! (to|bei|sur|a)\b| back\W*$|\W*$)|['’]s\b",
    re.IGNORECASE,
)
_SIDE_REGIONS = ("nav", "aside", "footer", "log")
_LISTING_TAGS = {"li", "article", "tbody", "a"}
_LENGTHS = range(2, 61)


def is_stable(text: str) -> bool:
    is_notice = notices.is_failure(text) or notices.is_progress(text) or notices.is_missing_page(text)
    return len(text) in _LENGTHS and bool(words(text)) and not _CHANGEABLE.search(text) and not is_notice


def _tags(block: Block, page: Page) -> set[str]:
    return {page.nodes[node].tag for node in block.path if node in page.nodes}


def _in_a_listing(block: Block, page: Page) -> bool:
    """The title of a post or a product is gone when the next one comes."""
    tags = _tags(block, page)
    return block.heading and "h1" not in tags and bool(block.in_control or tags & _LISTING_TAGS)


# Stems, found anywhere in a label or a path, since paths glue words together and many languages inflect them.
_DANGER = re.compile(
    r"log.?(out|off)|sign.?(out|off)|logga.?ut|logg.?ut|log.?ud|abmeld|ausl[oö]gg|uitlog|afmeld|d[eé]connex|desconect"
    r"|disconnett|deconect|sesi[oó]n|sess[aã]o|wylog|odhl[aá][sš]|odjav|kijelentk|kirjaudu|[cç][iı]k[iı][sş]|keluar"
    r"|[đd][aă]ng.?xu[aấ]t|выход|выйти|вийти|вихід|изход|αποσ[υύ]νδ|خروج|התנתק|יציאה|लॉग.?आउट|ออกจากระบบ|注销|註銷|サインアウト"
    r"|delet|destro|remov|purg|wipe|erase|l[oö]e?sch|supprim|elimin|borrar|verwijder|slett?\b|poista|smazat|t[oö]r[oö]?l"
    r"|hapus|x[oó]a\b|[sș]terge|удал|видал|διαγραφ|حذف|מחק|ลบ|刪除|退会|解約|탈퇴|해지"
    r"|unsub|opt.?out|abbestell|d[eé]sabonn|d[eé]sinscri|darse.de.baja|отпис|退订|配信停止"
    r"|checkout|check.?out|paynow|betal|maksa\b|zap[lł]a[ct]|оплат|支払|付款|결제|download|impersonat|masquerad"
)
_VERBS = re.compile(
    r"\b(empty|flush|mark|restart|reboot|shut ?down|power|kill|run|execute|trigger|sync|rebuild|reindex|restore|rotate"
    r"|generate|enable|activate|toggle|switch|turn|set|make|use|claim|redeem|vote|like|follow|unfollow|block|mute|lock"
    r"|join|leave|quit|exit|bye|goodbye|end|pause|resume|install|import|move|merge|assign|resolve|unlink|del|rm|do"
    r"|action|danger|destructive|become|sudo|book|order|forget|(un)?(star|watch|pin)|fork|(up|down)vote)\b"
)
# In a language whose verbs we cannot read, a link has to name one of these.
_PAGE_NAMES = re.compile(
    r"\b(home|dashboard|overview|about|pricing|plans|docs|documentation|faq|blog|news|reports|projects|products|orders"
    r"|users|groups|team|library|history|status|inbox|files|analytics|customers|u?e?bersicht|übersicht|berichte|projekte"
    r"|preise|bestellungen|accueil|tableau de bord|projets|tarifs|commandes|inicio|panel|proyectos|precios|pedidos"
    r"|informes|painel|projetos|progetti|ordini|overzicht)\b"
)


_HARMLESS = {"view", "search"}
_PAGE_ENDINGS = {"", "html", "htm", "php", "asp", "aspx", "jsp"}
_ROUTING_KEYS = {"page", "p", "view", "tab", "section", "route", "module"}
_RECORD = re.compile(r"\d\d|^\d+$|^[0-9a-f-]{12,}$")
_RECORD_LABEL = re.compile(r"\d\d|\{\{|[\"“”„«»]")
_DOES_MORE = re.compile(r"\s(download|data-(turbo-)?(method|confirm)|hx-\w+)=|\srole=.button")
_LONGEST_LABEL = 40
_TOGGLE = r"(?i)^toggle(?= .*(menu|navigation|sidebar))"

NAVIGATION = ("nav", "header", "aside")
AWAY, ACTS = "it leads off the site", "it may do something"


def reason_to_skip(link: Control, page: Page, site: Site) -> str | None:
    """Says why a link must not be followed, or returns None if it may be."""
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
    if not is_english and not any(things(text) or _PAGE_NAMES.search(words(text)) for text in (link.name, *route[-1:])):
        return "its words are not known"
    return None


def is_closed_menu(control: Control) -> bool:
    """Whether it is a part of the site's navigation whose markup says that it only opens something."""
    is_navigation = control.region in NAVIGATION and control.role in ("button", "clickable") and not control.href
    is_usable = bool(words(control.name)) and not (control.disabled or control.covered or control.submits)
    may_act = is_dangerous(control) or any(sounds_like_an_action(re.sub(_TOGGLE, "", text)) for text in control.labels)
    return control.expanded is False and is_navigation and is_usable and not may_act


def is_dangerous(link: Control) -> bool:
    """Whether a link's label, classes or icon suggest that it does harm."""
    texts = (*link.labels, link.hints)
    return any(concepts(text) & (CONSEQUENTIAL | {"download"}) or _DANGER.search(tidy(text)) for text in texts)


def does_more(html: str) -> bool:
    """Whether a link's markup says that it downloads, posts or asks first."""
    return bool(_DOES_MORE.search(html.partition(">")[0]))


def address_of(url: str) -> str:
    """Returns the part of a URL that tells pages apart. A fragment does so only where an app routes by it."""
    parts = urlsplit(url)
    fragment = f"#{parts.fragment}" if parts.fragment.startswith(("/", "!")) else ""
    query = f"?{parts.query}" if parts.query else ""
    return (parts.path.rstrip("/") + query + fragment).removesuffix("#/") or "/"


def _own_part(url: str, site: Site) -> list[str]:
    """Returns the segments of a URL's path, without those that the profile's url has too."""
    parts, shared = urlsplit(url), urlsplit(site.url).path.split("/")
    return [unquote(part) for part in f"{parts.path}/{parts.fragment}".split("/") if part and part not in shared]


def sounds_like_an_action(text: str) -> bool:
    spaced = words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return bool(actions(text) - _HARMLESS or _DANGER.search(tidy(text)) or _VERBS.search(spaced))


_SIGN_IN_WORDS = {"sign", "log", "login", "signing"}


def observed_scenarios(exploration: Exploration, seed: str, goal: str, home: str) -> list[Scenario]:
    """Makes a scenario of each thing found that fits the goal. `home` is the path of the profile's url."""

    def is_wanted(about: str) -> bool:
        return not goal or shared_topics(about, goal) > 0

    start, *pages = exploration.pages
    scenarios = []
    if seed == SIGN_IN and (not goal or _SIGN_IN_WORDS & set(words(goal).split())):
        is_checked_anyway = exploration.shows_account and exploration.chat is start
        results = [] if is_checked_anyway else _shows(start)
        scenarios.append(Scenario("Sign in", "Customers can sign in.", [{"login": None}], results))
    elif seed == NO_SEED and start.landmark and is_wanted(f"home start {start.landmark}"):
        scenarios.append(Scenario("Home page", "The home page opens.", [{"goto": home}], _shows(start)))
    if exploration.chat and (not goal or is_about_chat(goal)):
        scenarios.append(Scenario("Chat", "The chat answers a message.", [*exploration.chat.steps, {"chat": None}]))
    wanted = [page for page in pages if page.landmark and is_wanted(f"{page.route[-1]} {page.address} {page.landmark}")]
    return [*scenarios, *map(page_scenario, wanted)]


def page_scenario(page: ExploredPage) -> Scenario:
    """Makes the scenario that opens a page that a link leads to."""
    label, results = page.route[-1], _shows(page)
    # What follows the last hidden part of an address is still good.
    address = page.address.rpartition("}}")[2]
    if address.startswith("/") and is_stable(address):
        results.append(ExpectedResult({"expect": {"url": address}}, "observed"))
    return Scenario(label, f"The {label} page opens.", list(page.steps), results)


def _shows(page: ExploredPage) -> list[ExpectedResult]:
    return [ExpectedResult({"expect": page.landmark}, "observed")] if page.landmark else []
