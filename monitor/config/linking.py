"""Joins a flow to the flows that it uses, the checks that it depends on and the profiles that it names.

Some mistakes can be found only then.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, pairwise
from os.path import isfile
from pathlib import Path

from monitor.config.document import Source
from monitor.config.errors import ConfigError, Problem, collecting
from monitor.config.files import FlowFile
from monitor.config.flow import Flow
from monitor.config.profile import Profile
from monitor.config.step_parser import Use, WrittenStep
from monitor.domain.options import suggest
from monitor.domain.placeholders import FRESH_NAMES, PLACEHOLDER, expand, names_in, placeholder
from monitor.domain.text import in_words
from monitor.domain.values import SECRET_NAMES
from monitor.engine.step import Step, names_used, sure_to_follow, texts_of
from monitor.steps.options import check_address
from monitor.steps.request import HttpRequest


def _dependency_problems(name: str, files: Mapping[str, FlowFile]) -> Iterator[Problem]:
    def flow_named(other: str) -> Flow | None:
        return files[other].flow if other in files else None

    source, flow = files[name].source, flow_named(name)
    for wanted in flow.depends_on if flow else ():
        if wanted not in files:
            fix = suggest(wanted, files.keys() - {name}, f"add flows/{wanted}.yaml")
            yield source.problem(("depends_on",), f"no flow is named `{wanted}`; {fix}")
    if cycle := _paths_from(name, flow_named).get(name):
        yield source.problem(("depends_on",), f"makes a cycle: {' → '.join(cycle)}; remove one of these")


def checks_needed(flow: Flow, profile: str, flows: Mapping[str, Flow]) -> tuple[tuple[str, ...], ...]:
    """Returns the checks of each flow that this one needs, however indirectly: those with this profile, or else all."""
    reached = _paths_from(flow.name, flows.get)
    if flow.name in reached:  # each in a cycle would suppress the others' notices
        return ()
    needed = [flows[name] for name in reached if name in flows and flows[name].enabled]
    return tuple(_checks_for(other, profile) for other in needed)


def _checks_for(flow: Flow, profile: str) -> tuple[str, ...]:
    profiles = [profile] if profile in flow.profile else flow.profile
    return tuple(check for name in profiles for check in flow.check_names(name))


def _paths_from(start: str, flow_named: Callable[[str], Flow | None]) -> dict[str, tuple[str, ...]]:
    """Returns the shortest way to each flow that `start` depends on."""
    paths: dict[str, tuple[str, ...]] = {}
    frontier: list[tuple[str, ...]] = [(start,)]
    for path in frontier:
        flow = flow_named(path[-1])
        for name in flow.depends_on if flow else ():
            if name not in paths:
                paths[name] = (*path, name)
                frontier.append(paths[name])
    return paths


MAX_STEPS = 500
MAX_USE_DEPTH = 10


def inline(name: str, steps: tuple[WrittenStep, ...], files: Mapping[str, FlowFile]) -> list[WrittenStep]:
    """Replaces each `use:` among the steps of flow `name` by that flow's steps. Raises ConfigError."""
    inlined: list[WrittenStep] = []
    problems: list[Problem] = []
    for entry in steps:
        with collecting(problems):
            inlined += islice(_expand(entry, files, (name,)), MAX_STEPS + 1)
        if len(inlined) > MAX_STEPS:
            problems.append(entry.problem(f"the flow grows past {MAX_STEPS} steps here; split it, or `use` less"))
            break
    if problems:
        raise ConfigError(problems)
    return inlined


def flows_in(name: str, files: Mapping[str, FlowFile]) -> list[str]:
    """Names a flow that links, and those that it uses, however indirectly."""
    found = [name]
    for flow in found:
        for entry in (*files[flow].steps, *(files[flow].cleanup if flow == name else ())):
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
    inner = (step for written in files[use.flow].steps for step in _expand(written, files, (*trail, use.flow)))
    used = list(islice(inner, MAX_STEPS + 1))
    if use.optional and (first := used[0].step) and (first.optional or first.poll or not first.can_be_skipped):
        fix = f"start `{use.flow}` with a step that needs a control, and is neither optional nor polled"
        raise ConfigError([entry.problem(f"its first step, `{first.name}`, cannot tell whether to skip it; {fix}")])
    for number, written in enumerate(used):
        if step := written.step:
            name = f"{use.name}: {step.name}" if use.name else step.name
            timeout, time_budget = step.timeout or use.timeout, step.time_budget or use.time_budget
            step = replace(step, name=name, timeout=timeout, time_budget=time_budget)
            if use.optional and number == 0:
                step = replace(step, optional=True, skips=len(used) - 1)
        yield replace(written, step=step)


