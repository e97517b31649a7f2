"""Each kind of step: the subgraph that runs it, and the goals that it comes down to."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

from monitor.domain import steps
from monitor.graph.context import Work
from monitor.graph.goals import controls, plain
from monitor.graph.goals.base import Goal


class Kind(NamedTuple):
    subgraph: str
    goals: Callable[[Any, Work], Iterator[Goal]]


_ON_A_CONTROL = (controls.click, controls.fill, controls.select, controls.tick, controls.upload, controls.download)
_SHARING_A_FILE = {one.__name__: one for one in (*_ON_A_CONTROL, plain.goto, plain.press, plain.expect, plain.judge)}


def _kind(verb: str) -> Kind:
    """Any other step's goals are the function `goals` in goals/VERB.py."""
    goals = _SHARING_A_FILE.get(verb) or import_module(f"monitor.graph.goals.{verb}").goals
    return Kind(verb if verb in ("login", "chat") else "task", goals)


KINDS = {step: _kind(verb) for verb, step in steps.BY_VERB.items()}


def goals_of(work: Work) -> Iterator[Goal]:
    """The first step also opens the site, so that it is the one to fail when the site is down."""
    if not work.attempt.deeds:
        yield plain.OpenPage(work, work.attempt.site.url)
    yield from KINDS[type(work.step)].goals(work.step, work)
