"""The small form to which TypeScript, JavaScript and Python are lowered, so that Playwright is understood once.

An expression is one of these classes, or a text, a number, a boolean, None, or a list or dict of expressions.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from monitor.domain.url_secrets import BLANK, is_random

Expression = Any
RETURNED = "return"  # the target of a `return`
AT_ONCE = "function"  # stands for the call of a function where it is written
COMPARISONS = {
    "==": "toBe",
    "<": "toBeLessThan",
    "<=": "toBeLessThanOrEqual",
    ">": "toBeGreaterThan",
    ">=": "toBeGreaterThanOrEqual",
}
# Their texts are on the page for anyone to read. Any other text could be a password.
_QUOTABLE = ("locator", "getby", "filter", "tohavetext", "tocontaintext", "tohavetitle", "tohavecount")


class Keywords(dict[str, Expression]):
    """Python's named arguments, which stand where JavaScript has an object of options."""


@dataclass(frozen=True)
class Link:
    name: str
    arguments: tuple[Expression, ...] | None = None  # None unless it is called

    @property
    def key(self) -> str:
        return plain(self.name)


@dataclass(frozen=True)
class Chain:
    """A name and what follows it, as in `page.getByText("Paid").click()`."""

    links: tuple[Link, ...]
    line: int

    def then(self, name: str, arguments: tuple[Expression, ...] | None = None) -> "Chain":
        return Chain((*self.links, Link(name, arguments)), self.line)

    def called(self, arguments: tuple[Expression, ...]) -> "Chain":
        if self.links[-1].arguments is not None:
            return self.then("()", arguments)
        return Chain(self.links[:-1], self.line).then(self.links[-1].name, arguments)

    @property
    def keys(self) -> list[str]:
        return [link.key for link in self.links]


@dataclass(frozen=True)
class Joined:
    parts: tuple[Expression, ...]


@dataclass(frozen=True)
class Either:
    first: Expression
    default: Expression


@dataclass(frozen=True)
class Regex:
    pattern: str  # in Python's syntax
    flags: str = ""


@dataclass(frozen=True)
class Statement:
    line: int
    value: Expression
    target: str | None = None
    declares: bool = True  # or else it sets a variable that was declared further out


@dataclass(frozen=True)
class Function:
    parameters: tuple[str, ...]
    body: tuple[Statement, ...]
    takes_an_object: bool = False  # its parameters are that object's keys


@dataclass(frozen=True)
class Unknown:
    """Code that is not straight-line, such as a loop. It keeps what is inside, so that assertions can be listed."""

    what: str
    inner: tuple[Expression, ...] = ()


def plain(name: str) -> str:
    """Returns the same for `toHaveURL` and `to_have_url`."""
    return name.replace("_", "").lower()


def call(name: str, line: int, *arguments: Expression) -> Chain:
    """Returns a call of a name such as `test.step`."""
    return Chain(tuple(map(Link, name.split("."))), line).called(arguments)


def asserting(subject: Expression, matcher: str, *arguments: Expression, line: int, negated: bool = False) -> Chain:
    start = call("expect", line, subject)
    return (start.then("not") if negated else start).then(matcher, arguments)


def chains_in(expression: Expression) -> Iterator[Chain]:
    """Yields every chain, however deep, with the outer before the inner."""
    if isinstance(expression, Chain):
        yield expression
    for part in parts_of(expression):
        yield from chains_in(part)


def parts_of(expression: Expression) -> list[Expression]:
    match expression:
        case Chain(links):
            return [argument for link in links for argument in link.arguments or ()]
        case Joined(parts) | Unknown(_, parts) | Function(_, parts) | [*parts]:
            return list(parts)
        case Either(first, default):
            return [first, default]
        case Statement(_, value):
            return [value]
        case dict():
            return list(expression.values())
    return []


def is_assertion(chain: Chain) -> bool:
    return chain.keys[0] in ("expect", "assert") or any(key.startswith("waitfor") for key in chain.keys)


def quote(expression: Expression, shows_texts: bool = False) -> str:
    """Returns code for a message, with every value left out that could be a secret."""
    match expression:
        case Chain(links):
            return ".".join(map(_quote_link, links))
        case Unknown(what):
            return what
        case dict() if shows_texts:
            return "{" + ", ".join(f"{key}: {quote(value, True)}" for key, value in expression.items()) + "}"
        case str() | int() if shows_texts and not is_random(str(expression)):
            return json.dumps(expression, ensure_ascii=False)
    return BLANK


def _quote_link(link: Link) -> str:
    if link.arguments is None:
        return link.name
    return f"{link.name}({', '.join(quote(item, link.key.startswith(_QUOTABLE)) for item in link.arguments)})"
