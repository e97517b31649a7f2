"""What every reader gives: a draft of a flow, with the values that belong in its profile and what was left out.

A draft's texts are as a flow has them. A value stands there as `{{ name }}`, and the file's own braces are inert.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from monitor.authoring.plan import StepData
from monitor.domain.locators import TEST_ID_ATTRIBUTES, with_values
from monitor.domain.placeholders import FRESH_NAMES, PLACEHOLDER, literal, names_in, placeholder
from monitor.domain.url_secrets import BLANK, is_random, without_tokens
from monitor.domain.values import BUILT_IN_NAMES

_SECRET_WORDS = "pass(?!enger|port)|pwd|secret|token|credential|api.?key|auth(?!or(?!i[sz]))|jwt|session|signature"
_SECRET_NAME = re.compile(rf"(?i){_SECRET_WORDS}|sess.?id|(?<![a-z])(key|sig|sid|pin|pw|t?otp|cvv|cvc)(?![a-z])")
_CODE = re.compile(r"(?i)code(?![a-z])")
_PUBLIC_CODE = re.compile(r"(?i)(post(al)?|zip|area|country|lang(uage)?|currency|status|error|product|bar)[\W_]?code")
_NAME = r"""([\w.%\[\]-]{1,80})\\?["']?\s*"""
_PAIR = re.compile(_NAME + r"""[:=>]\s*(?:"((?:\\.|[^"\\])+)"|'([^']+)'|([^\s"'&,;<{}\[\]]+))""")
_OPENS_A_GROUP = re.compile(_NAME + r"[:=]\s*(?=\[|\{(?!\{))|<([\w:.-]{1,80})[^<>]*(?<!/)>\s*(?=<\w)")
_IN_A_GROUP = re.compile(
    r"""\{\{[^{}]*\}\}|(?P<opens>[{\[])|(?P<closes>[}\]])|(?:\\"(?P<escaped>.*?)\\"|"(?P<double>(?:\\.|[^"\\])*)"|"""
    r"""'(?P<single>[^']*)'|(?!(?:true|false|null)\b)(?P<bare>[\w.+-]+)|\$?\w+)(?P<is_a_key>\s*:)?"""
)
_SESSION_IN_A_PATH = re.compile(r";([\w.-]+)=[^;/]*")
_NAMES_A_CONTROL = ("click", "fill", "select", "tick", "untick", "upload", "download")
_LONG_WORD = re.compile(r"(?<![\w.+%-])[\w.+%-]{16,}+=*+(?! \}\})")
_PUBLIC_HEADERS = re.compile(r"(?i)accept.*|content-.*|user-agent|cache-control|origin|referer|host|x-requested-with")
_ADDRESS = re.compile(r"(?is)(?:(?P<scheme>https?://)(?:(?P<account>[^/?#]*)@)?(?P<host>[^/?#]*))?(?P<rest>.*)")
_TEST_ID = re.compile(rf"""\[(?:{"|".join(TEST_ID_ATTRIBUTES)})=(["']?)([\w .:-]+)\1\]""")
_ROLE_CSS = {
    "heading": "h1, h2, h3, h4, h5, h6",
    "link": "a[href]",
    "button": "button, input[type=submit], input[type=button]",
    "textbox": "textarea, input:not([type]), input[type=text], input[type=email], input[type=password]",
    "searchbox": "input[type=search]",
    "checkbox": "input[type=checkbox]",
    "radio": "input[type=radio]",
    "combobox": "select",
    "option": "option",
    "cell": "td",
    "columnheader": "th",
    "row": "tr",
    "table": "table",
    "list": "ul, ol",
    "listitem": "li",
    "paragraph": "p",
    "img": "img",
    "navigation": "nav",
    "main": "main",
    "banner": "header",
    "contentinfo": "footer",
    "complementary": "aside",
    "article": "article",
    "region": "section",
    "form": "form",
    "dialog": "dialog",
}


BY_ITS_TEXT = "`select` goes by an option's text, so write that if this is only its value"
AS_RECORDED = "as recorded"  # the hint of an `expect` that a recorder wrote by itself, for a page that opened
ANY_HOST = "only the path of an address on the profile's site is checked; write all of it to check its host too"
IN_A_FRAME = "a step looks in every frame; check that the next step matches nothing outside this frame"
NOT_IN_ITS_PLACE = "the next step cannot keep to this part of the page; give it a selector that does"


class Unreadable(Exception):
    """Nothing can be imported from the file."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Untranslatable(Exception):
    """A flow cannot say what one line says. The message quotes no value from the file."""


@dataclass(eq=False)
class Entry:
    line: int  # in the file that is imported
    source: str  # that line, with nothing in it that could be a secret
    step: StepData
    hints: str = ""  # what else the file calls the step's control
    lacks: str = (
        ""  # what the line says and the step cannot; it disables the flow, unless `login` takes the step's place
    )
    denies: bool = False  # it checks that something is not so, which also holds before the page has done anything

    @property
    def verb(self) -> str:
        return next(iter(self.step))

    @property
    def is_a_tab(self) -> bool:
        return self.step.get("press") in ("Tab", "Shift+Tab")


@dataclass(frozen=True)
class Remark:
    """Something that was left out, or, if it does not disable the flow, that works a little differently now."""

    line: int
    source: str
    why: str
    disables: bool = True


@dataclass(frozen=True)
class Value:
    variable: str | None  # of the environment, if the file names one
    text: str | None = field(repr=False)  # what the file holds, which is the default if there is a variable
    secret: bool = True


@dataclass
class Draft:
    title: str
    url: str = ""  # where its profile starts
    keys: dict[str, Any] = field(default_factory=dict)  # of the flow
    profile_keys: dict[str, Any] = field(default_factory=dict)
    entries: list[Entry | Remark] = field(default_factory=list)
    values: dict[str, Value] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # of the values, and of what steps capture
    at: tuple[int, str] = (1, "")  # the line that is being read, and how it may be quoted

    @property
    def steps(self) -> list[Entry]:
        return [entry for entry in self.entries if isinstance(entry, Entry)]

    @property
    def remarks(self) -> list[Remark]:
        return [entry for entry in self.entries if isinstance(entry, Remark)]

    @property
    def is_whole(self) -> bool:
        return not any(remark.disables for remark in self.remarks)

    def add(self, step: StepData, hints: str = "", *, lacks: str = "", denies: bool = False) -> None:
        if next(iter(step)) in _NAMES_A_CONTROL:
            self.forget_tabs()
        self.entries.append(Entry(*self.at, step, hints, lacks, denies))

    def forget_tabs(self) -> None:
        """Tab only moved the cursor, if the next step names its own control."""
        for entry in reversed(self.entries.copy()):
            if isinstance(entry, Entry) and entry.is_a_tab:
                self.entries.remove(entry)
            elif isinstance(entry, Entry) or entry.disables:
                return

    def list_what_steps_lack(self) -> None:
        for entry in self.steps:
            if entry.lacks:
                self.entries.insert(self.entries.index(entry), Remark(entry.line, entry.source, entry.lacks))

    def leave_out(self, why: object) -> None:
        self.entries.append(Remark(*self.at, str(why)))

    def note(self, why: str) -> None:
        self.entries.append(Remark(*self.at, why, disables=False))

    def note_once(self, why: str) -> None:
        if all(remark.why != why for remark in self.remarks):
            self.note(why)

    def variable(self, name: str, default: str | None = None) -> str:
        """Returns the placeholder for a variable of the environment. It is a secret unless an address needs it."""
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise Untranslatable("a profile cannot refer to a variable with such a name")
        return self._placeholder(name, Value(name, literal(default) if default else None))

    def secret(self, hint: str, text: str) -> str:
        """Returns the text with placeholders for all that the file spells out in it."""
        parts = PLACEHOLDER.split(text)
        for number, part in enumerate(parts):
            if number % 2:
                parts[number] = placeholder(part)
                if part in self.values:
                    self.values[part] = replace(self.values[part], secret=True)
            elif part.strip(" :"):
                parts[number] = self._placeholder(hint, Value(None, literal(part)))
        return "".join(parts)

    def _placeholder(self, hint: str, value: Value) -> str:
        for name, known in self.values.items():
            if (known.variable, known.text) == (value.variable, value.text):
                return placeholder(name)
        self.values[name := self.new_name(hint)] = value
        return placeholder(name)

    def new_name(self, hint: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "_", hint.lower())[:30].strip("_")
        stem = stem if re.match("[a-z]", stem) else "secret"
        stem = f"its_{stem}" if stem in (*BUILT_IN_NAMES, *FRESH_NAMES) else stem
        self.names.add(name := unused(stem, self.names.__contains__, "_"))
        return name

    def without_secrets(self, text: str, decode: Callable[[str], str] = str) -> str:
        """Takes out of a body or a query what is named as a secret, or looks like a token."""
        text = self._without_secret_groups(text)

        def of_pair(pair: re.Match[str]) -> str:
            group = pair.lastindex or 0
            before, after = text[pair.start() : pair.start(group)], text[pair.end(group) : pair.end()]
            if is_secret_input(unquote(pair[1]), pair[group]):
                return before + self.secret(pair[1], decode(pair[group])) + after
            return before + self.without_secrets(pair[group], decode) + after

        def of_word(word: re.Match[str]) -> str:
            return self.secret("token", decode(word[0])) if is_random(word[0]) else word[0]

        return _LONG_WORD.sub(of_word, _PAIR.sub(of_pair, text))

    def _without_secret_groups(self, text: str) -> str:
        """Takes out every value of an object, a list or an XML element that is named as a secret."""
        at = 0
        while found := _OPENS_A_GROUP.search(text, at):
            at, name = found.end(), found[1] or found[2]
            if is_secret_name(name):
                spans = _values_in_group(text, at) if found[1] else _texts_in_element(text, at, name)
                for start, end in reversed(spans):
                    text = text[:start] + self.secret(name, text[start:end]) + text[end:]
        return text

    def headers(self, headers: dict[str, str]) -> dict[str, str]:
        """Any header may be a credential, but for those that every client sends."""

        def hidden(name: str, value: str) -> str:
            scheme = re.match(r"(?i)(?:(?:bearer|basic|token) +)?", value)
            assert scheme
            return scheme[0] + self.secret(name, value[scheme.end() :])

        def is_public(name: str, value: str) -> bool:
            may_hold_more = split_address(value)[0] and re.search("[@?;]", value)
            return bool(_PUBLIC_HEADERS.fullmatch(name)) and not may_hold_more

        return {name: text if is_public(name, text) else hidden(name, text) for name, text in headers.items()}

    def address(self, url: str) -> str:
        """Returns an address with no credentials in it, and as a path if it is on the draft's site."""
        origin, rest = self._split(url)
        return "/" + rest.removeprefix("/") if origin and origin == split_address(self.url)[0] else origin + rest

    def start_at(self, url: str) -> None:
        self.url = "".join(self._split(url))

    def open(self, url: str) -> None:
        """Adds a `goto`. The first one gives the draft its site."""
        if not self.url:
            self.start_at(url)
        address = self.address(url)
        if origin := split_address(address)[0]:
            self.allow(origin)
        self.add({"goto": address})

    def allow(self, origin: str) -> None:
        if origin not in (allowed := self.profile_keys.setdefault("allowed_origins", [])):
            allowed.append(origin)

    def _split(self, url: str) -> tuple[str, str]:
        default = (start := PLACEHOLDER.match(url)) and start[1] in self.values and self.values[start[1]].text
        if default and (re.search("[@?]", default) or without_tokens(default) != default):
            return "", url  # so the default stays a secret
        for name in names_in(url) & self.values.keys():
            is_secret = is_secret_name(self.values[name].variable or "token")
            self.values[name] = replace(self.values[name], secret=is_secret)
        found = _ADDRESS.fullmatch(url.strip())
        assert found
        if account := found["account"]:
            username, _, password = map(unquote, account.partition(":"))
            gate = {"username": self.secret("gate_username", username), "password": self.secret("gate", password)}
            self.profile_keys["basic_auth"] = gate
        path, query = re.split(r"(?=[?#]|\Z)", found["rest"], maxsplit=1)
        if (bare := _SESSION_IN_A_PATH.sub(lambda part: "" if is_secret_name(part[1]) else part[0], path)) != path:
            self.note_once("the session in the address is left out, since each run gets its own")
        segments = [
            self.secret("token", unquote(segment)) if BLANK in without_tokens(f"/{segment}") else segment
            for segment in bare.split("/")
        ]
        return split_address(url)[0], "/".join(segments) + self.without_secrets(query, unquote)


def split_address(url: str) -> tuple[str, str]:
    """Returns the origin, which is empty for a path or where a variable gives it, and the rest."""
    found = _ADDRESS.fullmatch(url.strip())
    assert found
    return (found["scheme"].lower() + found["host"] if found["scheme"] else ""), found["rest"]


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) is not None


