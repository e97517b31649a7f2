"""`synthmon show`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, refuse
from monitor.cli.record import open_record
from monitor.cli.table import printable, verdict_of
from monitor.domain.display import dollars, took, when
from monitor.domain.result import Result, StepResult
from monitor.domain.verdict import Verdict
from monitor.store.history import History
from monitor.store.home import Home


def command(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, the end of it, or its evidence folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print its result line.")] = False,
    open_report: Annotated[bool, typer.Option("--open", help="Open its report.html, writing one if need be.")] = False,
    project: ProjectOption = None,
) -> None:
    """Show one run: its steps, what was expected and seen, and its evidence."""
    with open_record(project) as (live, history):
        result = _find(history, Path(run.strip()).name)
        home = Home(live.project.home)
        if open_report:
            _open_report(home, history, result)
    if as_json:
        typer.echo(result.model_dump_json())
        return
    for line in _lines(result, home.run_dir(result.run_id)):
        typer.echo(printable(line))


def _open_report(home: Home, history: History, result: Result) -> None:
    import webbrowser

    from monitor.report.standalone import write_report
    from monitor.report.story import last_pass_before
    from monitor.store.run_files import REPORT, run_file

    # One that was written at the time has the last pass's picture, which retention may since have taken.
    path = run_file(home, result.run_id, REPORT) or write_report(home, result, last_pass_before(history, result))
    typer.echo(f"Report: {path}", err=True)
    webbrowser.open(path.as_uri())


def _find(history: History, name: str) -> Result:
    found = [result] if (result := history.get(name)) else history.ending_in(name)
    if len(found) > 1:
        refuse([f"several runs end in `{name}`, such as {found[0].run_id} and {found[1].run_id}; give more of the id"])
    if not found:
        refuse([f"no run is named `{name}`; `synthmon history` lists them"])
    return found[0]


def _lines(result: Result, folder: Path) -> Iterator[str]:
    yield f"{result.check} was {verdict_of(result.verdict, result.cause)}"
    yield result.health_description
    yield ""
    for step in result.steps:
        yield from _step(step)
    yield ""
    for one in result.locations:
        yield f"From {one.name}: {one.in_words()}. {one.description}"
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
    absent = "no longer kept" if result.evidence_dir else "all in its result, so it has no folder"
    yield f"Evidence: {folder if folder.is_dir() else absent}"
    yield from (f"  {path.relative_to(folder)}" for path in sorted(folder.rglob("*")) if path.is_file())


def _step(step: StepResult) -> Iterator[str]:
    facts = [
        verdict_of(step.verdict, step.cause),
        step.verdict != Verdict.SKIPPED and took(step.duration_ms),
        step.pilot,
    ]
    yield f"  {step.name}: {', '.join(fact for fact in facts if fact)}"
    for one in step.rounds:
        yield f"    > {one.message}"
        yield f"    < {one.reply or '(nothing)'}"
        if one.first_text_ms is not None:
            yield f"      first text: {took(one.first_text_ms)}, complete: {took(one.complete_ms)}"
    details = [("Expected", step.expected), ("Seen", step.seen), *(("Healed", change) for change in step.heals)]
    yield from (f"    {label}: {text}" for label, text in details if text)
