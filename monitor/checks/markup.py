"""What an HTML document shows, as far as that can be told without its style sheets and scripts."""

import re
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode

_NEVER_SHOWN = "head, script, style, template, noscript, iframe, title, [hidden], dialog:not([open]), [type=hidden i]"
_STYLED_AWAY = re.compile(r"(^|;)\s*(display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_WITHIN_A_LINE = "a, abbr, b, bdi, bdo, cite, code, data, del, dfn, em, font, i, ins, kbd, mark, q, s, samp, small"
_WITHIN_A_LINE += ", span, strong, sub, sup, time, tt, u, var, wbr"
_INLINE = frozenset(_WITHIN_A_LINE.split(", "))
_LINE_BREAK, _POSSIBLE_GAP = "\ue000", "\ue001"  # private characters, which outlast the collapsing of white space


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
    """A page that hides the whole of itself does so only until its script has run."""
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
