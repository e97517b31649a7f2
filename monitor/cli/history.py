"""The commands that read past runs: `status`, `history`, `show` and `stats`."""

import heapq
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter

from monitor.cli.common import ProjectOption, checks_named, open_history, print_table, printable, refuse, verdict_of
from monitor.domain.result import Result, StepResult
from monitor.domain.text import ago, dollars, excerpt, length_of_time, percent, plural, took, when
from monitor.domain.values import parse_duration
from monitor.domain.verdict import Verdict
from monitor.store.history import END_OF_TIME, History, MissedRun
from monitor.store.home import Home
from monitor.web.availability import Availability, Figures, availability_of, month_of, stats_of
from monitor.web.status import NOT_RUNNING, CheckStatus, Process, status_of
from monitor.web.timeline import Timelines

NamesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="FLOW", help="Flows, or checks such as chat/acme. Default: all.")
]
_SINCE_HELP = "A duration such as 24h or 7d, or a time such as 2026-12-01."


def status_command(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    project: ProjectOption = None,
) -> None:
    """Show the state of each check, and whether the daemon and the watcher are running."""
    now = datetime.now(UTC)
    with open_history(project) as (live, history):
        status = status_of(live, history, now)
    if as_json:
        typer.echo(status.model_dump_json())
        return
    rows = [
        (
            check.check,
            verdict_of(check.verdict, check.cause) if check.verdict else "not run yet",
            ago(check.started_at, now) if check.started_at else "-",
            (check.schedule or "manual") if check.enabled else "disabled",
            "; ".join(_notes(check)),
        )
        for check in status.checks
    ]
    print_table(("CHECK", "VERDICT", "LAST RUN", "SCHEDULE", "NOTES (UTC)"), rows, verdict_at=1)
    waiting = f"; results waiting: {status.outbox}" if status.outbox else ""
    typer.echo(f"\nDaemon: {_process(status.daemon, now)}\nWatcher: {_process(status.watcher, now)}{waiting}")
    if status.tokens_today:
        typer.echo(f"Tokens today: {status.tokens_today:,}")
    for fault in status.faults:
        typer.echo(printable(f"MONITOR ERROR: {fault}"))
    for problem in status.problems:
        typer.echo(f"Broken: {problem}")


_SUPPRESSED: dict[str | None, str] = {
    "maintenance": "alerts suppressed by a maintenance window",
    "dependency": "alerts suppressed by `depends_on`",
}


def _notes(check: CheckStatus) -> list[str]:
    incident = check.incident
    times = {
        "failing since": check.failing_since,
        "overdue since": incident.since if incident and incident.verdict == "overdue" else None,
        "muted until": check.muted_until,
        "backing off until": check.backoff_until,
    }
    notes = [f"{what} {when(time)}" for what, time in times.items() if time]
    notes += [_SUPPRESSED[check.suppressed_by]] if check.suppressed_by in _SUPPRESSED else []
    notes += [f"acknowledged by {check.ack.by}"] if check.ack else []
    notes += [f"{location.name} {location.in_words()}" for location in check.locations]
    notes += ["STALE"] if check.stale else []
    notes += ["running"] if check.running_since else []
    notes += ["its files have a mistake"] if check.problems else []
    notes += ["NOT RUNNING"] if check.health_description == NOT_RUNNING else []
    return ["flapping" if incident.flapping else "incident open", *notes] if incident else notes


def _process(process: Process, now: datetime) -> str:
    if not process.last_seen:
        return "never seen"
    return f"{'alive' if process.alive else 'NOT RUNNING'}, last seen {ago(process.last_seen, now)}"


_SCREENFUL = 20