def is_secret_input(name: str, text: str) -> bool:
    """Whether what is typed or sent under this name is a secret. A code is, unless it is short or of a public kind."""
    is_a_code = _CODE.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) and not _PUBLIC_CODE.search(name)
    return is_secret_name(name) or bool(is_a_code and re.fullmatch(r"[^\n(){}]{4,64}", text))


def _values_in_group(text: str, start: int) -> list[tuple[int, int]]:
    spans, depth = [], 0
    for token in _IN_A_GROUP.finditer(text, start):
        depth += bool(token["opens"]) - bool(token["closes"])
        if not depth:
            break
        if token.lastgroup in ("escaped", "double", "single", "bare"):
            spans.append(token.span(token.lastgroup))
    return spans


def _texts_in_element(text: str, start: int, name: str) -> list[tuple[int, int]]:
    end = text.find(f"</{name}", start) + 1
    return [found.span(1) for found in re.compile(r">\s*([^<>\s][^<>]*)(?=<)").finditer(text, start, end)]


def unused(stem: str, is_taken: Callable[[str], bool], joint: str = "-") -> str:
    name, number = stem, 1
    while is_taken(name):
        name = f"{stem}{joint}{(number := number + 1)}"
    return name


def as_name(text: str) -> str:
    """Returns a control's name, which is not taken for a selector whatever it says."""
    name = " ".join(text.split())
    return name if names_in(name) else with_values("{{ name }}", {"name": name})


