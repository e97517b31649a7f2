"""Follows one Playwright test line by line, and writes down the steps. None of its code is run."""

import re
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any
from urllib.parse import urljoin

from monitor.authoring.importing import actions, syntax
from monitor.authoring.importing.assertions import Assertion, Reading, Response
from monitor.authoring.importing.form import Draft, Entry, Remark, Untranslatable, split_address
from monitor.authoring.importing.locators import Locator, from_selector, narrowed, options_of
from monitor.authoring.importing.syntax import Chain, Either, Expression, Function, Joined, Link, Statement, Unknown
from monitor.domain.placeholders import PLACEHOLDER, inert, is_only_a_name, literal, names_in

Scope = ChainMap[str, Any]
BROWSER, REQUEST, KEYBOARD, DOWNLOAD = "browser", "request", "keyboard", "download"
_NOT_STRAIGHT = "a flow is a straight line of steps, and runs no code"
_NO_STEP = "no step does this"
_NO_PAUSE = "a flow does not pause; the next step goes on as soon as the page lets it"
_TOO_EARLY = "a flow does not pause, so a later check would come too early; first expect what shows that it is time"
_SOME_SITE = "https://site.invalid"
_MOST_STATEMENTS = 5000  # helpers may call each other without end
_WITHOUT_EFFECT = re.compile(
    r"(console|logging|logger)\.\w+|print|(dotenv\.)?(config|loaddotenv)|test\.(settimeout|slow)"
    r"|test\.describe\.configure|expect\.setoptions"
)
_OF_THE_BROWSER = {"chromium", "firefox", "webkit", "launch", "start", "stop", "close", "tracing"}
_OF_THE_WINDOW = {"screenshot", "close", "pause", "setviewportsize", "bringtofront"}
_OF_THE_WINDOW |= {"setdefaulttimeout", "setdefaultnavigationtimeout"}
_PLAIN_SETTINGS = {"viewport", "actiontimeout", "navigationtimeout", "screenshot", "video", "trace", "headless"}
_PLAIN_SETTINGS |= {"ignorehttpserrors", "acceptdownloads"}


@dataclass(frozen=True)
class Handle:
    kind: str


@dataclass(frozen=True, eq=False)
class Page:
    """One window. A flow is always in the newest."""


@dataclass(frozen=True)
class Closure:
    function: Function
    scope: Scope  # where it was written


