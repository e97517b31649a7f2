"""`synthmon eval`."""

import os
import re
import shutil
import signal
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import ProjectOption, open_project, refuse
from monitor.cli.record import print_table, printable
from monitor.config.errors import SecretUnavailable
from monitor.domain.options import suggest
from monitor.domain.text import seconds
from monitor.domain.verdict import Verdict, exit_code

if TYPE_CHECKING:
    from monitor.authoring.evaluation import Candidate, EvalScenario, EvalSuite, PilotResults
    from monitor.config.project import Project

_BUILT_IN = "built-in"
_PRICE = re.compile(r"(.+)=\s*\$?(\d*\.?\d+)\s*[/,]\s*\$?(\d*\.?\d+)\s*")


def eval_command(
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat it to compare. Default: the project's model.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(metavar="0..1", help="Exit 1 if a model scores less, or has any false pass."),
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=IN/OUT", help="A model's dollars per million input and output tokens."),
    ] = None,
    scenario: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run only these. Default: all.")] = None,
    repeat: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Run each scenario N times.")] = 1,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: evals/TIME.json in the project.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results file instead of the table.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep each run's evidence, in a temporary folder.")] = False,
    project: ProjectOption = None,
) -> None:
    """Compare models with the built-in pilot, on bundled scenarios whose truth is known."""
    from importlib.metadata import version

    from monitor.authoring.evaluation import Results, prompts_hash, scenarios_hash

    loaded, started = open_project(project), datetime.now(UTC).replace(microsecond=0)
    scenarios, entrants = _scenarios(scenario or []), _entrants(loaded, model or [], price or [])
    if min_score is not None and not 0 <= min_score <= 1:
        refuse(["--min-score: a score runs from 0 to 1; write 0.9 for 90%"])
    if len(entrants) == 1 and (min_score is not None or all(one.needs_model for one in scenarios)):
        refuse(["that needs a model, and none is set up; set OPENAI_API_KEY or `model.base_url`"])
    out = (out or loaded.root / "evals" / f"{started:%Y%m%dT%H%M%SZ}.json").expanduser()
    _require_writable(out)

    prompts = prompts_hash()
    pilots = _run_all(loaded, entrants, scenarios * repeat, keep=keep)
    hashes = {"prompts_sha256": prompts, "scenarios_sha256": scenarios_hash(scenarios)}
    results = Results(format=1, started_at=started, synthmon=version("synthmon"), pilots=pilots, **hashes)
    if as_json:
        typer.echo(results.model_dump_json())
    else:
        _print_totals(pilots)
    try:
        out.write_text(results.model_dump_json(indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        refuse([f"--out: cannot write {out} ({error.strerror}); choose another file"])
    typer.echo(f"\nPrompts {prompts[:12]}. The results are in {out}", err=as_json)
    raise typer.Exit(_gate([one for one in pilots if one.model] or pilots, min_score))


def _scenarios(names: list[str]) -> list["EvalScenario"]:
    from monitor.authoring.evaluation import SCENARIOS

    known = {one.name: one for one in SCENARIOS}
    wanted = [name.strip().lower().replace("_", "-") for name in names]
    if unknown := [name for name in wanted if name not in known]:
        refuse(f"--scenario: none is named `{name}`; {suggest(name, list(known))}" for name in unknown)
    return [one for one in SCENARIOS if one.name in wanted or not wanted]


def _entrants(project: "Project", models: list[str], written_prices: list[str]) -> list["Candidate"]:
    from monitor.authoring.evaluation import Candidate
    from monitor.config.references import resolve_settings
    from monitor.config.settings import Price

    try:
        own = resolve_settings(project.settings, project.root, "model", "browser", needs_model=True).model
    except SecretUnavailable as error:
        refuse([str(error)])
    names = list(dict.fromkeys(name.strip() for name in models)) or ([own.name] if own.on else [])
    if "" in names:
        refuse(["--model: the name is empty; give one that the model's server knows"])
    if names and not own.on:
        refuse(["--model: no model is set up; set OPENAI_API_KEY or `model.base_url`, and leave `model.enabled` on"])
    prices = {own.name: own.price}  # the setting is the price of that one model
    for written in written_prices:
        if not (found := _PRICE.fullmatch(written)) or found[1].strip() not in names:
            refuse([f"--price {written}: name one of the models and its two prices, as in NAME=0.40/1.60"])
        prices[found[1].strip()] = Price(input=float(found[2]), output=float(found[3]))
    return [Candidate(), *(Candidate(name, prices.get(name)) for name in names)]


def _require_writable(out: Path) -> None:
    """Before any token is spent."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        refuse([f"--out: cannot write {out} ({error.strerror}); choose another file"])
    if out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK):
        refuse([f"--out: cannot write {out}; choose another file"])


def _run_all(
    project: "Project", entrants: list["Candidate"], scenarios: list["EvalScenario"], *, keep: bool
) -> list["PilotResults"]:
    from monitor.authoring.evaluation import EvalSuite
    from monitor.runner.job import NotRecorded
    from monitor.runner.pool import Pool
    from monitor.web.demo_site import DemoSite

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # unwind, so that the worker is ended
    folder = Path(tempfile.mkdtemp(prefix="synthmon-eval-"))
    try:
        with DemoSite() as site, closing(Pool(1)) as pool:
            course = EvalSuite(project, site, pool, folder)
            chosen = [(entrant, list(filter(entrant.can_run, scenarios))) for entrant in entrants]
            return [_run(course, entrant, its_own) for entrant, its_own in chosen if its_own]
    except NotRecorded as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(exit_code([Verdict.INCONCLUSIVE])) from None
    finally:
        if keep:
            typer.echo(f"The evidence is in {folder}", err=True)
        else:
            shutil.rmtree(folder, ignore_errors=True)


def _run(course: "EvalSuite", entrant: "Candidate", scenarios: list["EvalScenario"]) -> "PilotResults":
    from monitor.authoring.evaluation import Grade, PilotResults, marked, totals_of

    typer.secho(printable(entrant.model or _BUILT_IN), bold=True, err=True)
    runs = []
    for scenario in scenarios:
        runs.append(run := marked(scenario, course.run(entrant, scenario)))
        why = "" if run.mark == Grade.RIGHT else f": {printable(run.description)}"
        typer.echo(f"  {scenario.name:<16} {scenario.truth:<11} {run.mark.replace('_', ' ')}{why}", err=True)
    return PilotResults(model=entrant.model, totals=totals_of(runs), runs=runs)


def _print_totals(pilots: list["PilotResults"]) -> None:
    from monitor.authoring.evaluation import Grade

    rows = []
    for pilot in pilots:
        totals = pilot.totals
        right, *others = (totals.marks[mark] for mark in Grade)
        cost = "no price" if totals.cost_usd is None else f"${totals.cost_usd:.4f}"
        counts = [f"{number:,}" for number in (*others, totals.turns, totals.tokens)]
        time = seconds(totals.duration_ms / 1000)
        rows.append([pilot.model or _BUILT_IN, f"{totals.score:.2f}", f"{right}/{totals.runs}", *counts, cost, time])
    marks = ["RIGHT", "FALSE PASSES", "FALSE ALARMS", "MODEL FAILURES", "UNDECIDED"]
    typer.echo()
    print_table(["PILOT", "SCORE", *marks, "TURNS", "TOKENS", "COST", "TIME"], rows)


def _gate(pilots: list["PilotResults"], min_score: float | None) -> int:
    from monitor.authoring.evaluation import gate

    verdicts = []
    for pilot in pilots:
        verdict, why = gate(pilot.totals, min_score)
        verdicts.append(verdict)
        if why:
            outcome = "fails" if verdict == Verdict.UNHEALTHY else "could not be judged"
            typer.echo(printable(f"{pilot.model or _BUILT_IN} {outcome}: {why}."), err=True)
    return exit_code(verdicts)
