"""Describes an HTTP answer, and finds the values that a flow reads from it."""

import contextlib
import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jmespath
from jmespath.visitor import TreeInterpreter
from selectolax.lexbor import LexborHTMLParser, LexborNode

from monitor.domain import awake
from monitor.domain.placeholders import JsonNumber, Variable, unless_only_dots
from monitor.domain.streams import is_nothing
from monitor.domain.text import SEARCH_LIMIT, SearchTooSlow, excerpt, values_matching
from monitor.domain.url_secrets import BLANK, is_random, without_tokens

NOT_JSON = object()
_READ_FOR_A_GLIMPSE = 20_000  # characters
AT_A_CUT = 4000  # characters before the end of what was read, which may hold half of a secret
LONGEST_REASON = 600  # characters of a refusal
_DEEPEST = 8
_COMPLAINT = re.compile(r"error|detail|violation|invalid|issue|problem|valid|field|param|loc|path|pointer", re.I)
_CREDENTIAL = re.compile(r'(?i)("[\w-]*(?:token|secret|password|key|jwt|session|authorization)[\w-]*"\s*:\s*")[^"{]+')
_STARTS_AS_HTML = re.compile(r"\s*<(!doctype\s+html|html)\b", re.IGNORECASE)
_NEVER_SHOWN = "head, script, style, template, noscript, iframe, title, [hidden], dialog:not([open]), [type=hidden i]"
_STYLED_AWAY = re.compile(r"(^|;)\s*(display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_WITHIN_A_LINE = "a, abbr, b, bdi, bdo, cite, code, data, del, dfn, em, font, i, ins, kbd, mark, q, s, samp, small"
_WITHIN_A_LINE += ", span, strong, sub, sup, time, tt, u, var, wbr"
_INLINE = frozenset(_WITHIN_A_LINE.split(", "))
_LINE_BREAK, _POSSIBLE_GAP = "\ue000", "\ue001"  # private characters, which outlast the collapsing of white space


@dataclass(frozen=True, repr=False)
class Response:
    """An answer with its whole body. None of it has been scrubbed."""

    status: int
    headers: Mapping[str, str]  # by their names in lower case
    text: str

    @cached_property
    def json(self) -> Any:
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(self.text)
        return NOT_JSON

    @property
    def is_page(self) -> bool:
        is_html = "html" in self.headers.get("content-type", "").lower() or _STARTS_AS_HTML.match(self.text)
        return bool(is_html) and self.json is NOT_JSON

    @cached_property
    def page(self) -> "ShownPage":
        return read_markup(self.text)

    @cached_property
    def source(self) -> str:
        """Returns the body as it was sent, and JSON once more with its escapes undone."""
        return _each_once(self.text, self._unescaped)

    @cached_property
    def said(self) -> str:
        """Returns what the body tells a reader, in each of the ways that it may be read."""
        if self.is_page:
            return _each_once(self.page.text, self.page.spaced_text)
        if self.json is not NOT_JSON:
            return "\n|\n".join(self.statements)  # so that no phrase runs from one into the next
        is_xml = "xml" in self.headers.get("content-type", "").lower()
        return _each_once(self.text, html.unescape(self.text)) if is_xml else self.text

    @cached_property
    def statements(self) -> list[str]:
        """JSON's values, and the names of those that are something: `"healthy": false` does not say "healthy"."""
        return [] if self.json is NOT_JSON else list(_statements(self.json))

    @cached_property
    def _unescaped(self) -> str:
        return self.text if self.json is NOT_JSON else json.dumps(self.json, ensure_ascii=False)

    def value_at(self, query: str) -> Any:
        """Returns None if there is none. Raises SearchTooSlow."""
        return None if self.json is NOT_JSON else search(query, self.json)

    def value_of(self, variable: Variable) -> str | None:
        """Returns the variable's value in this answer, if it has one. Raises SearchTooSlow."""
        if variable.query:
            value = self.value_at(variable.query)
            if isinstance(value, float):
                return JsonNumber(as_text(value))
            return None if isinstance(value, dict | list) else unless_only_dots(as_text(value))
        if variable.header:
            return unless_only_dots(self.headers.get(variable.header.lower(), ""))
        return unless_only_dots(next(values_matching(str(variable.matches), self.text), ""))

    @cached_property
    def complaint(self) -> str:
        """Returns a refusal's body. Long JSON is put in an order in which the faults come before any cut."""
        is_long = len(self._unescaped) > LONGEST_REASON and self.json is not NOT_JSON
        return json.dumps(_faults_first(self.json), ensure_ascii=False) if is_long else self._unescaped

    def glimpse(self, scrub: Callable[[str], str]) -> str:
        if not self.text.strip():
            return "an empty body"
        if not self.is_page:
            return shown(self._unescaped, scrub)
        title, text = self.page.title, self.page.spaced_text
        if text:
            return shown(text if text.startswith(title) else f"{title} {text}", scrub)
        return shown(f'a page with no text, titled "{title}"', scrub) if title else "a page with no text"

    def outline(self, scrub: Callable[[str], str]) -> str:
        """Stands in for a glimpse of a body that may hold a secret. JSON's names tell where that has moved."""
        if isinstance(self.json, dict | list) and self.json:
            return shown(json.dumps(_names_only(self.json), ensure_ascii=False), scrub)
        return f"{len(self.text):,} characters" if self.text.strip() else "an empty body"


class _TimedInterpreter(TreeInterpreter):
    def __init__(self) -> None:
        super().__init__()
        self._deadline = awake.now() + SEARCH_LIMIT

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        if awake.now() > self._deadline:
            raise SearchTooSlow
        return super().visit(node, *args, **kwargs)


def search(query: str, value: Any) -> Any:
    """Returns None if a function meets a value that it cannot take, which is a wrong answer. Raises SearchTooSlow."""
    with contextlib.suppress(ValueError, TypeError, OverflowError, RecursionError):
        return _TimedInterpreter().visit(jmespath.compile(query).parsed, value)
    return None


def _each_once(*texts: str) -> str:
    return "\n".join(dict.fromkeys(texts))


def _statements(whole: Any) -> Iterator[str]:
    waiting = [whole]  # not recursive, since JSON may be nested as deeply as Python allows
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield from (name for name, item in value.items() if not is_nothing(item))
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        else:
            yield value if isinstance(value, str) else json.dumps(value)


def _faults_first(value: Any, depth: int = 0) -> Any:
    """Puts the members that are named for faults first, then lists and objects, and long texts last."""
    if depth >= _DEEPEST or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [_faults_first(item, depth + 1) for item in value]

    def rank(name: str) -> tuple[bool, bool, int]:
        return not _COMPLAINT.search(name), isinstance(value[name], str), len(as_text(value[name]))

    return {name: _faults_first(value[name], depth + 1) for name in sorted(value, key=rank)}


def _names_only(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < _DEEPEST:
        return {BLANK if is_random(name) else name: _names_only(item, depth + 1) for name, item in value.items()}
    return [_names_only(value[0], depth + 1)] if isinstance(value, list) and value and depth < _DEEPEST else BLANK


def shown(text: str, scrub: Callable[[str], str], limit: int = 200) -> str:
    """Shortens a text for people, without our secrets or what looks like the site's own."""
    line = " ".join(text.split())
    scrubbed = _CREDENTIAL.sub(r"\1…", without_tokens(scrub(line[:_READ_FOR_A_GLIMPSE])))
    return excerpt(scrubbed if len(line) <= _READ_FOR_A_GLIMPSE else f"{scrubbed[:-AT_A_CUT]}…", limit)


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_same(wanted: Any, got: Any, *, by_text: bool = False) -> bool:
    """Compares two values as JSON would. In Python 1 is True, and in JSON it is not."""
    if isinstance(wanted, dict):
        keys_match = isinstance(got, dict) and wanted.keys() == got.keys()
        return keys_match and all(is_same(wanted[key], got[key], by_text=by_text) for key in wanted)
    if isinstance(wanted, list):
        lengths_match = isinstance(got, list) and len(wanted) == len(got)
        return lengths_match and all(is_same(*pair, by_text=by_text) for pair in zip(wanted, got, strict=True))
    if by_text and isinstance(wanted, str) and got is not None:
        return wanted == as_text(got)
    return bool(wanted == got) and isinstance(wanted, bool) == isinstance(got, bool)


@dataclass(frozen=True)
class ShownPage:
    title: str
    text: str
    # A style sheet often sets elements apart that touch in the markup, such as the links of a menu.
    spaced_text: str
    text_without_scripts: str  # what `<noscript>` would add
    asks_for_password: bool


def read_markup(markup: str) -> ShownPage:
    tree = LexborHTMLParser(markup)
    title, fallback = (
        " ".join(node.text(separator=" ") for node in tree.css(tag)) for tag in ("head title", "noscript")
    )
    # In reverse, so that a node is removed before any that holds it.
    for node in reversed(tree.css(f":is({_NEVER_SHOWN})")):
        _remove(node)
    for node in reversed(tree.css("[style]")):
        if _STYLED_AWAY.search(node.attributes["style"] or ""):
            _remove(node)
    for node in tree.css("body *"):
        _mark_edges(node)
    marked = " ".join(tree.body.text().split()) if tree.body else ""
    text = "\n".join(filter(None, map(str.strip, marked.split(_LINE_BREAK))))
    return ShownPage(
        title=title.strip(),
        text=text.replace(_POSSIBLE_GAP, "").strip(),
        spaced_text=text.replace(_POSSIBLE_GAP, " ").strip(),
        text_without_scripts=fallback,
        asks_for_password=tree.css_first("input[type=password i]") is not None,
    )


def _remove(node: LexborNode) -> None:
    """Removes a hidden node, but not the whole page, which is hidden only until its script has run."""
    if node.tag not in ("html", "body"):
        node.decompose()


def _mark_edges(node: LexborNode) -> None:
    if node.tag not in _INLINE:
        node.insert_before(_LINE_BREAK + _label_of(node))
        node.insert_after(_LINE_BREAK)
    elif node.next and node.next.tag in _INLINE:
        node.insert_after(_POSSIBLE_GAP)


def _label_of(node: LexborNode) -> str:
    if node.tag != "input" or (node.attributes.get("type") or "").lower() in ("password", "checkbox", "radio"):
        return ""
    return node.attributes.get("value") or node.attributes.get("placeholder") or ""
