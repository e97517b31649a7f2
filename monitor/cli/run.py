"""`synthmon run` runs checks once, for a person, for CI or for cron."""

import os
import re
import sys
import threading
from concurrent.futures import as_completed
from contextlib import closing, redirect_stdout, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, open_project, project_root, refuse, require_temporal, unwind_on_sigterm
from monitor.cli.progress import StepPrinter
from monitor.config.project import Check, Project
from monitor.config.settings import LOCAL, location_name
from monitor.domain.result import Result
from monitor.domain.values import name_of
from monitor.domain.verdict import USAGE_ERROR, PilotChoice, Verdict, exit_code
from monitor.runner.housekeeping import clean_up
from monitor.runner.job import NotRecorded
from monitor.runner.pool import Pool
from monitor.runner.run_queue import RunQueue
from monitor.runner.runner import Runner
from monitor.runner.spawn import Child
from monitor.store.home import Home


def run_command(
    context: typer.Context,
    flows: Annotated[list[str] | None, typer.Argument(metavar="FLOW", help="Default: all of them.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one result line per check, and nothing else.")] = False,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Run with this profile only.")] = None,
    tags: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="TAG", help="Run only flows with this tag, or with any of several."),
    ] = None,
    location: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run from this location only. `local` is this machine.")
    ] = None,
    pilot: Annotated[
        PilotChoice | None, typer.Option(case_sensitive=False, help="Replaces the `pilot` setting.")
    ] = None,
    headed: Annotated[bool, typer.Option("--headed", help="Show the browser's window.")] = False,
    pause: Annotated[
        bool, typer.Option("--pause", help="Show the window, and keep it open at a failure. There are no retries.")
    ] = False,
    no_alert: Annotated[bool, typer.Option("--no-alert", help="Do not hand results to the watcher.")] = False,
    scheduled: Annotated[
        bool,
        typer.Option(
            "--scheduled",
            help="For cron: skip checks that are disabled, backing off or still running, "
            "and unnamed flows with no schedule.",
        ),
    ] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    project: ProjectOption = None,
) -> None:
    """Run flows now. Exits 0 if all pass, 1 if one is unhealthy, 4 if inconclusive, 3 if blocked."""
    os.umask(0o077)
    unwind_on_sigterm()
    if junit:
        _write_junit(junit, [])  # a bad path is found now, and an earlier run's file cannot pass for this one's
    broken = False
    if scheduled:
        loaded, checks, broken = _load_for_cron(project, flows or [], profile)
    else:
        loaded = open_project(project)
        checks = loaded.checks(flows or (), profile)
    checks = loaded.tagged(checks, tags) if tags else checks
    checks = _without_manual_flows(loaded, checks) if scheduled and not flows else checks
    if pilot:
        checks = [check.model_copy(update={"pilot": pilot}) for check in checks]
    if location or headed or pause:
        checks = _only_from(location or LOCAL, checks)
    if not scheduled:  # where nobody would read a refusal, the runs fail and are alerted on
        require_temporal(loaded, checks)
    if pause:
        _require_display(loaded)
        checks = [check.model_copy(update={"pause": True, "retries": 0}) for check in checks]
        loaded = loaded.model_copy(update={"settings": loaded.settings.model_copy(update={"workers": 1})})
    if headed or pause:
        browser = loaded.settings.browser.model_copy(update={"headless": False})
        loaded = loaded.model_copy(update={"settings": loaded.settings.model_copy(update={"browser": browser})})

    results, verdicts = list[Result](), list[Verdict]()
    if checks:
        first = context.obj  # the worker that `main` has started
        results, verdicts = _run_all(loaded, checks, first, as_json=as_json, alert=not no_alert, scheduled=scheduled)
        clean_up(loaded)
        if scheduled and not no_alert and len(verdicts) > len(results):
            _alert_from_here(loaded)
    if junit:
        _write_junit(junit, results)
    raise typer.Exit(exit_code(verdicts) or (USAGE_ERROR if broken else 0))


def _alert_from_here(project: Project) -> None:
    """A result that the disk refused is only in this container's memory, where no other watcher will find it."""
    from monitor.alerts.project_files import ProjectFiles
    from monitor.alerts.watcher import Watcher

    with redirect_stdout(sys.stderr):  # a notice that has no destination is printed
        Watcher(Home(project.home), ProjectFiles(project.root)).drain()


