"""Lowers TypeScript and JavaScript to chains of calls."""

import re
from collections.abc import Iterator

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from monitor.authoring.importing.form import Unreadable
from monitor.authoring.importing.syntax import (
    AT_ONCE,
    COMPARISONS,
    RETURNED,
    Chain,
    Either,
    Expression,
    Function,
    Joined,
    Link,
    Regex,
    Statement,
    Unknown,
    asserting,
    call,
)

_WITHOUT_EFFECT = {"import_statement", "empty_statement", "hash_bang_line"}
_WITHOUT_EFFECT |= {"interface_declaration", "type_alias_declaration"}
_WRAPPERS = ("await_expression", "parenthesized_expression", "non_null_expression", "as_expression")
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}


def statements(text: str) -> list[Statement]:
    """Raises Unreadable."""
    root = Parser(Language(tree_sitter_typescript.language_typescript())).parse(text.encode()).root_node
    if root.has_error:
        while faulty := next((child for child in root.children if child.has_error), None):
            root = faulty
        raise Unreadable("is not valid TypeScript or JavaScript; fix this line", _line(root))
    return list(_block(root))


def _line(node: Node) -> int:
    return node.start_point[0] + 1


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _field(node: Node, name: str) -> Node:
    """Returns the node itself if it has no such part, which no case then fits."""
    return node.child_by_field_name(name) or node


def _block(node: Node) -> tuple[Statement, ...]:
    hoisted = sorted(_children(node), key=lambda child: child.type != "function_declaration")
    return tuple(statement for child in hoisted for statement in _statements(child))


def _statements(node: Node) -> Iterator[Statement]:
    line, children = _line(node), _children(node)
    match node.type:
        case kind if kind in _WITHOUT_EFFECT:
            pass
        case "statement_block" | "lexical_declaration" | "variable_declaration" | "expression_statement":
            yield from _block(node)
        case "export_statement" if node.child_by_field_name("declaration"):
            yield from _block(node)
        case "variable_declarator":
            if value := node.child_by_field_name("value"):
                yield from _assignment(_field(node, "name"), value)
            elif (name := _text(_field(node, "name"))) != "page":
                yield Statement(line, None, name)
        case "assignment_expression" if _field(node, "left").type == "identifier":
            yield Statement(line, _lowered(_field(node, "right")), _text(_field(node, "left")), declares=False)
        case "function_declaration":
            yield Statement(line, _function(node), _text(_field(node, "name")))
        case "return_statement":
            yield Statement(line, _lowered(children[0]) if children else None, RETURNED)
        case "try_statement" if not node.child_by_field_name("handler"):
            yield from _block(children[0]) + _block(children[-1])
        case "if_statement" if assertion := _guard(node):
            yield Statement(line, assertion)
        case "string":  # such as 'use strict'
            pass
        case _:
            yield Statement(line, _lowered(node))


def _assignment(target: Node, node: Node) -> Iterator[Statement]:
    line, value = _line(target), _lowered(node)
    if isinstance(value, Chain) and value.keys[0] == "require":
        return
    names = _children(target)
    if target.type == "identifier":
        yield Statement(line, value, _text(target))
    elif target.type == "array_pattern" and len(names) == 1 and re.match(r"\[\s*\w", _text(target)):
        yield Statement(line, value.then("[0]") if isinstance(value, Chain) else Unknown("code"), _text(names[0]))
    elif isinstance(value, Chain) and value.keys == ["process", "env"]:
        yield from (Statement(line, value.then(_text(name)), _text(name)) for name in names if not _children(name))
    else:
        yield Statement(line, Unknown("code", (value,)))


def _guard(node: Node) -> Chain | None:
    """Reads `if (a > b) throw …` as the assertion that it is."""
    then, condition = _field(node, "consequence"), _children(_field(node, "condition"))[0]
    body = _children(then) if then.type == "statement_block" else [then]
    if node.child_by_field_name("alternative") or [part.type for part in body] != ["throw_statement"]:
        return None
    sign, line = _text(_field(condition, "operator")), _line(node)
    if sign == "!":
        return asserting(_lowered(_field(condition, "argument")), "toBeTruthy", line=line)
    if not (matcher := COMPARISONS.get("==" if sign in ("===", "!=", "!==") else sign)):
        return None
    left, right = (_lowered(_field(condition, side)) for side in ("left", "right"))
    return asserting(left, matcher, right, line=line, negated=not sign.startswith("!"))


