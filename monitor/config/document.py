"""Reads one YAML file, within fixed limits, as plain dicts, lists and text, with the line of every key."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError
from yaml.composer import Composer

from monitor.config.errors import CURLY_QUOTES, IN_CURLY_QUOTES, ConfigError, KeyPath, Problem, dotted
from monitor.domain.locators import is_locator
from monitor.domain.options import ConfigModel, Null, Quoted, Stage, mistakes_in, plain_key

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
MAX_BYTES = 1_000_000
_SECRET_KEYS = {"username", "email", "password", "totp_secret", "secrets", "headers", "api_key", "apprise"}
_SECRET_KEYS |= {"proxy", "passkey", "encryption_key"}
_CUT = "YAML drops everything from # on; quote this value, or move the comment to a line of its own"
_PASSWORD_KEYS = {"password", "secrets"}  # these may hold any character
_BLOCK_KEYS = {"steps", "cleanup", "login", "chat", "secrets", "headers"}  # these never hold text
M = TypeVar("M", bound=ConfigModel)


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
    """Returns the file's node tree, with every scalar still text, or None for an empty file."""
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


@dataclass(frozen=True)
class Source:
    """Where a file's keys are. It holds no values."""

    file: str
    lines: dict[KeyPath, int] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        """The name of flows/chat.yaml is `chat`."""
        return self.file.rpartition("/")[2].rpartition(".")[0]

    def problem(self, path: KeyPath, message: str) -> Problem:
        # Shorthand has fewer levels than its long form, so take the nearest key that was really written.
        for size in range(len(path), 0, -1):
            if line := self.lines.get(path[:size]) or self.lines.get(_plain(path[:size])):
                return Problem(message, self.file, line, dotted(path[:size]))
        return Problem(message, self.file, self.lines.get((), 1), dotted(path))


@dataclass(frozen=True)
class Document:
    source: Source
    data: dict[str, Any] = field(repr=False)
    problems: tuple[Problem, ...]  # those that did not stop the reading
    content: bytes = field(default=b"", repr=False)


def _content_of(path: Path, file: str) -> bytes:
    if not path.is_file():
        raise ConfigError([Problem("not a file, or a link to one that is gone; replace or remove it", file)])
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError([Problem(f"cannot be read ({error.strerror}); check its permissions", file)]) from None
    if len(content) > MAX_BYTES:
        raise ConfigError([Problem("larger than 1 MB; split it, or move it out of this folder", file, 1)])
    return content


def read_document(path: Path, root: Path, content: bytes | None = None) -> Document:
    """Reads the file, or `content` in its place, such as an earlier version or a draft. Raises ConfigError."""
    file = path.relative_to(root).as_posix()
    content = _content_of(path, file) if content is None else content
    node, reader = compose(content, file), _Reader(Source(file))
    data = reader.read(node, ()) if node else {}
    if isinstance(data, Null):
        data = {}
    if not isinstance(data, dict):
        raise ConfigError([Problem("expected `key: value` lines; start each with a key, a colon and a space", file, 1)])
    return Document(reader.source, data, tuple(reader.problems), content)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.problems: list[Problem] = []
        self.nodes = self.characters = 0

    def read(self, node: yaml.Node, path: KeyPath, depth: int = 0) -> Any:
        # The parser counted each alias once; here it is counted as often as it is repeated.
        self.nodes += 1
        if depth > MAX_DEPTH or self.nodes > MAX_NODES or self.characters > 2 * MAX_BYTES:
            raise ConfigError([self.source.problem(path[:1], TOO_DEEP if depth > MAX_DEPTH else TOO_MANY)])
        self._note(path, node)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth + 1)
        assert isinstance(node, yaml.ScalarNode)
        return Quoted(self._text(node)) if node.style else self._unquoted(node, path)

    def _unquoted(self, node: yaml.ScalarNode, path: KeyPath) -> str:
        if _is_cut(node, path):
            self._report(node, path, _CUT)
            return "cut"
        text = self._text(node).replace("\u00a0", " ").strip(" ")  # as pasted from a web page
        if IN_CURLY_QUOTES.fullmatch(text):
            self._report(node, path, CURLY_QUOTES)
        return Null(text) if text.lower() in ("", "~", "null") else text

    def _mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        data: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                self._report(key_node, path, QUOTE_PLACEHOLDER)
                raise ConfigError(self.problems)
            key = self._text(key_node)
            if node.flow_style and key_node.end_mark.index == value_node.end_mark.index:
                # Not named: it is most likely the tail of a value, which may be a secret.
                self._report(key_node, path, "an entry has no `: `; add one, or quote the value that holds a comma")
            elif key.startswith("\u00a0") and not key_node.style:  # it looks indented, and is not
                raise ConfigError([Problem(NO_BREAK_SPACE, self.source.file, key_node.start_mark.line + 1)])
            elif key in data:
                self._report(key_node, (*path, key), "repeated key; keep only one")
            elif key == "<<" and not key_node.style:
                bases = self.read(value_node, path, depth)
                for base in bases if isinstance(bases, list) else [bases]:
                    if isinstance(base, dict):
                        merged = base | merged
                    else:
                        self._report(key_node, (*path, key), "only mappings can be merged; give it an alias of one")
            else:
                self.source.lines[(*path, key)] = key_node.start_mark.line + 1
                self._note((*path, key), key_node)
                data[key] = self.read(value_node, (*path, key), depth)
        return merged | data

    def _text(self, node: yaml.ScalarNode) -> str:
        self.characters += len(node.value)
        # JSON writes an emoji as two escapes, which PyYAML leaves as two halves.
        return str(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))

    def _note(self, path: KeyPath, node: yaml.Node) -> None:
        for spelling in (path, _plain(path)):
            self.source.lines.setdefault(spelling, node.start_mark.line + 1)

    def _report(self, node: yaml.Node, path: KeyPath, message: str) -> None:
        self.problems.append(Problem(message, self.source.file, node.start_mark.line + 1, dotted(path)))


@lru_cache(maxsize=1024)
def _plain(path: KeyPath) -> KeyPath:
    return tuple(plain_key(part[:200]) if isinstance(part, str) else part for part in path)


def _is_cut(node: yaml.ScalarNode, path: KeyPath) -> bool:
    """Whether the comment after an unquoted value looks like the rest of it: `pa #ss`, `Order #12`, `click: #id`."""
    mark: Any = node.end_mark
    rest, keys = mark.buffer[mark.pointer : mark.pointer + 80] if mark.buffer else "", set(_plain(path))
    if _BLOCK_KEYS.intersection(_plain(path[-1:])):
        return False
    is_password = keys & _PASSWORD_KEYS and node.value and not node.value.endswith("}")
    if is_password and re.match(r" # \S+ *[\r\n\0]", rest):  # a comment is seldom one word
        return True
    if not (comment := re.match(r" +#(\S)", rest)):
        return False
    if keys & {"steps", "cleanup"}:
        return comment[1].isdigit() or not node.value or is_locator(node.value)
    return bool(keys & _SECRET_KEYS) and not node.value.endswith("}")


def parse(model: type[M], document: Document) -> M:
    """Validates the whole document as `model`. Raises ConfigError with every mistake in it."""
    try:
        parsed = model.model_validate(document.data, context=Stage.FILE)
    except ValidationError as error:
        found = [document.source.problem(*mistake) for mistake in mistakes_in(error)]
        raise ConfigError([*document.problems, *found]) from None
    if document.problems:
        raise ConfigError(document.problems)
    return parsed