def _only_from(location: str, checks: list[Check]) -> list[Check]:
    try:
        name = location_name(location)
    except ValueError as error:
        refuse(f"--location: {error}")
    only = {"locations": () if name == LOCAL else (name,), "quorum": None}
    return [check.model_copy(update={"flow": check.flow.model_copy(update=only)}) for check in checks]


def _require_display(project: Project) -> None:
    has_display = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not has_display and not project.settings.browser.remote_url:
        fix = "run it on a desktop, or leave --pause out and open the run's report.html"
        refuse(f"--pause needs a display for the browser's window, and there is none here; {fix}")


def _resume_on_enter(pool: Pool) -> None:
    while os.read(sys.stdin.fileno(), 1024):  # not through sys.stdin, whose lock would hold up the exit
        pool.resume()


def _write_junit(path: Path, results: list[Result]) -> None:
    from monitor.web.junit import junit_of

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(junit_of(results))
    except OSError as error:
        refuse(f"--junit: cannot write {path} ({error.strerror}); choose another file")


def _load_for_cron(option: Path | None, flows: list[str], profile: str | None) -> tuple[Project, list[Check], bool]:
    """Loads the checks for cron, where one broken file must not stop the others. Also says if a file is broken."""
    from monitor.config.live_project import LiveProject

    live = LiveProject(project_root(option))
    for problem in live.problems:
        typer.echo(str(problem), err=True)
    project = live.project
    if project.flow_files or live.has_run:  # a folder that is no project gets no state
        live.start_saving()
    broken = project.flow_files.keys() - project.flows.keys()
    wanted = [name for name in flows if name_of(name) not in broken]
    if broken and (not project.flows or (flows and not wanted)):
        raise typer.Exit(USAGE_ERROR)
    return project, [check for check in project.checks(wanted, profile) if check.flow.enabled], bool(live.problems)


def _without_manual_flows(project: Project, checks: list[Check]) -> list[Check]:
    """A project with no `schedule` at all leaves the timing to cron, so there only `schedule: manual` keeps one out."""
    unspecified = {check.flow.name for check in checks if "schedule" not in check.flow.model_fields_set}
    unspecified -= {check.flow.name for check in checks if check.flow.schedule}  # which a `heartbeat` has given them
    if _has_a_schedule(project):
        taken = set()
        warning = f"NOT CHECKED: {', '.join(sorted(unspecified))}. With no `schedule`, a flow runs only by hand."
    else:
        taken = unspecified
        warning = "All flows run, because no flow has a `schedule`. Once one has, those without run only by hand."
    if unspecified:
        typer.echo(f"{warning} Give each one, such as `every 5m`, or write `schedule: manual`.", err=True)
    return [check for check in checks if check.flow.schedule or check.flow.name in taken]


def _has_a_schedule(project: Project) -> bool:
    """A broken file counts too, or a typo in the only scheduled flow would set off all those that are by hand."""
    for name in project.flow_files.keys() - project.flows.keys():
        with suppress(OSError):
            if re.search(rb"(?m)^\s*schedule\b", (project.root / project.flow_files[name].source.file).read_bytes()):
                return True
    return any(flow.schedule and "schedule" in flow.model_fields_set for flow in project.flows.values())


def _run_all(
    project: Project, checks: list[Check], first: Child | None, *, as_json: bool, alert: bool, scheduled: bool
) -> tuple[list[Result], list[Verdict]]:
    """Runs the checks and prints them. The verdicts have an extra `inconclusive` for each unrecorded result."""
    printer = StepPrinter(stderr=as_json, name_checks=len(checks) > 1)
    on_step = printer if sys.stderr.isatty() or not as_json else None
    results, verdicts, pool = [], [], Pool(project.settings.workers, first=first)
    if checks[0].pause:
        threading.Thread(target=_resume_on_enter, args=[pool], daemon=True).start()
    with (
        closing(printer),
        Runner(project, alert=alert, on_step=on_step, pool=pool) as runner,
        RunQueue(runner, by_hand=not scheduled) as queue,
    ):
        # The queue claims all its checks at once, so that cron's next call skips them instead of waiting too.
        due = datetime.now(UTC) if scheduled else None
        for done in as_completed([queue.add(check, due) for check in checks]):
            try:
                result = done.result()
            except NotRecorded as error:
                typer.echo(f"Error: {error}", err=True)
                result = error.result
                verdicts.append(Verdict.INCONCLUSIVE)
            if result:
                results.append(result)
                verdicts.append(result.verdict)
                if as_json:
                    typer.echo(result.model_dump_json())
                else:
                    printer.result(result, project.root)
    return results, verdicts