# Wider than a real placeholder, so that `{{ vars.plan }}` is reported and not typed as it stands.
_MEANT_AS_PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_][\w-]*(?:[. ][\w-]+)*)\s*\}\}")


def link_flow(
    name: str, files: Mapping[str, FlowFile], profiles: Mapping[str, Profile | None], root: Path, only: str = ""
) -> Flow:
    """Returns the flow, ready to run with its own profiles or with `only`. Raises ConfigError.

    A profile that is None has mistakes of its own, which are reported with its file.
    """
    file = files[name]
    problems = list(file.problems)
    parts: list[list[WrittenStep]] = []
    for written in (file.steps, file.cleanup):
        try:
            parts.append(inline(name, written, files))
        except ConfigError as error:
            problems += error.problems
            parts.append([WrittenStep(None, file.source, ())])
    steps, cleanup = parts
    problems += _unproven(steps)
    problems += _left_without_a_value(steps)
    problems += _page_checks_after_requests(steps + cleanup, len(steps))
    if file.flow:
        problems += _dependency_problems(name, files)
        for wanted in [only] if only else file.flow.profile:
            if wanted not in profiles:
                fix = suggest(wanted, profiles, f"add profiles/{wanted}.yaml")
                problems.append(file.source.problem(("profile",), f"no profile is named `{wanted}`; {fix}"))
            elif profile := profiles[wanted]:
                problems += misfits(file.source, file.flow, steps + cleanup, profile, root)
    # A flow is no sounder than the flows it uses.
    used = dict.fromkeys(entry.source.name for entry in steps + cleanup)
    problems += [problem for other in used for problem in files[other].problems]
    if problems or not file.flow:
        raise ConfigError(problems)
    lists = {"steps": tuple(entry.step for entry in steps), "cleanup": tuple(entry.step for entry in cleanup)}
    return file.flow.model_copy(update=lists)


def link_again(name: str, files: Mapping[str, FlowFile]) -> Flow:
    """Builds the flow from files that have been checked before. Raises ConfigError if one is missing."""
    file = files.get(name)
    if not file or not file.flow:
        raise ConfigError([])
    steps, cleanup = (tuple(entry.step for entry in inline(name, part, files)) for part in (file.steps, file.cleanup))
    return file.flow.model_copy(update={"steps": steps, "cleanup": cleanup})


def fits(flow: Flow, files: Mapping[str, FlowFile], profile: Profile, root: Path) -> bool:
    """Whether a profile has all that the flow, as `link_again` made it, asks of one."""
    file = files[flow.name]
    steps = inline(flow.name, file.steps, files) + inline(flow.name, file.cleanup, files)
    return not any(misfits(file.source, flow, steps, profile, root))


def _unproven(steps: list[WrittenStep]) -> Iterator[Problem]:
    plain = [entry.step for entry in steps]
    for position, entry in enumerate(steps):
        if entry.step and entry.step.is_free_form and not any(map(_may_check, sure_to_follow(plain, position))):
            yield entry.problem("nothing checks that this worked; add an `expect`, `judge` or `chat` after it")


def _may_check(step: Step | None) -> bool:
    return step is None or step.checks


def _left_without_a_value(steps: list[WrittenStep]) -> Iterator[Problem]:
    """Finds a step that needs what an optional one captures. Skipping it too would leave the rest on the wrong page."""
    last_use: dict[str, int] = {}  # the last position at which each variable is sure to have a value
    ends: list[int] = []  # of the optional groups so far
    for position, entry in enumerate(steps):
        if not (step := entry.step):
            continue
        ends += [position + step.skips] if step.optional else []
        for name in sorted(name for name in names_used(step) if last_use.get(name, position) < position):
            fix = "put both steps in a flow of their own, and `use` that with `optional: true`"
            yield entry.problem(f"{placeholder(name)} has no value when its optional step is skipped; {fix}")
        for variable in step.sets:
            end = min((end for end in ends if end >= position), default=len(steps))
            last_use[variable.name] = max(end, last_use.get(variable.name, 0))


