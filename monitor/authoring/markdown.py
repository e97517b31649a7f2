"""Reads a Markdown file as a list of headings, items, rows and lines of text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_inline import StateInline

from monitor.authoring.plan import Unusable

_BOLD_LABEL_OR_LINE = re.compile(r"^(\*\*|__)([^*_]+)\1(?=$|:|(?<=:..))")
_BOLD_WITH_TRAILING_SPACE = re.compile(r"(?<![\w*`\\])(\*\*[^\s*][^*`]*?(?<! )) +\*\*(?![\w*])")
# Signs that belong to a value: 2*3*4, /files/*/new, "****" and <ada@example.com>.
_NOT_MARKUP = re.compile(r'(?<=\w)\*+(?=\w)|(?<=[/\w])\*(?=/)|(?<=/)\*(?!\*)|(?<=")\*{3,}(?=")|<(?!https?://)')


def plain_text(raw: str, quote: str = "") -> str:
    """Returns the text that a reader sees, with `quote` round whatever is bold or code."""
    source = _BOLD_WITH_TRAILING_SPACE.sub(r"\1** ", _BOLD_LABEL_OR_LINE.sub(r"\2", raw))
    parts, bold_depth = [], 0
    for token in _INLINE_PARSER.parseInline(source)[0].children or ():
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
    """Returns the code that a line starts with, if any, and the text after it."""
    tokens = [token for token in _INLINE_PARSER.parseInline(raw)[0].children or () if token.content]
    if not tokens or tokens[0].type != "code_inline":
        return "", ""
    return tokens[0].content.strip(), "".join(token.content for token in tokens[1:]).strip()


def as_code(text: str) -> str:
    """Puts the text between more backticks than it holds in a row."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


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
_INLINE_PARSER = _VerbatimLinks("zero").enable(["autolink", "backticks", "emphasis", "escape", "link"])
_INLINE_PARSER.inline.ruler.before("emphasis", "literal_signs", _literal_signs)


MAX_BYTES = 200_000
_MAX_LINE = 2000
# What people type, and how CommonMark spells it.
_RESPELLINGS = {
    r"^(?:[•–]|[-*+])\s+": "- ",
    r"(?i)^(?:(?:step )?\d{1,3}(?:\.\d+)*[.):]|[a-z][.)])\s+": "1. ",
    r"^(\d{4,})([.)])": r"\1\\\2",  # a year, and no item
    r"^(#{1,6})\s*(?=[^#])": r"\1 ",
    r"^-$": "",  # an empty item, and no underline
}
_CHECKBOX = re.compile(r"^\[[ x]\]\s*", re.IGNORECASE)
_DIVIDER = re.compile(r"[-=*_|: ]{3,}")
_STARTS_WITH_LABEL = re.compile(r"[*_]*[\w -]{1,24}[*_]*:")
_COMMENT_OR_LITERAL = re.compile(r"(?P<comment><!--(?s:.*?)(?P<end>-->|\Z))|\\.|(?<!`)(`+)(?!`).{1,2000}?(?<!`)\3(?!`)")


@dataclass
class Line:
    number: int
    kind: Literal["heading", "numbered", "bullet", "row", "text"]
    raw: str  # with its inline markup
    depth: int = 0  # a heading's level, or an item's indent

    @property
    def text(self) -> str:
        return plain_text(self.raw)

    @property
    def quoting(self) -> str:
        """The plain text, in which what was bold or code is in quotation marks if nothing else is."""
        return plain_text(self.raw, quote="" if re.search('["“„«]', self.raw) else '"')


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Unusable(f"{path} is larger than {MAX_BYTES // 1000} KB; split it")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise Unusable(f"cannot read {path} ({error.strerror})") from None
    except UnicodeDecodeError:
        raise Unusable(f"{path} is not UTF-8 text; save it as that") from None