def _function(node: Node) -> Function:
    given = node.child_by_field_name("parameters")
    patterns = [_field(item, "pattern") for item in _children(given)] if given else [_field(node, "parameter")]
    takes_an_object = bool(patterns) and patterns[0].type == "object_pattern"
    names = (re.split(r"[^\w$]", _text(name))[0] for name in (_children(patterns[0]) if takes_an_object else patterns))
    body = _field(node, "body")
    lines = _block(body) if body.type == "statement_block" else (Statement(_line(body), _lowered(body), RETURNED),)
    return Function(tuple(names), lines, takes_an_object)


def _lowered(node: Node) -> Expression:
    children = _children(node)
    match node.type:
        case kind if kind in _WRAPPERS or kind == "template_substitution":
            return _lowered(children[0])
        case kind if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        case "identifier" | "shorthand_property_identifier":
            return Chain((Link(_text(node)),), _line(node))
        case "number" if re.fullmatch(r"[\d_]+|[\d_]*\.\d+", number := _text(node)):
            return (float if "." in number else int)(number.replace("_", ""))
        case "string_fragment":
            return _text(node)
        case "escape_sequence":
            return _unescaped(_text(node)[1:])
        case "string" | "template_string":
            parts = tuple(map(_lowered, children))
            return _whole("".join(parts)) if all(isinstance(part, str) for part in parts) else Joined(parts)
        case "regex":
            pattern = re.sub(r"\(\?<(?=\w)", "(?P<", _text(children[0])).replace("\\/", "/")
            return Regex(pattern, re.sub("[^ims]", "", _text(children[1])) if children[1:] else "")
        case "array":
            return list(map(_lowered, children))
        case "object" if all(child.type in ("pair", "shorthand_property_identifier") for child in children):
            keys = [_field(child, "key") for child in children]
            if all(key.type != "computed_property_name" for key in keys):
                values = (_lowered(_field(child, "value")) for child in children)
                return {_text(key).strip("'\""): value for key, value in zip(keys, values, strict=True)}
        case "arrow_function" | "function_expression":
            return _function(node)
        case "member_expression" | "subscript_expression" | "call_expression":
            return _chain(node)
        case "binary_expression" if (sign := _text(_field(node, "operator"))) in ("+", "||", "??"):
            left, right = map(_lowered, children)
            return Joined((left, right)) if sign == "+" else Either(left, right)
    inner = [part for child in children for part in _statements(child)]
    keyword = re.fullmatch(r"(if|for|while|do|switch|try|throw|new|class)_\w+", node.type)
    return Unknown(keyword[1] if keyword else "code", tuple(inner))


def _chain(node: Node) -> Expression:
    children = _children(node)
    start, last = _lowered(children[0]), children[-1]
    if node.type == "member_expression":
        return start.then(_text(last)) if isinstance(start, Chain) else Unknown("code", (start,))
    if node.type == "subscript_expression":
        key = _lowered(last)
        if isinstance(start, Chain) and isinstance(key, str | int):
            return start.then(key if isinstance(key, str) else f"[{key}]")
        return Unknown("code", (start, key))
    arguments = tuple(map(_lowered, _children(last))) if last.type == "arguments" else (Unknown("code"),)
    if isinstance(start, Function) and not arguments:  # it is called where it stands
        return call(AT_ONCE, _line(node), start)
    return start.called(arguments) if isinstance(start, Chain) else Unknown("code", (start, *arguments))


def _unescaped(escape: str) -> str:
    if re.fullmatch(r"[xu]\{?[0-9a-fA-F]+\}?", escape):
        return chr(min(int(escape[1:].strip("{}"), 16), 0x10FFFF))
    return _ESCAPES.get(escape, escape)


def _whole(text: str) -> str:
    """Joins the two escapes in which JavaScript writes an emoji."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