class Journey:
    def __init__(self, title: str, site: str | None) -> None:
        self.draft, self._site = Draft(title), site
        self._page, self._awaits_download, self._statements_read = Page(), False, 0
        self._waits: list[tuple[Remark, bool]] = []  # and whether each is for a time, and not for the page
        self._fixtures: dict[str, Any] = {"page": self._page, "request": Handle(REQUEST)}
        self._fixtures |= dict.fromkeys(("browser", "context", "playwright"), Handle(BROWSER))
        libraries = ("playwright", "chromium", "firefox", "webkit", "sync_playwright", "async_playwright")
        self.scope: Scope = ChainMap(dict.fromkeys(libraries, Handle(BROWSER)) | {"page": self._page})

    def finished(self) -> Draft:
        if self._awaits_download:
            self.draft.leave_out("no click was found for the download that it waits for")
        for entry in self.draft.steps:
            if entry.verb == "request" and not entry.step["request"].get("expect"):
                entry.step["request"].pop("expect", None)
        for wait, is_timed in self._waits:
            self._settle(wait, is_timed)
        return self.draft

    def _wait(self, *, is_timed: bool) -> None:
        self.draft.note(_NO_PAUSE)
        self._waits.append((self.draft.remarks[-1], is_timed))

    def _settle(self, wait: Remark, is_timed: bool) -> None:
        """A step waits for what must come, but not for what must stay or stay away. A request does not wait at all."""
        entries = self.draft.entries
        at = next(at for at, entry in enumerate(entries) if entry is wait)
        earlier, later = ([step for step in part if isinstance(step, Entry)] for part in (entries[:at], entries[at:]))
        before, after = list(takewhile(_only_looks, reversed(earlier))), list(takewhile(_only_looks, later))
        is_checked_again = any(one.step == other.step for one in before for other in after)
        is_needed = any(entry.denies or entry.verb == "request" for entry in (later if is_timed else after))
        if is_needed or is_checked_again:
            entries[at] = replace(wait, why=_TOO_EARLY, disables=True)
        elif not is_timed:
            del entries[at]

    def run(self, block: Sequence[Statement], scope: Scope, *, is_shared: bool = False) -> Any:
        """Returns what the block does. A shared constant that cannot be read matters only where it is used."""
        for statement in block:
            self.draft.at = at = statement.line, syntax.quote(statement.value)
            self._statements_read += 1
            if self._statements_read > _MOST_STATEMENTS:
                raise RecursionError
            try:
                value = self._value(statement.value, scope)
            except (Untranslatable, TypeError, ValueError, AttributeError, LookupError) as error:
                value = Unknown(statement.target or "")
                self.draft.at = at
                self._leave_out(statement, error if isinstance(error, Untranslatable) else _NO_STEP, is_shared)
            if statement.target == syntax.RETURNED:
                return value
            if statement.target:
                owners = [] if statement.declares else [names for names in scope.maps if statement.target in names]
                (owners[0] if owners else scope)[statement.target] = value
        return None

    def _leave_out(self, statement: Statement, why: object, is_shared: bool) -> None:
        chains = syntax.chains_in(statement.value)
        inner = [chain for chain in chains if syntax.is_assertion(chain) and chain is not statement.value]
        if inner or not (is_shared and statement.target) or statement.target in (*self._fixtures, "test", "expect"):
            self.draft.leave_out(why)
        for chain in inner:
            self.draft.at = chain.line, syntax.quote(chain)
            self.draft.leave_out("it is inside code that was left out")

    def _value(self, expression: Expression, scope: Scope) -> Any:
        match expression:
            case str():
                return inert(expression)
            case list():
                return [self._value(item, scope) for item in expression]
            case dict():
                return type(expression)({inert(key): self._value(item, scope) for key, item in expression.items()})
            case Joined(parts):
                texts = [actions.captured(self._value(part, scope), self.draft) for part in parts]
                if not any(isinstance(text, str) for text in texts) or not {str, int}.issuperset(map(type, texts)):
                    raise Untranslatable(_NOT_STRAIGHT)
                return _joined(list(map(str, texts)))
            case Either(first, default):
                return self._either(self._value(first, scope), self._value(default, scope))
            case Chain():
                return self._chain(expression, scope)
            case Function():
                return Closure(expression, scope)
            case Unknown():
                raise Untranslatable(_NOT_STRAIGHT)
        return expression

    def _either(self, first: Any, default: Any) -> Any:
        if not isinstance(first, str) or not is_only_a_name(first) or default in ("", None):
            return first or default
        if not isinstance(default, str) or names_in(default):
            return first if isinstance(default, str) else first or default
        [name] = names_in(first)
        self.draft.values[name] = replace(
            self.draft.values[name], text=self.draft.values[name].text or literal(default)
        )
        return first

    def _chain(self, chain: Chain, scope: Scope) -> Any:
        root, rest = chain.links[0], chain.links[1:]
        value = scope.get(root.name)
        if root.name == syntax.AT_ONCE and root.arguments:
            value = self._call(root.arguments[0], [], scope)
        elif root.name not in scope and root.key == "expect" and chain.keys[-1] != "setoptions":
            return self._expect(chain, scope)
        elif root.name not in scope:
            end = next((at for at, link in enumerate(chain.links, 1) if link.arguments is not None), len(chain.links))
            value, rest = self._global(Chain(chain.links[:end], chain.line), scope), chain.links[end:]
        elif isinstance(value, Unknown):
            raise Untranslatable(f"it uses `{root.name}`, whose value is not known")
        elif isinstance(value, Closure) and root.arguments is not None:
            value = self._call(value.function, [self._value(item, scope) for item in root.arguments], value.scope)
        if value is None and [link.key for link in rest] == ["catch"]:  # a flow goes on failing where this would not
            return None
        for link in rest:
            value = self._member(value, link, scope)
        return value

    def _call(self, function: Function, arguments: list[Any], scope: Scope) -> Any:
        named = arguments.pop() if arguments and isinstance(arguments[-1], syntax.Keywords) else {}
        if function.takes_an_object:
            named, arguments = arguments[0] if arguments else self._fixtures, []
        given = dict(zip(function.parameters, arguments, strict=False)) | named
        own = {name: given.get(name, Unknown(name)) for name in function.parameters}
        if named is self._fixtures:
            for name in sorted(own.keys() - given.keys() - {"base_url", "baseURL", "browserName", "browser_name"}):
                self.draft.at = self.draft.at[0], name
                self.draft.leave_out("it is a fixture, whose steps are not in the test")
            own |= {name: "" for name in ("base_url", "baseURL") if name in own}
        at, returned = self.draft.at, self.run(function.body, scope.new_child(own))
        self.draft.at = at
        return returned

    def _global(self, chain: Chain, scope: Scope) -> Any:
        path, arguments = ".".join(chain.keys), list(chain.links[-1].arguments or ())
        if _WITHOUT_EFFECT.fullmatch(path) and not any(map(_may_act, syntax.chains_in(arguments))):
            return None
        match chain.keys, arguments:
            case ["process", "env", _] | ["os", "environ", _], [] if chain.links[-1].arguments is None:
                return self.draft.variable(chain.links[-1].name)
            case ["os", "getenv"] | ["os", "environ", "get"], [str(name), *default]:
                return self._either(self.draft.variable(name), self._value(default[0], scope) if default else None)
            case ["time" | "asyncio", "sleep"], _:
                return self._wait(is_timed=True)
            case ["test", "step"], [_, Function() as function, *_]:
                return self._call(function, [], scope)
            case ["test", "use"], [dict()]:
                return self._configure(self._value(arguments, scope))
            case ["asyncio", "run"], [Chain() as main]:
                return self._value(main, scope)
            case ["promise", "all"], [list(calls)]:
                return self._together(calls, scope)
        raise Untranslatable(f"it uses `{chain.links[0].name}`, which is not in this file or is no part of Playwright")

    def _together(self, calls: list[Expression], scope: Scope) -> list[Any]:
        """What is waited for comes after the action that brings it, but a download or a window must be known before."""

        def is_a_wait(item: Expression) -> bool:
            return isinstance(item, Chain) and syntax.is_assertion(item) and "waitforevent" not in item.keys

        order = sorted(range(len(calls)), key=lambda number: is_a_wait(calls[number]))
        values = {number: self._value(calls[number], scope) for number in order}
        return [values[number] for number in range(len(calls))]

    def _configure(self, arguments: list[Any]) -> None:
        options = options_of(arguments, "baseurl", "extrahttpheaders", "httpcredentials", *_PLAIN_SETTINGS)
        self._site = self._site or options.get("baseurl")
        if headers := options.get("extrahttpheaders"):
            self.draft.profile_keys["headers"] = self.draft.headers(headers)
        if account := options.get("httpcredentials"):
            gate = {key: self.draft.secret(f"gate_{key}", account.get(key, "")) for key in ("username", "password")}
            self.draft.profile_keys["basic_auth"] = gate

    def _expect(self, chain: Chain, scope: Scope) -> None:
        start, *rest = chain.links[1:] if chain.keys[1:2] == ["soft"] else chain.links
        if start.key not in ("expect", "soft") or not start.arguments or not rest or rest[-1].arguments is None:
            raise Untranslatable("no `expect` says the same")
        if [link.key for link in rest[:-1]] not in ([], ["not"]):
            raise Untranslatable("no `expect` says the same")
        subject = self._value(start.arguments[0], scope)
        arguments = [actions.captured(self._value(item, scope), self.draft) for item in rest[-1].arguments]
        assertion = Assertion(rest[-1].key, arguments, len(rest) > 1, self.draft)
        match subject:
            case Response():
                assertion.of_response(subject)
            case Page():
                self._require_open(subject)
                assertion.of_page()
            case Locator():
                self._require_open(self._page)
                assertion.of_locator(subject)
            case Reading() if subject.actions_before == actions.count(self.draft):
                assertion.of_reading(subject)
            case _:
                raise Untranslatable("an `expect` judges only the page as it is now")

    def _member(self, value: Any, link: Link, scope: Scope) -> Any:
        key, is_called = link.key, link.arguments is not None
        if isinstance(value, Page) and key in _OF_THE_WINDOW:
            if key == "close" and value is self._page:
                self._page = self._fixtures["page"]
            return None
        if isinstance(value, Page) and key == "waitfortimeout":
            return self._wait(is_timed=True)
        arguments = [self._value(item, scope) for item in link.arguments or ()]
        match value:
            case Page():
                return self._of_page(value, key, arguments)
            case Locator():
                return self._of_locator(value, key, arguments)
            case Handle():
                return self._of_handle(value, key, arguments)
            case Response(part="") if key in ("status", "ok", "json", "text", "headers"):
                return replace(value, part=key)
            case Response(part="json" | "headers") if not is_called:
                return replace(value, path=(*value.path, inert(link.name)))
            case Reading(what="text" | "title") if key in ("trim", "strip"):
                return value
            case list() if re.fullmatch(r"\[\d+\]", link.name):
                return value[int(link.name[1:-1])]
            case dict() if link.name in value and not is_called:
                return value[link.name]
        raise Untranslatable(_NO_STEP)

    def _of_handle(self, handle: Handle, key: str, arguments: list[Any]) -> Any:
        if handle.kind == KEYBOARD and key == "press":
            return actions.press(arguments[0], self.draft)
        if handle.kind == DOWNLOAD and key in ("value", "saveas", "path"):
            return handle
        if handle.kind == REQUEST and key in actions.METHODS:
            arguments = actions.captured(arguments, self.draft)
            return actions.request(key, self._whole_address(arguments[0]), arguments, self.draft)
        if handle.kind == BROWSER and key in _OF_THE_BROWSER:
            return handle
        if handle.kind == BROWSER and key == "waitforevent" and arguments[:1] == ["page"]:
            return Page()
        if handle.kind == BROWSER and key in ("newcontext", "newpage") and not self.draft.url:
            self._configure(arguments)
            return self._page if key == "newpage" else handle
        raise Untranslatable(_NO_STEP)

    def _of_page(self, page: Page, key: str, arguments: list[Any]) -> Any:
        first = arguments[0] if arguments else None
        if key == "value":  # of Python's `expect_popup`
            return page
        if key == "goto" and isinstance(first, str):
            options = options_of(arguments, "timeout", "waituntil")
            self.draft.open(self._whole_address(first))
            if options.get("waituntil") == "networkidle":
                self._wait(is_timed=False)
            return Response(self.draft.steps[-1])
        if key == "waitforloadstate":  # every step waits for the page that it opens to load
            return self._wait(is_timed=False) if "networkidle" in str(arguments) else None
        if key in ("context", REQUEST, KEYBOARD):
            return Handle(BROWSER if key == "context" else key)
        self._enter(page)
        if locator := narrowed(None, key, arguments):
            return locator
        self._require_open(page)
        match key.removeprefix("waitfor").removeprefix("expect"), first:
            case "reload" | "goback", _:
                return self.draft.add({key.removeprefix("go"): None})
            case "url" | "title", None if key in ("url", "title"):
                return Reading(key, actions.count(self.draft))
            case "url", str() | syntax.Regex():
                return Assertion("tohaveurl", [actions.from_glob(first), *arguments[1:]], False, self.draft).of_page()
            case "navigation", None | {} if "url" not in (first or {}):
                return self._wait(is_timed=False)
            case ("event", "download") | ("download", None):
                self._awaits_download = True
                return Handle(DOWNLOAD)
            case ("event", "popup") | ("popup", None):
                return Page()
            case method, str(selector):
                return self._of_locator(
                    from_selector(selector), "waitfor" if method == "selector" else key, arguments[1:]
                )
        raise Untranslatable(_NO_STEP)

    def _enter(self, page: Page) -> None:
        if page is self._fixtures["page"] and page is not self._page:
            raise Untranslatable("a flow stays in a pop-up window until that closes")
        self._page = page

    def _require_open(self, page: Page) -> None:
        self._enter(page)
        if not any(entry.verb == "goto" for entry in self.draft.steps):
            self.draft.leave_out("no page has been opened by then; give the profile the `url` where the flow starts")
            self.draft.open(self._site or _SOME_SITE)

    def _of_locator(self, locator: Locator, key: str, arguments: list[Any]) -> Any:
        if inner := narrowed(locator, key, arguments):
            return inner
        self._require_open(self._page)
        if what := actions.READINGS.get(key):
            return Reading(what, actions.count(self.draft), locator)
        if key == "waitfor":
            options = options_of(arguments, "state", "timeout", "visible", "strict")  # Playwright ignores `visible`
            is_shown = options.get("state") not in ("hidden", "detached")
            Assertion("", [{"timeout": options.get("timeout")}], False, self.draft).shows(locator, is_shown)
            return locator
        if key == "click" and self._awaits_download:
            key, self._awaits_download = DOWNLOAD, False
        return actions.act(locator, key, arguments, self.draft)

    def _whole_address(self, url: str) -> str:
        if split_address(url)[0] or PLACEHOLDER.match(url):
            return url
        if re.match(r"\w+:", url):
            raise Untranslatable("a flow opens only http and https addresses")
        site = self._site or self.draft.variable("BASE_URL")
        if not names_in(site):
            return urljoin(site, url)
        if url.startswith("/") and self.draft.url.startswith(site):
            return url
        return site if url in ("", "/") else f"{site}/{url.removeprefix('./').removeprefix('/')}"


def _only_looks(entry: Entry) -> bool:
    return entry.verb in ("expect", "capture")


def _joined(texts: list[str]) -> str:
    """Two braces that meet here are text, as they were in the file."""
    joined = texts[0]
    for text in texts[1:]:
        joined += "\u2060" + text if joined.endswith("{") and text.startswith("{") else text
    return joined


def _may_act(chain: Chain) -> bool:
    calls_a_helper = chain.links[0].arguments is not None and chain.keys[0] not in ("str", "string", "len", "repr")
    return calls_a_helper or syntax.is_assertion(chain) or any(link.key in actions.ACTIONS for link in chain.links)