def lines_of(markdown: str) -> list[Line]:
    """Returns the lines, with wrapped items joined, and without comments and code blocks. Raises Unusable."""
    lines: list[Line] = []
    last_number = 0
    for line, underline in _blocks(markdown):
        if len(line.raw) > _MAX_LINE:
            raise Unusable(f"line {line.number} is longer than {_MAX_LINE} characters; break it up")
        if lines and line.number == last_number + 1 and _continues(lines[-1], line):
            if len(lines[-1].raw) > _MAX_LINE:
                raise Unusable(
                    f"the paragraph at line {lines[-1].number} is longer than {_MAX_LINE} characters; break it up"
                )
            lines[-1].raw += f" {line.raw}"
        else:
            lines.append(line)
        if underline and lines[-1].kind == "text":
            lines[-1].kind, lines[-1].depth = "heading", underline
        last_number = line.number
    return lines


def _blocks(markdown: str) -> Iterator[tuple[Line, int]]:
    """Yields each line with the level of heading that an underline gives it, or 0."""
    written = _without_comments("\n".join(markdown.expandtabs(4).splitlines())).split("\n")
    tokens = _PARSER.parse("\n".join([*map(_respelled, written), "", "---"]))
    if (last := tokens[-1]).type == "fence" and last.map:  # it has swallowed the rule that was added
        raise Unusable(f"line {last.map[0] + 1} opens a code block that never ends; close it with {last.markup}")
    for position, token in enumerate(tokens):
        if token.type != "inline" or not token.map or _DIVIDER.fullmatch(token.content):
            continue
        index, opener, outer = token.map[0], tokens[position - 1], tokens[position - 2]
        number, raw, indent = index + 1, token.content, len(written[index]) - len(written[index].lstrip())
        level = int(opener.tag.removeprefix("h")) if opener.type == "heading_open" else 0
        if opener.markup.startswith("#"):
            yield Line(number, "heading", raw, level), 0
        elif outer.type == "list_item_open":
            yield Line(number, "numbered" if outer.info else "bullet", _CHECKBOX.sub("", raw), indent), 0
        elif raw.startswith("|"):  # markdown-it's tables would lose the rows after a blank line, and any extra cell
            yield Line(number, "row", raw.strip("|")), 0
        else:
            yield Line(number, "text", raw, indent), level


def _without_comments(markdown: str) -> str:
    """A comment may start in the middle of one item and end in another, which CommonMark does not allow."""

    def shown(found: re.Match[str]) -> str:
        if found["comment"] and not found["end"]:
            number = markdown.count("\n", 0, found.start()) + 1
            raise Unusable(f"line {number} opens a comment that never ends; close it with `-->`")
        return "\n" * found[0].count("\n") if found["comment"] else found[0]

    return _COMMENT_OR_LITERAL.sub(shown, markdown)


def _respelled(written: str) -> str:
    """Spells a line as CommonMark does, and drops its indent, which would make a carelessly indented item into code."""
    text = written.strip().lstrip("> ")
    for pattern, spelling in _RESPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return text


def _continues(last: Line, line: Line) -> bool:
    """Whether a line is the rest of the one above it, and not a statement of its own."""
    if line.kind != "text" or last.kind in ("heading", "row"):
        return False
    has_label = _STARTS_WITH_LABEL.match(line.raw) or last.raw.rstrip("*_").endswith(":")
    hangs_under_item = last.kind != "text" and line.depth > last.depth
    return not has_label and (line.raw[0].islower() or hangs_under_item)


def _ends_paragraph(state: StateBlock, start: int, end: int, only_asking: bool) -> bool:
    """Ends a paragraph at every line, since people put one setting or step on each. `_continues` joins wrapped ones."""
    return only_asking


def _item_text(state: StateBlock, start: int, end: int, only_asking: bool) -> bool:
    """An item such as `- # of orders` holds text, and no heading."""
    is_in_list = state.listIndent >= 0
    return is_in_list and paragraph(state, start, end, only_asking)


_PARSER = MarkdownIt("zero").enable(["fence", "heading", "hr", "lheading", "list"]).disable("inline")
_PARSER.block.ruler.before("fence", "item_text", _item_text)
_PARSER.block.ruler.before("paragraph", "ends_paragraph", _ends_paragraph, {"alt": ["paragraph"]})