def history_command(
    names: NamesArgument = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON per run.")] = False,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_SINCE_HELP)] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="List only runs that began before this time.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit",
            "-n",
            min=1,
            max=10**9,
            help=f"How many runs to list. Default: {_SCREENFUL}, or all with --json or --since.",
        ),
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="List only unhealthy, blocked and inconclusive runs.")
    ] = False,
    missed: Annotated[
        bool, typer.Option("--missed", help="List the scheduled runs that were late, skipped or interrupted instead.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """List past runs, newest first."""
    if failed and missed:
        refuse("a missed run has no verdict; pass --failed or --missed, not both")
    start = _parse_moment(since) if since else datetime.fromtimestamp(0, UTC)
    end = _parse_moment(until, "--until") if until else END_OF_TIME
    _require_order(start, end)
    limit = limit or (None if as_json or since else _SCREENFUL)
    with open_history(project) as (live, history):
        checks = checks_named(names, live, history)
        if missed:
            _print_missed(list(islice(history.missed(checks, start, end), limit)), as_json)
            return
        each = [history.since(check, start, end, failed_only=failed) for check in checks]
        results = islice(heapq.merge(*each, key=lambda result: result.started_at, reverse=True), limit)
        if as_json:
            for result in results:
                typer.echo(result.model_dump_json())
        elif rows := list(map(_row, results)):
            print_table(("RUN", "CHECK", "VERDICT", "TOOK", "DESCRIPTION"), rows, verdict_at=2)
        else:
            typer.echo("No runs.")


def _row(result: Result) -> tuple[str, ...]:
    verdict = verdict_of(result.verdict, "healed" if result.healed and not result.cause else result.cause)
    return result.run_id, result.check, verdict, took(result.duration_ms), excerpt(result.health_description, 80)


def _print_missed(runs: list[MissedRun], as_json: bool) -> None:
    if as_json:
        adapter = TypeAdapter(MissedRun)
        for run in runs:
            typer.echo(adapter.dump_json(run).decode())
    elif runs:
        rows = [(when(run.due_at), run.check, run.kind, run.reason) for run in runs]
        print_table(("DUE (UTC)", "CHECK", "WAS", "BECAUSE"), rows)
    else:
        typer.echo("No scheduled run was late, skipped or interrupted.")


def show_command(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run's id, the last characters of its id, or its evidence folder.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the run's result as one line of JSON.")] = False,
    open_report: Annotated[
        bool, typer.Option("--open", help="Open the run's report in a browser. A missing report is written first.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Show one run: its steps, what was expected and seen, and its evidence."""
    name = Path(run.strip()).name
    with open_history(project) as (live, history), ExitStack() as opened:
        home = Home(live.project.home)
        if (previews := Home(home.previews)).database.exists() and not history.ending_in(name):
            home, history = previews, opened.enter_context(History(previews.database))
        result = _find(history, name)
        if open_report:
            _open_report(home, history, result)
    if as_json:
        typer.echo(result.model_dump_json())
        return
    for line in _lines(result, home.run_dir(result.run_id)):
        typer.echo(printable(line))


def _open_report(home: Home, history: History, result: Result) -> None:
    import webbrowser

    from monitor.store.evidence import REPORT, run_file
    from monitor.web.report import last_pass_before, write_report

    # One that was written at the time has the last pass's picture, which retention may since have taken.
    path = run_file(home, result.run_id, REPORT) or write_report(home, result, last_pass_before(history, result))
    typer.echo(f"Report: {path}", err=True)
    webbrowser.open(path.as_uri())


def _find(history: History, name: str) -> Result:
    found = [result] if (result := history.get(name)) else history.ending_in(name)
    if len(found) > 1:
        refuse(f"several runs end in `{name}`, such as {found[0].run_id} and {found[1].run_id}; give more of the id")
    if not found:
        refuse(f"no run is named `{name}`; `synthmon history` lists them")
    return found[0]


def _lines(result: Result, folder: Path) -> Iterator[str]:
    yield f"{result.check} was {verdict_of(result.verdict, result.cause)}"
    yield result.health_description
    yield ""
    for step in result.steps:
        yield from _step(step)
    yield ""
    for location in result.locations:
        yield f"From {location.name}: {location.in_words()}. {location.description}"
    yield f"Run: {result.run_id}"
    yield f"Started: {when(result.started_at)} UTC"
    attempts = f", in {result.attempts} attempts" if result.attempts > 1 else ""
    yield f"Took: {took(result.duration_ms)}{attempts}"
    if (model := result.model).calls:
        tokens = model.input_tokens + model.output_tokens
        yield f"Model: {model.calls} calls, {tokens:,} tokens, {dollars(model.cost_usd)}"
    if result.runbook:
        yield f"Runbook: {result.runbook}"
    yield from (f"Request: {request}" for request in result.requests)
    yield from (f"Captured: {name} = {value}" for name, value in result.captured.items())
    absent = "no longer kept" if result.evidence_dir else "no folder, because everything is in the result"
    yield f"Evidence: {folder if folder.is_dir() else absent}"
    yield from (f"  {path.relative_to(folder)}" for path in sorted(folder.rglob("*")) if path.is_file())


def _step(step: StepResult) -> Iterator[str]:
    facts = [
        verdict_of(step.verdict, step.cause),
        step.verdict != Verdict.SKIPPED and took(step.duration_ms),
        step.pilot,
    ]
    yield f"  {step.name}: {', '.join(fact for fact in facts if fact)}"
    for exchange in step.rounds:
        yield f"    > {exchange.message}"
        yield f"    < {exchange.reply or '(nothing)'}"
        if exchange.first_text_ms is not None:
            speed = f", {exchange.words_per_second:g} words a second" if exchange.words_per_second else ""
            yield f"      first text: {took(exchange.first_text_ms)}, complete: {took(exchange.complete_ms)}{speed}"
    details = [("Expected", step.expected), ("Seen", step.seen), *(("Healed", change) for change in step.heals)]
    details += [("Skipped", step.description)] if step.was_absent else []
    yield from (f"    {label}: {text}" for label, text in details if text)


_UNTIL_HELP = "The end of the period, written like --since. A date means the start of that day. Default: now."


def stats_command(
    names: NamesArgument = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON per check.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help=f"{_SINCE_HELP} Default: 24h before the end.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help=_UNTIL_HELP)] = None,
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="A calendar month, in UTC.")] = None,
    project: ProjectOption = None,
) -> None:
    """Report each check's uptime, incidents, error budget, step times (p50 and p95), heals, tokens and cost."""
    now, found = datetime.now(UTC), []
    start, end = _month(month, since, until) if month else _period(since, until, now)
    with open_history(project) as (live, history):
        for check in checks_named(names, live, history):
            stats, flow = stats_of(history, check, start, end), live.flow_named(check.partition("/")[0])
            if stats.runs or stats.missed:
                stopped = live.why_stopped(check)
                timeline = Timelines().of(history, check, flow, start, end, is_stopped=bool(stopped))
                availability = availability_of(timeline, flow.slo if flow else None, start, end, now)
                found.append(Figures(**vars(stats), stopped=stopped, availability=availability))
    if as_json:
        for figures in found:
            typer.echo(figures.model_dump_json())
        return
    ending = f", until {when(end)} UTC" if month or until else ""
    typer.echo(f"{'Since' if found else 'No runs since'} {when(start)} UTC{ending}")
    for figures in found:
        _print(figures)


