"""The markup within one line of Markdown: emphasis, code and links."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

_BOLD_LABEL_OR_LINE = re.compile(r"^(\*\*|__)([^*_]+)\1(?=$|:|(?<=:..))")
_BOLD_WITH_TRAILING_SPACE = re.compile(r"(?<![\w*`\\])(\*\*[^\s*][^*`]*?(?<! )) +\*\*(?![\w*])")
# Signs that belong to a value: 2*3*4, /files/*/new, "****" and <ada@example.com>.
_NOT_MARKUP = re.compile(r'(?<=\w)\*+(?=\w)|(?<=[/\w])\*(?=/)|(?<=/)\*(?!\*)|(?<=")\*{3,}(?=")|<(?!https?://)')


def plain_text(raw: str, quote: str = "") -> str:
    """What a reader sees, with `quote` round whatever is bold or code."""
    source = _BOLD_WITH_TRAILING_SPACE.sub(r"\1** ", _BOLD_LABEL_OR_LINE.sub(r"\2", raw))
    parts, bold_depth = [], 0
    for token in _PARSER.parseInline(source)[0].children or ():
        if token.tag == "strong":
            bold_depth += token.nesting
            is_outermost = bold_depth == max(token.nesting, 0)
            parts.append(quote if is_outermost else "")
        elif token.type == "code_inline" and not bold_depth:
            parts.append(f"{quote}{token.content}{quote}")
        else:
            parts.append(token.content)
    return " ".join("".join(parts).split())


def leading_code(raw: str) -> tuple[str, str]:
    """The code that a line starts with, if any, and the text after it."""
    tokens = [token for token in _PARSER.parseInline(raw)[0].children or () if token.content]
    if not tokens or tokens[0].type != "code_inline":
        return "", ""
    return tokens[0].content.strip(), "".join(token.content for token in tokens[1:]).strip()


def as_code(text: str) -> str:
    """Between more backticks than it holds in a row."""
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _literal_signs(state: StateInline, only_asking: bool) -> bool:
    found = _NOT_MARKUP.match(state.src, state.pos, state.posMax)
    if found:
        state.pending += "" if only_asking else found[0]
        state.pos = found.end()
    return bool(found)


class _VerbatimLinks(MarkdownIt):
    def normalizeLinkText(self, link: str) -> str:
        return link


# HTML and entities stay off: `<b>` or `&amp;` may be just what a page should show.
_PARSER = _VerbatimLinks("zero").enable(["autolink", "backticks", "emphasis", "escape", "link"])
_PARSER.inline.ruler.before("emphasis", "literal_signs", _literal_signs)