def _page_checks_after_requests(steps: list[WrittenStep], first_of_cleanup: int) -> Iterator[Problem]:
    """Finds a step that reads the page where it was surely meant to read the answer just before it."""
    has_page = False
    for number, (before, entry) in enumerate(pairwise(steps), start=1):
        request, step = before.step, entry.step
        has_page |= request is None or request.needs_browser
        is_written_next = before.source is entry.source and number != first_of_cleanup
        if not (is_written_next and isinstance(request, HttpRequest) and step and step.only_looks):
            continue
        uses_its_value = names_used(step) & {variable.name for variable in request.variables}
        if not has_page or (request.method in ("GET", "HEAD") and not uses_its_value):
            option = "capture" if step.sets else "expect"
            yield entry.problem(
                f"this reads a page, and not the request's answer; write `request: {{url: ..., {option}: ...}}`, "
                f"or put a `{'reload' if has_page else 'goto'}` before it"
            )


def misfits(source: Source, flow: Flow, steps: list[WrittenStep], profile: Profile, root: Path) -> Iterator[Problem]:
    """Yields what the steps ask of the profile, and it does not have."""
    if not profile.url and any(entry.step and entry.step.needs_site for entry in steps):
        yield source.problem(("profile",), "`profile` is missing; add it")
        return
    for name in flow.for_each.keys() & profile.secret_names:
        yield source.problem(("for_each", name), f"profile `{profile.name}` has a secret of this name; rename one")
    given = {*flow.for_each, *profile.vars, *profile.secret_names, "run_id"}
    captured = {variable.name for entry in steps if entry.step for variable in entry.step.sets}
    known, secrets, may_have_any_name = sorted(given | (FRESH_NAMES - captured)), profile.secret_names, False
    yield from _polls_past_the_end(steps, flow)
    for entry in steps:
        if (step := entry.step) is None:
            may_have_any_name |= entry.may_capture
            continue
        used = {name for text in texts_of(step) for name in _MEANT_AS_PLACEHOLDER.findall(text)}
        for name in () if may_have_any_name else sorted(used.difference(known)):
            key = "totp_secret" if name == "totp" else name
            fix = suggest(name, known, "add it to the profile's `vars` or `secrets`, or to `for_each`")
            fix = f"add `{key}` to the profile" if name in SECRET_NAMES else fix
            fix = "move this step below the one that captures it" if name in captured else fix
            yield entry.problem(f"{placeholder(name)} has no value in {flow.name}/{profile.name}; {fix}")
        for variable in step.sets:
            if variable.name in given:
                yield entry.problem(f"{placeholder(variable.name)} has a value already; capture under another name")
            known.append(variable.name)
            secrets |= {variable.name} if variable.secret else set()
        yield from map(entry.problem, step.misfits(profile, secrets))
        yield from map(entry.problem, _mistaken_addresses(step, flow, profile))
        yield from map(entry.problem, _missing_files(step, flow, profile, root))


def _polls_past_the_end(steps: list[WrittenStep], flow: Flow) -> Iterator[Problem]:
    """The flow's end would cut a poll short, and the site would be blamed."""
    total = 0.0
    for entry in steps:
        if entry.step and entry.step.poll and (total := total + entry.step.poll) >= flow.timeout:
            polls = f"the steps up to here may poll for {in_words(total)}"
            yield entry.problem(f"{polls}, and the flow's `timeout` is {in_words(flow.timeout)}; raise that")
            return


def _expansions(text: str, flow: Flow, profile: Profile) -> list[str]:
    plain = {name: value for name, value in profile.vars.items() if "${" not in value}
    return sorted({expand(text, plain | values) for values in flow.combinations()})


def _mistaken_addresses(step: Step, flow: Flow, profile: Profile) -> Iterator[str]:
    """An address that starts with a variable can be judged only now."""
    written = step.address
    if not written or not PLACEHOLDER.match(written):
        return
    for address in _expansions(written, flow, profile):
        try:
            check_address(address)
        except ValueError as error:
            yield f"with its variables filled in for {flow.name}/{profile.name}, this {error}"
            return


def _missing_files(step: Step, flow: Flow, profile: Profile, root: Path) -> Iterator[str]:
    paths = {path for written in step.files for path in _expansions(written, flow, profile)}
    for path in sorted(paths):
        # Path.is_file raises on a name that is too long or a folder that is closed to us.
        if not names_in(path) and not isfile(root / path):  # noqa: PTH113
            yield f"there is no file {path}; give its path from the project's folder"