def _month(month: str, since: str | None, until: str | None) -> tuple[datetime, datetime]:
    if since or until:
        refuse("--month names the whole period; leave out --since and --until")
    try:
        return month_of(datetime.strptime(month.strip().replace("/", "-"), "%Y-%m").replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        refuse(f"--month: cannot read `{month}`; write a year and a month, such as 2026-12")


def _parse_moment(text: str, option: str = "--since") -> datetime:
    try:
        moment = datetime.fromisoformat(text) if "-" in text else None
        moment = moment or datetime.now(UTC) - timedelta(seconds=parse_duration(text))
    except ValueError:
        refuse(f"{option}: cannot read `{text}`. {_SINCE_HELP}")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _period(since: str | None, until: str | None, now: datetime) -> tuple[datetime, datetime]:
    end = _parse_moment(until, "--until") if until else now
    start = _parse_moment(since) if since else end - timedelta(days=1)
    if until:
        _require_order(start, end)
    return start, max(start, end)


def _require_order(start: datetime, end: datetime) -> None:
    if start >= end:
        refuse(f"--until: {when(end)} is not after the start, {when(start)}")


def _print(stats: Figures) -> None:
    typer.echo(f"\n{printable(stats.check)}: {stats.runs:,} {plural('run', stats.runs)}")
    if stats.stopped:
        state = "disabled" if stats.stopped == "disabled" else "not in the project"
        typer.echo(f"  It is {state}, so its uptime counts only up to its last run.")
    if left_out := stats.runs_without_alerts:
        typer.echo(f"  Uptime and incidents leave out {left_out:,} {plural('run', left_out)} made without alerts.")
    tokens = stats.model.input_tokens + stats.model.output_tokens
    facts = {
        **_by_time(stats.availability),
        "Verdicts": _counts(stats.verdicts),
        "Causes": _counts(stats.causes),
        "Missed runs": _counts(stats.missed),
        "Heals": stats.heals,
        "Model": tokens and f"{tokens:,} tokens, {dollars(stats.model.cost_usd)}",
    }
    for label, fact in facts.items():
        if fact:
            typer.echo(f"  {label}: {fact}")
    spreads = [("whole run", stats.duration), *((step.name, step) for step in stats.steps)]
    spreads.append(("first text of a reply", stats.first_text))
    if rows := [(f"  {name}", took(ms.p50_ms), took(ms.p95_ms), f"{ms.count:,}") for name, ms in spreads if ms]:
        print_table(("  WHEN IT PASSED", "P50", "P95", "COUNT"), rows)


def _by_time(figures: Availability) -> dict[str, str]:
    down, observed = length_of_time(figures.down_seconds), length_of_time(figures.observed_seconds)
    uptime = "unknown" if figures.uptime is None else f"{percent(figures.uptime)}; down {down} of {observed} observed"
    maintenance = f"{length_of_time(figures.maintenance_seconds)} in maintenance" if figures.maintenance_seconds else ""
    recovery = figures.mean_seconds_to_recover
    mean = "" if recovery is None else f"; mean time to recover {length_of_time(recovery)}"
    return {
        "Uptime": "; ".join(filter(None, [uptime, *figures.gaps_in_words(), maintenance])),
        "Incidents": f"{figures.incidents:,}{mean}" if figures.incidents else "",
        "Error budget": figures.budget_in_words(),
    }


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda pair: -pair[1]))
