"""`synthmon run` runs checks once, for a person, for CI or for cron."""

import os
import sys
import threading
from concurrent.futures import as_completed
from contextlib import closing, redirect_stdout
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.choosing import Choice, choose, choose_for_cron
from monitor.cli.common import ProjectOption, project_root, refuse, require_temporal, unwind_on_sigterm
from monitor.cli.progress import StepPrinter
from monitor.config.preview import at_preview
from monitor.config.project import Check, Project
from monitor.config.settings import LOCAL, location_name
from monitor.domain.result import Result
from monitor.domain.values import typed_site_url
from monitor.domain.verdict import USAGE_ERROR, PilotChoice, Verdict, exit_code
from monitor.runner.housekeeping import clean_up
from monitor.runner.job import NotRecorded
from monitor.runner.pool import Pool
from monitor.runner.run_queue import RunQueue
from monitor.runner.runner import Runner
from monitor.runner.spawn import Child
from monitor.store.home import Home
from monitor.web.junit import junit_of
from monitor.web.summary import NOT_FINISHED, summary_of


class FailOn(StrEnum):
    UNHEALTHY = "unhealthy"
    DEGRADED = "degraded"


def run_command(
    context: typer.Context,
    flows: Annotated[list[str] | None, typer.Argument(metavar="FLOW", help="The flows to run. Default: all.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON per check, and nothing else.")
    ] = False,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Run with this profile only.")] = None,
    tags: Annotated[
        list[str] | None,
        typer.Option(
            "--tag", metavar="TAG", help="Run only flows with this tag. Repeat the option to allow more tags."
        ),
    ] = None,
    location: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run from this location only. `local` is this machine.")
    ] = None,
    pilot: Annotated[
        PilotChoice | None,
        typer.Option(case_sensitive=False, help="What finds the controls. Overrides the `pilot` setting."),
    ] = None,
    headed: Annotated[bool, typer.Option("--headed", help="Show the browser's window.")] = False,
    pause: Annotated[
        bool,
        typer.Option(
            "--pause", help="Show the browser's window, and keep it open when a step fails. The run is not retried."
        ),
    ] = False,
    no_alert: Annotated[bool, typer.Option("--no-alert", help="Send no alert for these runs.")] = False,
    scheduled: Annotated[
        bool,
        typer.Option(
            "--scheduled",
            help=(
                "Use this from cron. It skips checks that are disabled, backing off or still running. If any flow has "
                "a schedule, it also skips the flows that have none, unless you name them."
            ),
        ),
    ] = False,
    url: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Run against this preview of the site, from this machine, and send no alert."
        ),
    ] = None,
    fail_on: Annotated[
        FailOn, typer.Option(case_sensitive=False, help="With `degraded`, a degraded check exits 1 too.")
    ] = FailOn.UNHEALTHY,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as Markdown, for a pull request.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    project: ProjectOption = None,
) -> None:
    """Run flows now.

    Exits 0 if every check is healthy or degraded. Otherwise it exits 1 if a check is unhealthy, or else 4 if one is
    inconclusive, or else 3 if one is blocked. Exit code 2 means a mistake in the command or in the project's files.
    """
    os.umask(0o077)
    unwind_on_sigterm()
    # A bad path is found now, and an earlier run's file cannot pass for this one's.
    if junit:
        _write("--junit", junit, junit_of([]))
    if summary:
        _write("--summary", summary, NOT_FINISHED.encode())
    if url is not None and scheduled:
        refuse("--url tests a preview, and --scheduled monitors the live site; pass only one")
    chooser = choose_for_cron if scheduled else choose
    choice = chooser(project_root(project), flows or [], profile, tags or [])
    if url is not None:
        choice, location, no_alert = _at_preview(choice, url), location or LOCAL, True
    loaded, checks, problems, notes = choice
    for note in notes:
        typer.echo(note, err=True)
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
    strict, mistakes = fail_on == FailOn.DEGRADED, list(map(str, problems))
    verdicts += [Verdict.UNHEALTHY] if strict and Verdict.DEGRADED in verdicts else []
    code = exit_code(verdicts) or (USAGE_ERROR if mistakes else 0)
    if junit:
        _write("--junit", junit, junit_of(results, mistakes, degraded_fails=strict))
    if summary:
        _write("--summary", summary, summary_of(results, mistakes, notes, passed=not code).encode(errors="replace"))
    raise typer.Exit(code)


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


def _write(option: str, path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        refuse(f"{option}: cannot write {path} ({error.strerror}); choose another file")


def _at_preview(choice: Choice, url: str) -> Choice:
    """A preview has a state folder of its own, so that it changes no check's status, uptime or incident."""
    try:
        address = typed_site_url(url)
    except ValueError as error:
        refuse(f"--url: {error}")
    checks, notes = at_preview(choice.checks, choice.project, address) if choice.checks else ([], [])
    (home := Home(choice.project.home)).create()
    project = choice.project.model_copy(update={"home": home.previews})
    return Choice(project, checks, choice.mistakes, [*choice.notes, *notes])


def _run_all(
    project: Project, checks: list[Check], first: Child | None, *, as_json: bool, alert: bool, scheduled: bool
) -> tuple[list[Result], list[Verdict]]:
    """Runs the checks and prints them. The verdicts have an extra `inconclusive` for each unrecorded result."""
    printer = StepPrinter(stderr=as_json, name_checks=len(checks) > 1)
    on_step, on_retry = (printer, printer.retry) if sys.stderr.isatty() or not as_json else (None, None)
    results, verdicts, pool = [], [], Pool(project.settings.workers, first=first)
    if checks[0].pause:
        threading.Thread(target=_resume_on_enter, args=[pool], daemon=True).start()
    with (
        closing(printer),
        Runner(project, alert=alert, on_step=on_step, on_retry=on_retry, pool=pool) as runner,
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
