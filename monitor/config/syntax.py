"""YAML's syntax: bytes to nodes within fixed limits, and its errors in plain words."""

import re
from contextlib import suppress
from typing import Any

import yaml
from yaml.composer import Composer

from monitor.config.errors import ConfigError, Problem

MAX_DEPTH = 20
MAX_NODES = 20_000
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep; flatten it"
TOO_MANY = f"holds more than {MAX_NODES:,} values, counting what aliases repeat; split it or drop the aliases"
QUOTE_PLACEHOLDER = 'YAML reads {{ as the start of a mapping; quote this value, as in "{{ name }}"'
_ANCHOR = "YAML reads & as an anchor; quote this value"
NO_BREAK_SPACE = "this line has a non-breaking space; replace it with an ordinary one"
# A comment that may be the rest of a value, and what the two parsers read differently: tabs, `?` and UTF-16.
_NEEDS_A_CLOSE_LOOK = re.compile(rb"\S +#\S|\S # \S+ *(\r?\n|\Z)|[\t\0]|[\s\[{,]\?")

# By the look of the line at fault. PyYAML's own text is never shown, because it can quote a secret.
_HINTS = (
    (r"\t", "YAML does not allow a tab here; use spaces"),
    (r"^```", "this is a Markdown code fence; remove the ``` lines"),
    (r"(?i)\b(schedule|cron):\s*[*@]", 'quote this cron line, as in "*/5 * * * *"'),
    (r"[:\-\[,]\s*\{\{|[\[{][^\"']*\{\{", QUOTE_PLACEHOLDER),
    (r"[\[{][^\"']*[^\"']?\$\{", 'inside [ ] or { } a reference needs quotes; quote this value, as in "${NAME}"'),
    (r"\"[^\"]*\\", "inside double quotes a backslash starts an escape; quote this value with single quotes"),
    (r"^[\s-]*([\w -]+:\s+)?[*&!%@`|>,?\]}]", "a value cannot start with this sign; quote this value"),
    (r"^[^\"'\[{#]*:\s[^\"'\[{#]*:(\s|$)", "a value cannot hold a colon and a space; quote this value"),
    (r"^[\s-]*[\w-]+:\S", "a key needs a space after its colon; add one"),
)


class _Refused(yaml.MarkedYAMLError):
    """Carries a message of ours, which is safe to show."""


class _Bounded(Composer):
    depth = 0
    nodes = 0
    peek_event: Any  # the parser's
    unused_anchors: dict[str | None, Any]  # where each is, of those on a scalar

    def compose_document(self) -> Any:
        """An anchor that no alias names is the first word of its value, as in `&pass word`."""
        self.unused_anchors = {}
        node = super().compose_document()
        if self.unused_anchors:
            raise _Refused(problem=_ANCHOR, problem_mark=next(iter(self.unused_anchors.values())))
        return node

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        self.depth += 1
        self.nodes += 1
        if self.depth > MAX_DEPTH or self.nodes > MAX_NODES:
            raise _Refused(problem=TOO_DEEP if self.depth > MAX_DEPTH else TOO_MANY, problem_mark=event.start_mark)
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise _Refused(problem="YAML reads ! as a tag; quote this value", problem_mark=event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            self.unused_anchors.pop(event.anchor, None)
        elif isinstance(event, yaml.ScalarEvent) and event.anchor:
            self.unused_anchors[event.anchor] = event.start_mark
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _QuickLoader(_Bounded, yaml.CBaseLoader):
    """libyaml's parser. Its marks do not hold the text around them, which explaining a mistake needs."""

    def __init__(self, content: bytes) -> None:
        yaml.CBaseLoader.__init__(self, content)
        Composer.__init__(self)


class _Loader(_Bounded, yaml.BaseLoader):
    def scan_to_next_token(self) -> None:
        # JSON may be indented with tabs, which YAML allows inside brackets and PyYAML does not.
        super().scan_to_next_token()
        while self.flow_level and self.peek() == "\t":
            self.forward()
            super().scan_to_next_token()


def compose(content: bytes, file: str) -> yaml.Node | None:
    """The file's node tree, with every scalar still text; None for an empty file."""
    if not _NEEDS_A_CLOSE_LOOK.search(content):
        with suppress(yaml.YAMLError):
            return yaml.compose(content, Loader=_QuickLoader)
    try:
        return yaml.compose(content, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        raise ConfigError([_explain(error, file)]) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        message = "holds bytes or escapes that are not UTF-8 text; save it as UTF-8"
        raise ConfigError([Problem(message, file, 1)]) from None


def _explain(error: yaml.MarkedYAMLError, file: str) -> Problem:
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    if "simple key" in (error.context or "") or "quoted scalar" in (error.context or ""):
        marks.reverse()  # these are noticed only on a later line
    lines = [_line_at(mark) for mark in marks]

    def problem(message: str, index: int = 0) -> Problem:
        key = re.match(r"[\s-]*([\w-]{1,40}):(\s|$)", lines[index])
        return Problem(message, file, marks[index].line + 1, key[1] if key else "")

    if isinstance(error, _Refused):
        return problem(str(error.problem))
    # Pasted from a web page. YAML takes it for a letter, and stumbles only further on.
    text = str(marks[0].buffer)
    if pasted := re.search(r"(?m)^[ -]{0,80}(?:[\w-]{1,80}:)?\u00a0", text):
        line = text.count("\n", 0, pasted.start()) + 1
        return Problem(NO_BREAK_SPACE, file, line)
    if "single document" in (error.context or ""):
        return problem("a second document starts here; remove the --- or move the rest to its own file")
    for pattern, hint in _HINTS:
        if re.search(pattern, lines[0]):
            return problem(hint)
    if "quoted scalar" in (error.context or ""):
        return problem("this quote is never closed; close it")
    if "parsing a flow" in (error.context or ""):
        return problem("this [ or { is not closed properly; close it, or quote the values inside it", -1)
    return problem(
        "not valid YAML; check the indentation and the colons here and on the line above, or quote the value"
    )


def _line_at(mark: Any) -> str:
    start = mark.buffer.rfind("\n", 0, mark.pointer) + 1
    return str(mark.buffer[start : start + 300].partition("\n")[0].strip("\ufeff\r\0"))
