"""Markdown as people write it, reduced to headings, list items and paragraphs."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from monitor.authoring.plan import Unusable

MAX_BYTES = 200_000
_MAX_LINE = 2000
_HEADING = re.compile(r"(#{1,6})\s*(.*?)[\s#]*")
_ITEM = re.compile(r"(?:(?P<number>(?:step )?\d{1,3}(?:\.\d+)*[.):]|[a-z][.)])|[-*+•–])\s+(?:\[[ x]\]\s*)?", re.I)
_RULE = re.compile(r"[-=*_|: ]{3,}")
_PARKED = 0xF0000  # escaped signs wait in a private-use plane until the markup is gone


@dataclass
class Line:
    number: int
    kind: Literal["heading", "numbered", "bullet", "row", "text"]
    raw: str
    depth: int = 0  # a heading's level, or an item's indent

    @property
    def text(self) -> str:
        """Without emphasis, code marks or links."""
        return _plain(self.raw, "")

    @property
    def quoting(self) -> str:
        """Like `text`, but what was bold or code is in quotation marks, if nothing else is."""
        return _plain(self.raw, "" if re.search('["“„«]', self.raw) else '"')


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
    """A wrapped item is joined up again. Comments and code blocks are left out."""
    hidden = r"(?ms)<!--.*?(?:-->|\Z)|^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)"
    shown = re.sub(hidden, lambda found: "\n" * found[0].count("\n"), markdown)
    lines: list[Line] = []
    for number, written in enumerate(shown.expandtabs(4).splitlines(), 1):
        if len(written) > _MAX_LINE:
            raise Unusable(f"line {number} is longer than {_MAX_LINE} characters; break it up")
        text, indent = written.strip().lstrip("> "), len(written) - len(written.lstrip())
        last = lines[-1] if lines and lines[-1].number == number - 1 else None
        if _RULE.fullmatch(text):
            if last and last.kind == "text" and set(text) in ({"="}, {"-"}):
                last.kind, last.depth = "heading", 1 if text[0] == "=" else 2
        elif heading := _HEADING.fullmatch(text):
            lines.append(Line(number, "heading", heading[2], len(heading[1])))
        elif item := _ITEM.match(text):
            lines.append(Line(number, "numbered" if item["number"] else "bullet", text[item.end() :], indent))
        elif text.startswith("|"):
            lines.append(Line(number, "row", text.strip("|")))
        elif text and last and last.kind not in ("heading", "row") and _continues(last, text, indent):
            if len(last.raw) > _MAX_LINE:
                raise Unusable(f"the paragraph at line {number} is longer than {_MAX_LINE} characters; break it up")
            last.raw, last.number = f"{last.raw} {text}", number
        elif text:
            lines.append(Line(number, "text", text, indent))
    return lines


def _continues(last: Line, text: str, indent: int) -> bool:
    has_label = re.match(r"[*_]*[\w -]{1,24}[*_]*:", text) or last.raw.rstrip("*_").endswith(":")
    return not has_label and (text[0].islower() or (last.kind != "text" and indent > last.depth))


def _plain(raw: str, mark: str) -> str:
    text = re.sub(r"\\([!-/:-@\[-`{-~])", lambda found: chr(_PARKED + ord(found[1])), raw)
    text = re.sub(r"`([^`]+)`", lambda found: mark + found[1].replace("*", chr(_PARKED + ord("*"))) + mark, text)
    text = re.sub(r"\[([^\[\]]+)\]\([^()]*\)|<(https?://[^>]+)>", r"\1\2", text)
    text = re.sub(r"^(\*\*|__)([^*_]+)\1(?=$|:|(?<=:..))", r"\2", text)  # a label, or a whole line
    text = re.sub(r"(?<!\w)(\*\*|__)(\S.*?)\1(?!\w)", rf"{mark}\2{mark}", text)
    text = re.sub(r"(?<![\w*/])([*_])([^\s*_][^*_]*)\1(?![\w*/])", r"\2", text)
    return " ".join(re.sub("[\U000f0000-\U000f007f]", lambda found: chr(ord(found[0]) - _PARKED), text).split())