def as_locator(css: str) -> str:
    return f"testid={found[2]}" if (found := _TEST_ID.fullmatch(css)) else f"css={css}"


def css_for_role(role: str) -> str:
    if not re.fullmatch("[a-z]+", role):
        raise Untranslatable("that is not a role")
    return ", ".join(filter(None, [_ROLE_CSS.get(role), f"[role={role}]"]))


def as_pattern(text: str) -> str:
    """Returns a regular expression for just this text."""
    parts = enumerate(PLACEHOLDER.split(text))
    escaped = (placeholder(part) if number % 2 else re.escape(literal(part)) for number, part in parts)
    return "".join(escaped).replace("\\ ", " ")


def address_matches(pattern: str, flags: str = "", *, negated: bool = False) -> StepData:
    """Returns the step that waits for an address with the pattern, which only `capture` can do."""
    found = rf"{flags}^((?{'!' if negated else '='}.*(?:{pattern}))\w+)"
    return {"capture": {"scheme": {"url": found, "nth": 1}}, "name": "the address"}


def short(options: dict[str, Any], shorthand: str = "text") -> Any:
    """Returns a step's options as a person would write them."""
    given = {key: value for key, value in options.items() if value}
    return given[shorthand] if list(given) == [shorthand] else given


def with_texts(data: Any, change: Callable[[str], str]) -> Any:
    """Changes every text in plain data, keys too."""
    if isinstance(data, dict):
        return {with_texts(key, change): with_texts(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [with_texts(item, change) for item in data]
    return change(str(data)) if isinstance(data, str) else data
