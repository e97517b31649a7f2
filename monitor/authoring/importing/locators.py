"""Playwright's locators, and how a step names what they find."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from monitor.authoring.importing.form import (
    IN_A_FRAME,
    NOT_IN_ITS_PLACE,
    Untranslatable,
    as_locator,
    as_name,
    css_for_role,
    short,
)
from monitor.authoring.importing.syntax import Regex, plain
from monitor.domain.page import ROLES
from monitor.domain.placeholders import inert

Words = str | Regex
_ATTRIBUTES = {"getbyplaceholder": "placeholder", "getbyalttext": "alt", "getbytitle": "title"}
_HAS_TEXT = re.compile(r"""(?s)([^\s,>+~]*):(has-text|text|text-is)\((["'])(.*)\3\)""")
_ONLY_A_KIND = re.compile(r"[a-z]*")  # a selector such as `tr`, which says no more than a role does
_NOT_EXACT = "the next step also takes a name that only contains this one; give it a selector"
_ENGINE = re.compile(r"(?s)([a-z][\w:-]*)\s*=\s*(.*)")


@dataclass(frozen=True)
class Locator:
    css: str = ""  # what kind of element it is
    words: Words = ""
    source: str = "text"  # of the words: text, label, or an attribute's name
    role: str = ""
    exact: bool = False
    nth: int | None = None  # from 1
    outer: "Locator | None" = None
    is_frame: bool = False

    @property
    def is_only_css(self) -> bool:
        return not (self.words or self.nth or self.is_frame) and (not self.outer or self.outer.is_only_css)

    @property
    def path(self) -> str:
        """The CSS that it and the plain elements around it come to."""
        return _inside(self.outer.path if self.outer and self.outer.is_only_css else "", self.css)

    @property
    def is_whole_name(self) -> bool:
        if isinstance(self.words, Regex):
            return all(choice.startswith("^") and choice.endswith("$") for choice in self.words.pattern.split("|"))
        return self.exact and bool(self.words)

    @property
    def has_a_place(self) -> bool:
        """Whether its CSS says where it is, or which it is, and not only its kind."""
        return bool(replace(self, css="").path) or not (self.role or _ONLY_A_KIND.fullmatch(self.css))


def _inside(outer: str, inner: str) -> str:
    if outer and inner:
        return " ".join(f":is({part})" if "," in part else part for part in (outer, inner))
    return outer or inner


def options_of(arguments: list[Any], *known: str) -> dict[str, Any]:
    """Returns a call's options by their plain names. Raises Untranslatable for one that may change its meaning."""
    given = arguments[-1] if arguments and isinstance(arguments[-1], dict) else {}
    if unknown := [key for key in given if plain(key) not in known]:
        raise Untranslatable(f"a flow has nothing like the option `{unknown[0][:30]}`")
    return {plain(key): value for key, value in given.items()}


def narrowed(outer: Locator | None, method: str, arguments: list[Any]) -> Locator | None:
    """Returns the locator that a method of a page or a locator gives, or None if it is no such method."""
    first = arguments[0] if arguments else None
    match method, first:
        case "locator", str(selector):
            found = from_selector(selector, outer)
            return _filtered(found, options_of(arguments, "hastext"))
        case "getbytestid", str(test_id):
            return Locator(css=f"[data-testid={_in_css(test_id)}]", outer=outer)
        case "getbyrole", str(role):
            options = options_of(arguments, "name", "exact", "level")
            css = f"h{int(options['level'])}" if "level" in options else css_for_role(role)
            source = "label" if role in ("textbox", "searchbox", "combobox", "checkbox", "radio", "img") else "text"
            return Locator(css, options.get("name", ""), source, role, bool(options.get("exact")), outer=outer)
        case "getbytext" | "getbylabel" | "getbyplaceholder" | "getbyalttext" | "getbytitle", str() | Regex():
            source, exact = _ATTRIBUTES.get(method, method.removeprefix("getby")), options_of(arguments, "exact")
            return Locator(words=first, source=source, exact=bool(exact.get("exact")), outer=outer)
        case "framelocator" | "contentframe", _:
            return Locator(is_frame=True)
        case "filter", dict() if outer:
            return _filtered(outer, options_of(arguments, "hastext", "visible"))
        case "first", None if outer:
            return replace(outer, nth=1)
        case "nth", int(index) if outer and index >= 0:
            return replace(outer, nth=index + 1)
    return None


def _in_css(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _filtered(locator: Locator, options: dict[str, Any]) -> Locator:
    if options.get("visible") is False or ("hastext" in options and (locator.words or locator.nth)):
        raise Untranslatable("a step cannot narrow its control down like this")
    return replace(locator, words=options["hastext"]) if "hastext" in options else locator


def from_selector(selector: str, outer: Locator | None = None) -> Locator:
    for part in re.split(r"""\s*>>\s*(?=(?:[^"]*"[^"]*")*[^"]*$)""", selector.strip()):
        outer = _of_one_engine(part, outer)
    assert outer
    return outer


def _of_one_engine(selector: str, outer: Locator | None) -> Locator:
    found = _ENGINE.fullmatch(selector)
    engine, value = found.groups() if found else ("text" if selector[:1] in ("'", '"') else "css", selector)
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    text = value[1:-1] if is_quoted else value
    if engine == "xpath" or re.match(r"\(*(//|\.\.)", selector):
        raise Untranslatable("a step takes no XPath; write the control's name, or css=…")
    if engine == "text":
        pattern = re.fullmatch(r"/(.*)/([ims]*)", value)
        return Locator(words=Regex(*pattern.groups()) if pattern else text, exact=is_quoted, outer=outer)
    if engine in ("id", "data-testid", "data-test-id", "data-test"):
        return Locator(css=f"[{engine}={_in_css(text)}]", outer=outer)
    if engine == "nth" and value.isdigit() and outer:
        return replace(outer, nth=int(value) + 1)
    if engine != "css":
        raise Untranslatable("a step does not take this kind of selector")
    if with_text := _HAS_TEXT.fullmatch(css := value.removesuffix(":visible")):
        return Locator(css=with_text[1], words=with_text[4], exact=with_text[2] == "text-is", outer=outer)
    return Locator(css=css, outer=outer)


def plain_words(regex: Regex) -> list[str]:
    """Returns the texts of a pattern that is nothing but one text or several, or else none."""
    texts = []
    for choice in regex.pattern.split("|"):
        inner = re.sub(r"^(\^|\.\*)+|(\.\*|(?<!\\)\$)+$", "", choice)
        if not re.fullmatch(r"(?:[^\\.^$*+?()\[\]{}]|\\[^\w]|(?<=\w)\.(?=\w))+", inner):
            return []
        texts.append(inert(re.sub(r"\\(.)", r"\1", inner)))
    return texts


def _names(locator: Locator) -> list[str]:
    names = plain_words(locator.words) if isinstance(locator.words, Regex) else [locator.words]
    if not names:
        raise Untranslatable("a control is not named by a regular expression; write its name")
    return list(map(as_name, names))


def _around(locator: Locator) -> str | None:
    """Returns the `within` for the row that the locator is inside, if its CSS does not say it all."""
    outer = locator.outer
    if not outer or outer.is_only_css or outer.is_frame:
        return None
    if not outer.words or (outer.nth or 1) > 1 or _around(outer) or len(names := _names(outer)) > 1:
        raise Untranslatable("a step cannot name a control by such a place; write its name, with `within`")
    return names[0]


def target_of(locator: Locator) -> Any:
    """Returns what follows `click`, `tick` or `hover`."""
    if not locator.words:
        row = _around(locator)
        is_placed = row and locator.outer and locator.outer.has_a_place
        path = _inside(locator.outer.path, locator.css) if is_placed and locator.outer else locator.path
        return short({"text": as_locator(path), "within": row, "nth": locator.nth})
    names, role = _names(locator), locator.role if locator.role in ROLES else None
    tag_role = "button" if locator.css == "button" else None
    path = replace(locator, css="").path if locator.role or tag_role else locator.path
    within = _around(locator) or (path and as_locator(path))
    named = {"text": names[0]} if len(names) == 1 else {"any": names}
    options = {"role": role or tag_role, "within": within, "nth": locator.nth, "exact": locator.is_whole_name}
    return short(named | options)


def lost_from(locator: Locator, *, is_a_label: bool = False) -> str:
    """Says what its target, or its label, cannot say of the control, if there is anything."""
    outer = locator.outer
    while outer and not outer.is_frame:
        outer = outer.outer
    if outer:
        return IN_A_FRAME
    if (row := locator.outer) and _around(locator):
        if locator.words and (row.has_a_place or locator.has_a_place):
            return NOT_IN_ITS_PLACE
        return _NOT_EXACT if row.is_whole_name else ""
    if is_a_label and locator.words and not _by_attribute(locator):
        return NOT_IN_ITS_PLACE if locator.has_a_place else _NOT_EXACT if locator.is_whole_name else ""
    return ""


def _by_attribute(locator: Locator) -> str:
    """Returns the selector for one that goes by an attribute, such as a placeholder."""
    if locator.source not in _ATTRIBUTES.values() or isinstance(locator.words, Regex):
        return ""
    test = f"={_in_css(locator.words)}" if locator.exact else f"*={_in_css(locator.words)} i"
    return as_locator(replace(locator, css=f"[{locator.source}{test}]").path)


def label_of(locator: Locator) -> str:
    """Returns the label for `fill`, `select` or `upload`, which have no `within` or `nth`."""
    if _around(locator) or (locator.nth or 1) > 1 or (locator.words and len(_names(locator)) > 1):
        raise Untranslatable("a box is named only by its label or a selector; write one that fits no other")
    if (locator.has_a_place or locator.exact) and (selector := _by_attribute(locator)):
        return selector
    return _names(locator)[0] if locator.words else as_locator(locator.path)


def scope_of(locator: Locator, *, is_whole: bool) -> tuple[str, Words]:
    """Returns the `within` of an `expect`, and the words that the element must show, or be all that it shows."""
    if locator.nth not in (None, 1) or (locator.outer and not locator.outer.is_only_css):
        raise Untranslatable("an `expect` cannot name an element by its number, its row or its frame")
    if locator.source == "text" and is_whole and locator.path and not locator.css:  # any element in there may show it
        return as_locator(f"{locator.path}, {_inside(locator.path, '*')}"), locator.words
    if locator.source == "text" or not locator.words:
        return locator.path and as_locator(locator.path), locator.words
    if locator.source == "label" or isinstance(locator.words, Regex):
        raise Untranslatable("an `expect` cannot name a field by its label; give `within` a selector")
    return _by_attribute(locator), ""
