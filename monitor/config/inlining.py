"""Following `use:`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from monitor.config.errors import ConfigError, suggest
from monitor.config.files import FlowFile
from monitor.config.step_forms import Use
from monitor.config.step_parser import WrittenStep

MAX_STEPS = 500
MAX_USE_DEPTH = 10


def inline(name: str, steps: tuple[WrittenStep, ...], files: Mapping[str, FlowFile]) -> list[WrittenStep]:
    """Flow `name`'s `steps`, with each `use:` replaced by that flow's steps. Raises ConfigError."""
    inlined: list[WrittenStep] = []
    problems = []
    for entry in steps:
        try:
            inlined += islice(_expand(entry, files, (name,)), MAX_STEPS + 1)
        except ConfigError as error:
            problems += error.problems
        if len(inlined) > MAX_STEPS:
            problems.append(entry.problem(f"the flow grows past {MAX_STEPS} steps here; split it, or `use` less"))
            break
    if problems:
        raise ConfigError(problems)
    return inlined


def flows_in(name: str, files: Mapping[str, FlowFile]) -> list[str]:
    """A flow that links, and those that it uses, however indirectly."""
    found = [name]
    for one in found:
        for entry in (*files[one].steps, *(files[one].cleanup if one == name else ())):
            if isinstance(entry.step, Use) and entry.step.flow not in found:
                found.append(entry.step.flow)
    return found


def _expand(entry: WrittenStep, files: Mapping[str, FlowFile], trail: tuple[str, ...]) -> Iterator[WrittenStep]:
    use = entry.step
    if not isinstance(use, Use):
        yield entry
        return
    if use.flow not in files:
        fix = suggest(use.flow, files, f"add flows/{use.flow}.yaml")
        raise ConfigError([entry.problem(f"no flow is named `{use.flow}`; {fix}")])
    if use.flow in trail:
        circle = " -> ".join((*trail[trail.index(use.flow) :], use.flow))
        raise ConfigError([entry.problem(f"these flows use each other in a cycle ({circle}); remove one `use`")])
    if len(trail) > MAX_USE_DEPTH:
        raise ConfigError([entry.problem(f"`use` goes more than {MAX_USE_DEPTH} flows deep; flatten it")])
    for inner in files[use.flow].steps:
        for placed in _expand(inner, files, (*trail, use.flow)):
            if step := placed.step:
                name = f"{use.name}: {step.name}" if use.name else step.name
                placed = replace(placed, step=replace(step, name=name, timeout=step.timeout or use.timeout))
            yield placed
