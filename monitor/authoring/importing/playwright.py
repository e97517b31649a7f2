"""Finds the tests in a lowered Playwright file, each with the hooks and the constants that go with it."""

from collections.abc import Iterator, Sequence

from monitor.authoring.importing.form import Draft, Unreadable
from monitor.authoring.importing.journey import Journey
from monitor.authoring.importing.syntax import (
    AT_ONCE,
    Chain,
    Expression,
    Function,
    Statement,
    Unknown,
    call,
    parts_of,
    quote,
)
from monitor.domain.placeholders import inert

_RUNNERS = ("test", "it", "setup")
_PLAIN_MODIFIERS = {"only", "describe", "parallel", "serial"}
_MODIFIERS = _PLAIN_MODIFIERS | {"skip", "fixme", "fail"}


def read(statements: list[Statement], site: str | None) -> list[Draft]:
    """A file with no tests is a script, and all of it is one flow. Raises Unreadable."""
    drafts = list(_tests(statements, [], [], site))
    if not drafts:
        journey = Journey("", site)
        journey.run(statements, journey.scope)
        drafts = [journey.finished()]
        if not drafts[0].url:
            raise Unreadable("has no Playwright test, and opens no page; give a file with `test(…)` or `page.goto(…)`")
    return drafts


def _tests(
    block: Sequence[Statement], shared: list[Statement], hooks: list[Chain], site: str | None
) -> Iterator[Draft]:
    shared, hooks, found = list(shared), list(hooks), list[tuple[Chain, list[Statement]]]()
    for statement in block:
        value = statement.value
        if _is_test(value):
            is_plain = _PLAIN_MODIFIERS.issuperset(value.keys[1:])
            found.append((value, [] if is_plain else [Statement(value.line, Unknown(quote(value)))]))
        elif isinstance(value, Chain) and value.keys[-1].startswith(("before", "after")) and _body_of(value):
            hooks.append(value)
        elif inner := list(_tests_in(value)):  # as in a loop
            found += [(test, [Statement(statement.line, Unknown(quote(value)))]) for test in inner]
        else:
            shared.append(statement)
    for test, doubts in found:
        body = _body_of(test)
        assert body
        if "describe" in test.keys:
            yield from _tests(body.body, shared + doubts, hooks, site)
            continue
        title = (test.links[-1].arguments or [""])[0]
        journey = Journey(inert(title) if isinstance(title, str) else "", site)
        journey.run(shared + doubts, journey.scope, is_shared=True)
        before = [hook for hook in hooks if hook.keys[-1].startswith("before")]
        for part in (*before, test, *(hook for hook in hooks if hook not in before)):
            journey.run([Statement(part.line, call(AT_ONCE, part.line, _body_of(part)))], journey.scope)
        yield journey.finished()


def _body_of(chain: Chain) -> Function | None:
    return next((item for item in chain.links[-1].arguments or () if isinstance(item, Function)), None)


def _is_test(value: Expression) -> bool:
    if not isinstance(value, Chain) or not _body_of(value) or len(value.links[-1].arguments or ()) < 2:
        return False
    has_title = not isinstance((value.links[-1].arguments or [None])[0], Function)
    return has_title and value.keys[0] in (*_RUNNERS, "describe") and _MODIFIERS.issuperset(value.keys[1:])


def _tests_in(value: Expression) -> Iterator[Chain]:
    if _is_test(value):
        yield value
    else:
        for part in parts_of(value):
            yield from _tests_in(part)
