"""Lowers Python to chains of calls. Pytest's tests, classes and fixtures become those of Playwright Test."""

import ast
import warnings
from collections.abc import Iterator

from monitor.authoring.importing.form import Unreadable
from monitor.authoring.importing.syntax import (
    COMPARISONS,
    RETURNED,
    Chain,
    Either,
    Expression,
    Function,
    Joined,
    Keywords,
    Link,
    Regex,
    Statement,
    Unknown,
    asserting,
    call,
)

_SIGNS: dict[type, str] = {ast.Eq: "==", ast.Is: "==", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_FLAGS = {"re.I": "i", "re.IGNORECASE": "i", "re.S": "s", "re.DOTALL": "s"}
_KINDS: dict[type, str] = {ast.If: "if", ast.For: "for", ast.While: "while", ast.Try: "try", ast.ClassDef: "class"}
_HOOKS = {"setup_method": "beforeEach", "setUp": "beforeEach", "teardown_method": "afterEach", "tearDown": "afterEach"}


def statements(text: str) -> list[Statement]:
    """Raises Unreadable."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they would quote the line
            module = ast.parse(text)
    except SyntaxError as error:
        raise Unreadable("is not valid Python; fix this line", error.lineno) from None
    return list(_block(module.body))


def _block(body: list[ast.stmt]) -> tuple[Statement, ...]:
    return tuple(statement for node in body for statement in _statements(node))


def _statements(node: ast.stmt) -> Iterator[Statement]:
    line = node.lineno
    match node:
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(ast.Constant()):
            pass
        case ast.Expr(value):
            yield Statement(line, _lowered(value))
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            if name == "pytestmark":
                yield Statement(line, Unknown("pytestmark"))
            else:
                yield Statement(line, _lowered(value), name)
        case ast.Return(value):
            yield Statement(line, value and _lowered(value), RETURNED)
        case ast.Assert(test):
            yield Statement(line, _assertion(test))
        case ast.With(items, body) | ast.AsyncWith(items, body):
            for item in items:
                target = item.optional_vars.id if isinstance(item.optional_vars, ast.Name) else None
                yield Statement(line, _lowered(item.context_expr), target)
            yield from _block(body)
        case ast.If(ast.Compare(ast.Name("__name__")), body, []):
            yield from _block(body)
        case ast.Try(body, [], [], last):
            yield from _block(body + last)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield from _definition(node)
        case ast.ClassDef(name, body=body) if any(getattr(item, "name", "").startswith("test") for item in body):
            group = Function((), (*_decorators(node), *_block(body)))
            yield Statement(line, call("test.describe", line, name, group))
        case _:
            yield Statement(line, _unknown(node))


def _definition(node: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[Statement]:
    line, decorators = node.lineno, " ".join(map(ast.unparse, node.decorator_list))
    parameters = tuple(parameter.arg for parameter in node.args.args if parameter.arg != "self")
    if node.name.startswith("test") and "fixture" not in decorators:
        test = Function(parameters, (*_decorators(node), *_block(node.body)), takes_an_object=True)
        yield Statement(line, call("test", line, node.name.removeprefix("test").replace("_", " ").strip(), test))
    elif "autouse=True" in decorators or node.name in _HOOKS:
        pauses = [isinstance(item, ast.Expr) and isinstance(item.value, ast.Yield) for item in node.body]
        pause = pauses.index(True) if any(pauses) else len(pauses)
        halves = {"afterEach": node.body[pause + 1 :]} | {_HOOKS.get(node.name, "beforeEach"): node.body[:pause]}
        for hook, body in halves.items():
            yield Statement(line, call(f"test.{hook}", line, Function(parameters, _block(body), takes_an_object=True)))
    elif "fixture" in decorators:  # it may replace one of Playwright's own
        yield Statement(line, Unknown(f"fixture {node.name}", _block(node.body)), node.name)
    else:
        yield Statement(line, Function(parameters, (*_decorators(node), *_block(node.body))), node.name)


def _decorators(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> Iterator[Statement]:
    """Yields those that change what runs. Any other mark is only a label."""
    for decorator in node.decorator_list:
        name = ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)
        if "mark." not in name or name.endswith(("parametrize", "skip", "skipif", "xfail", "usefixtures")):
            yield Statement(decorator.lineno, Unknown(f"@{name.partition('(')[0]}"))


def _assertion(test: ast.expr, negated: bool = False) -> Chain:
    line = test.lineno
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return _assertion(inner, not negated)
        case ast.Compare(left, [ast.In() | ast.NotIn() as sign], [right]):
            negated ^= isinstance(sign, ast.NotIn)
            return asserting(_lowered(right), "toContain", _lowered(left), line=line, negated=negated)
        case ast.Compare(left, [sign], [right]):
            matcher, negated = COMPARISONS[_SIGNS.get(type(sign), "==")], negated ^ (type(sign) not in _SIGNS)
            return asserting(_lowered(left), matcher, _lowered(right), line=line, negated=negated)
    return asserting(_lowered(test), "toBeTruthy", line=line, negated=negated)


def _lowered(node: ast.expr) -> Expression:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.Await(value) | ast.FormattedValue(value, -1, None):
            return _lowered(value)
        case ast.Name(name):
            return Chain((Link(name),), node.lineno)
        case ast.Attribute(value, name) if isinstance(start := _lowered(value), Chain):
            return start.then("not").then(name[4:]) if name.startswith("not_to_") else start.then(name)
        case ast.Subscript(value, ast.Constant(str() | int() as key)) if isinstance(start := _lowered(value), Chain):
            return start.then(key if isinstance(key, str) else f"[{key}]")
        case ast.Call(ast.Attribute(ast.Name("re"), "compile"), [ast.Constant(str(pattern)), *flags], []):
            letters = [_FLAGS.get(flag.strip()) for given in flags for flag in ast.unparse(given).split("|")]
            return Regex(pattern, "".join(map(str, letters))) if all(letters) else Unknown("re.compile")
        case ast.Call(function, arguments, keywords) if isinstance(start := _lowered(function), Chain):
            named = Keywords({keyword.arg or "**": _lowered(keyword.value) for keyword in keywords})
            return start.called((*map(_lowered, arguments), *([named] if named else [])))
        case ast.JoinedStr(parts):
            return Joined(tuple(map(_lowered, parts)))
        case ast.BinOp(left, ast.Add(), right):
            return Joined((_lowered(left), _lowered(right)))
        case ast.BoolOp(ast.Or(), [first, default]):
            return Either(_lowered(first), _lowered(default))
        case ast.List(items) | ast.Tuple(items):
            return list(map(_lowered, items))
        case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
            return {str(key and _lowered(key)): _lowered(value) for key, value in zip(keys, values, strict=True)}
    return _unknown(node)


def _unknown(node: ast.AST) -> Unknown:
    inner: list[Expression] = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            inner += _statements(child)
        else:
            inner.append(_lowered(child) if isinstance(child, ast.expr) else _unknown(child))
    return Unknown(_KINDS.get(type(node), "code"), tuple(inner))
