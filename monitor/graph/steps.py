"""Each kind of step: the subgraph that runs it, and the goals that it comes down to."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from monitor.domain import steps
from monitor.graph.context import Work
from monitor.graph.goals import chat, controls, do, login, plain
from monitor.graph.goals.base import Goal


class Kind(NamedTuple):
    subgraph: str
    goals: Callable[[Any, Work], Iterator[Goal]]


KINDS: dict[type[steps.Step], Kind] = {
    steps.Login: Kind("login", login.goals),
    steps.Chat: Kind("chat", chat.goals),
    steps.Do: Kind("task", do.goals),
    steps.Click: Kind("task", controls.click),
    steps.Fill: Kind("task", controls.fill),
    steps.Select: Kind("task", controls.select),
    steps.Tick: Kind("task", controls.tick),
    steps.Upload: Kind("task", controls.upload),
    steps.Download: Kind("task", controls.download),
    steps.Goto: Kind("task", plain.goto),
    steps.Press: Kind("task", plain.press),
    steps.Expect: Kind("task", plain.expect),
    steps.Judge: Kind("task", plain.judge),
}


def goals_of(work: Work) -> Iterator[Goal]:
    """The first step also opens the site, so that it is the one to fail when the site is down."""
    if not work.attempt.deeds:
        yield plain.OpenPage(work, work.attempt.site.url)
    yield from KINDS[type(work.step)].goals(work.step, work)
