"""Chooses the checks that `synthmon run` was asked for, and finds those that a mistake in a file keeps from running."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import typer

from monitor.cli.common import refuse
from monitor.config.errors import ConfigError, Problem, in_order
from monitor.config.last_good import LastGood
from monitor.config.project import Check, Project, load_around_mistakes, tags_in
from monitor.domain.values import name_of
from monitor.domain.verdict import USAGE_ERROR


class Choice(NamedTuple):
    project: Project
    checks: list[Check]
    mistakes: Sequence[Problem]  # that concern what was asked for, so that the command cannot pass
    notes: Sequence[str] = ()  # of what else is not checked


def choose(root: Path, flows: Sequence[str], profile: str | None, tags: Sequence[str]) -> Choice:
    """Takes the files as they are, since a gate must not pass on an earlier version of one. Raises ConfigError."""
    project, files = load_around_mistakes(root)
    named, only = [name_of(flow) for flow in flows], name_of(profile) if profile else ""
    broken = {name for name in files.flow_files if files.mistakes_of(name)}
    wanted = {name for name in broken if (not named or name in named) and _may_have(files, name, tags)}
    mistakes = [problem for name in wanted for problem in files.mistakes_of(name)]
    if not named:  # such as a second file of one name, which may be the flow that was meant
        mistakes += [problem for problem in files.problems if _is_of_no_flow(problem, files)]
    if only in files.profiles and not files.profiles[only]:
        refuse(files.problems)
    for problem in files.problems:
        typer.echo(str(problem) if problem in mistakes else f"warning: {problem}", err=True)
    sound = [name for name in named or project.flows if name in project.flows or name not in broken]
    if wanted and not any(_may_have(files, name, tags) for name in sound):
        return Choice(project, [], in_order(mistakes))
    if broken and not sound:
        raise typer.Exit(USAGE_ERROR)
    if tags:  # they choose flows as names do, so --profile cannot leave one out
        try:
            sound = [check.flow.name for check in project.tagged(project.checks(sound), tags)]
        except ConfigError:  # perhaps only a broken flow has one of the tags
            if not wanted:
                raise
            sound = [name for name in sound if _may_have(files, name, tags)]
    checks = project.checks(sound if named or tags else (), profile)
    left_out = sorted(set(sound) - {check.flow.name for check in checks})
    fix = "To run them with that profile, name them or choose them with --tag"
    notes = [f"NOT CHECKED: {', '.join(left_out)}, which do not list profile `{only}`. {fix}."] if left_out else []
    return Choice(project, checks, in_order(mistakes), notes)


def _may_have(files: LastGood, name: str, tags: Sequence[str]) -> bool:
    """Whether a flow has one of the tags. If its mistake is not in a step, it may be a misspelt `tags`."""
    if not tags or not (file := files.flow_files.get(name)) or not file.flow:
        return True
    is_in_doubt = not all(problem.key.startswith(("steps", "cleanup")) for problem in file.problems)
    return is_in_doubt or not tags_in(tags).isdisjoint(file.flow.tags)


def _is_of_no_flow(problem: Problem, files: LastGood) -> bool:
    return problem.file.startswith("flows") and all(problem not in files.mistakes_of(name) for name in files.flow_files)


def choose_for_cron(root: Path, flows: Sequence[str], profile: str | None, tags: Sequence[str]) -> Choice:
    """Takes the last good version of each file, as the daemon does. Raises ConfigError."""
    from monitor.config.live_project import LiveProject

    live = LiveProject(root)
    for problem in live.problems:
        typer.echo(str(problem), err=True)
    project = live.project
    if project.flow_files or live.has_run:  # a folder that is no project gets no state
        live.start_saving()
    broken = project.flow_files.keys() - project.flows.keys()
    wanted = [name for name in flows if name_of(name) not in broken]
    if broken and (not project.flows or (flows and not wanted)):
        raise typer.Exit(USAGE_ERROR)
    checks = [check for check in project.checks(wanted, profile) if check.flow.enabled]
    checks = project.tagged(checks, tags) if tags else checks
    return Choice(project, checks if flows else _without_manual_flows(project, checks), live.problems)


def _without_manual_flows(project: Project, checks: list[Check]) -> list[Check]:
    """A project with no `schedule` at all leaves the timing to cron, so there only `schedule: manual` keeps one out."""
    unspecified = {check.flow.name for check in checks if "schedule" not in check.flow.model_fields_set}
    unspecified -= {check.flow.name for check in checks if check.flow.schedule}  # which a `heartbeat` has given them
    if _has_a_schedule(project):
        taken = set()
        warning = f"NOT CHECKED: {', '.join(sorted(unspecified))}. With no `schedule`, a flow runs only by hand."
    else:
        taken = unspecified
        warning = (
            "All flows run, because no flow has a `schedule`. As soon as one flow has a schedule, the others run only "
            "by hand."
        )
    if unspecified:
        typer.echo(f"{warning} Give each flow a schedule, such as `every 5m`, or write `schedule: manual`.", err=True)
    return [check for check in checks if check.flow.schedule or check.flow.name in taken]


def _has_a_schedule(project: Project) -> bool:
    """A broken file counts too, or a typo in the only scheduled flow would set off all those that are by hand."""
    for name in project.flow_files.keys() - project.flows.keys():
        with suppress(OSError):
            if re.search(rb"(?m)^\s*schedule\b", (project.root / project.flow_files[name].source.file).read_bytes()):
                return True
    return any(flow.schedule and "schedule" in flow.model_fields_set for flow in project.flows.values())
