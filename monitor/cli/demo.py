"""The commands that run checks on the bundled site, where each must come to a known verdict: `demo` and `eval`."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from monitor.alerts.channels.base import Target, only_target
from monitor.alerts.notice import Notice
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.authoring import evaluation
from monitor.authoring.evaluation import Candidate, EvalScenario, EvalSuite, Grade, PilotResults
from monitor.cli.common import ProjectOption, open_project, print_table, printable, refuse, unwind_on_sigterm
from monitor.cli.progress import StepPrinter
from monitor.cli.services import serve_until_stopped
from monitor.config.live_project import LiveProject
from monitor.config.project import Project, load_project
from monitor.config.references import resolve_settings
from monitor.config.settings import Price
from monitor.domain.options import suggest
from monitor.domain.result import Result
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Verdict, exit_code
from monitor.runner.job import NotRecorded
from monitor.runner.pool import Pool
from monitor.runner.runner import Runner
from monitor.store.evidence import REPORT
from monitor.store.home import Home
from monitor.web.demo_site import DemoSite

FLOW_PATH = "flows/chat.yaml"
FLOW = """\
profile: lumen
steps:
  - login
  - chat
"""
_SETTINGS = """\
retries: 0
workers: 1
model: {enabled: false}
"""


def write_project(root: Path, site: DemoSite) -> Project:
    # The password is in a file, since a variable could be overridden by the real environment.
    profile = f"url: {site.url}\nusername: {site.username}\npassword: ${{file:password.txt}}\n"
    files = {"synthmon.yaml": _SETTINGS, "profiles/lumen.yaml": profile, "password.txt": site.password, FLOW_PATH: FLOW}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    # Never $SYNTHMON_HOME: a real watcher may be draining the outbox there.
    return load_project(root).model_copy(update={"home": root / ".synthmon"})


@dataclass(frozen=True)
class Scene:
    title: str
    state: str  # of the demo site
    verdict: Verdict
    cause: Cause | None = None
    replayed: bool = False  # with no other pilot
    healed: bool = False

    def mismatch_in(self, result: Result) -> str | None:
        if (result.verdict, result.cause) != (self.verdict, self.cause):
            wanted, seen = self.cause or self.verdict, result.cause or result.verdict
            return f"should end as {wanted}, but ended as {seen}: {result.health_description}"
        if self.replayed and any(step.pilot != "replay" for step in result.steps):
            return "should be a replay, but needed another pilot"
        return None if result.healed == self.healed else f"should {'' if self.healed else 'not '}have healed"


SCENES = (
    Scene("Learn: on a site it has never seen, sign in, ask a sum, check the answer", "normal", Verdict.HEALTHY),
    Scene("Replay: the same again, from the script it has just saved", "normal", Verdict.HEALTHY, replayed=True),
    Scene(
        "Heal: a redesign changes every id, class and button. Nobody is woken",
        "redesigned",
        Verdict.HEALTHY,
        healed=True,
    ),
    Scene(
        "Catch: the chat backend goes down, while every page still loads",
        "outage",
        Verdict.UNHEALTHY,
        Cause.SERVER_ERROR,
    ),
)


class NoticeCollector:
    """Serves as the demo's only destination, whatever topic or bucket the environment names."""

    key = name = "the demo"
    keeps_incidents = takes_acks = False

    def __init__(self) -> None:
        self._notices: list[Notice] = []

    def targets(self) -> Sequence[Target]:
        return only_target(self)

    def send(self, notice: Notice) -> None:
        self._notices.append(notice)

    def collect(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        return notices


def demo_command(
    serve: Annotated[
        bool, typer.Option("--serve", help="Afterwards, serve the dashboard of the demo's runs until you press Ctrl+C.")
    ] = False,
) -> None:
    """Watch a check learn, heal and catch an outage on a bundled site. You need no API key and no account."""
    printer, inbox, mismatches = StepPrinter(), NoticeCollector(), []
    reports: dict[str, str] = {}  # by the site's state
    with DemoSite() as site:
        project = write_project(Path(tempfile.mkdtemp(prefix="synthmon-demo-")), site)
        home, [check] = Home(project.home), project.checks()
        watcher = Watcher(home, ProjectFiles(project.root), inbox)
        typer.echo(f"A small chat product is running at {site.url}. This is the whole flow that watches it:")
        _quote(FLOW_PATH, FLOW)
        with Runner(project, on_step=printer, on_retry=printer.retry) as runner:
            for number, scene in enumerate(SCENES, start=1):
                typer.secho(f"\n{number}. {scene.title}", bold=True)
                site.set_state(scene.state)
                result = runner.run(check)
                printer.result(result, project.root)
                reports[scene.state] = (home.run_dir(result.run_id) / REPORT).as_uri()
                watcher.drain()
                for notice in inbox.collect():
                    typer.echo("\nThe watcher would mail this:")
                    _quote(f"Subject: {notice.subject}", notice.body)
                if mismatch := scene.mismatch_in(result):
                    mismatches.append(f"Scene {number} {mismatch}")

    typer.echo(f"\nScreenshots, traces, results and the learned script are in {home.path}")
    if mismatches:
        typer.echo("\n".join(["The demo did not go as it should.", *mismatches]), err=True)
        raise typer.Exit(1)
    typer.echo("To watch a site of your own: synthmon init https://your.site")
    sights = {"redesigned": "the old and the new controls of the heal", "outage": "what the browser saw in the outage"}
    for state, what in sights.items():
        typer.secho(f"\nSee {what}:", bold=True)
        typer.echo(f"  {reports[state]}")
    if serve:
        from monitor.web.server import Access, listen

        live = LiveProject(project.root, project.home)  # never $SYNTHMON_HOME
        serve_until_stopped(live, Access(), listen("127.0.0.1", 0, beyond_loopback=False))


def _quote(heading: str, text: str) -> None:
    typer.echo()
    for line in [typer.style(heading, bold=True), "", *text.splitlines()]:
        typer.echo(f"  {typer.style('│', dim=True)} {line}".rstrip())


_BUILT_IN = "built-in"
_PRICE = re.compile(r"(.+)=\s*\$?(\d*\.?\d+)\s*[/,]\s*\$?(\d*\.?\d+)\s*")


def eval_command(
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A model to score. Repeat the option to compare several. Default: the project's model."
        ),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(metavar="0..1", help="Exit 1 if a model scores less than this, or passes a broken site."),
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=IN/OUT", help="A model's price, in dollars per million input and output tokens."),
    ] = None,
    scenario: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run only this scenario. Repeat the option for more. Default: all."),
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Run each scenario N times.")] = 1,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to write the results. Default: evals/TIME.json in the project."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results file instead of the table.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep each run's evidence, in a temporary folder.")] = False,
    project: ProjectOption = None,
) -> None:
    """Compare models with the built-in pilot, on bundled scenarios with known results.

    The score is the share of right verdicts, where each false pass cancels five of them. The site works in the
    scenarios chat, billing, plain-language and true-claim. It is redesigned in new-look and renamed-link. It is broken
    in chat-down, apology, locked-out, missing-link, false-claim and misleading-page.

    Exits 1 if a model fails --min-score. Exits 4 if runs without a verdict leave the outcome open.
    """
    loaded, started = open_project(project), datetime.now(UTC).replace(microsecond=0)
    scenarios, candidates = _scenarios(scenario or []), _candidates(loaded, model or [], price or [])
    if min_score is not None and not 0 <= min_score <= 1:
        refuse("--min-score: a score runs from 0 to 1; write 0.9 for 90%")
    if len(candidates) == 1 and (min_score is not None or all(chosen.needs_model for chosen in scenarios)):
        refuse("that needs a model, and none is set up; set OPENAI_API_KEY or `model.base_url`")
    out = (out or loaded.root / "evals" / f"{started:%Y%m%dT%H%M%SZ}.json").expanduser()
    _require_writable(out)

    prompts = evaluation.prompts_hash()
    pilots = _run_all(loaded, candidates, scenarios * repeat, keep=keep)
    hashes = {"prompts_sha256": prompts, "scenarios_sha256": evaluation.scenarios_hash(scenarios)}
    results = evaluation.Results(format=1, started_at=started, synthmon=version("synthmon"), pilots=pilots, **hashes)
    if as_json:
        typer.echo(results.model_dump_json())
    else:
        _print_totals(pilots)
    try:
        out.write_text(results.model_dump_json(indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        refuse(f"--out: cannot write {out} ({error.strerror}); choose another file")
    typer.echo(f"\nPrompts {prompts[:12]}. The results are in {out}", err=as_json)
    raise typer.Exit(_gate([pilot for pilot in pilots if pilot.model] or pilots, min_score))


def _scenarios(names: list[str]) -> list[EvalScenario]:
    known = {scenario.name: scenario for scenario in evaluation.SCENARIOS}
    wanted = [name.strip().lower().replace("_", "-") for name in names]
    if unknown := [name for name in wanted if name not in known]:
        refuse(f"--scenario: none is named `{name}`; {suggest(name, list(known))}" for name in unknown)
    return [scenario for scenario in evaluation.SCENARIOS if scenario.name in wanted or not wanted]


def _candidates(project: Project, models: list[str], written_prices: list[str]) -> list[Candidate]:
    own = resolve_settings(project.settings, project.root, "model", "browser", needs_model=True).model
    names = list(dict.fromkeys(name.strip() for name in models)) or ([own.name] if own.on else [])
    if "" in names:
        refuse("--model: the name is empty; give one that the model's server knows")
    if names and not own.on:
        refuse("--model: no model is set up; set OPENAI_API_KEY or `model.base_url`, and leave `model.enabled` on")
    prices = {own.name: own.price}  # the setting is the price of that one model
    for written in written_prices:
        if not (found := _PRICE.fullmatch(written)) or found[1].strip() not in names:
            refuse(f"--price {written}: name one of the models and its two prices, as in NAME=0.40/1.60")
        prices[found[1].strip()] = Price(input=float(found[2]), output=float(found[3]))
    return [Candidate(), *(Candidate(name, prices.get(name)) for name in names)]


def _require_writable(out: Path) -> None:
    """Refuses a path that cannot be written, before any token is spent."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        refuse(f"--out: cannot write {out} ({error.strerror}); choose another file")
    if out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK):
        refuse(f"--out: cannot write {out}; choose another file")


def _run_all(
    project: Project, candidates: list[Candidate], scenarios: list[EvalScenario], *, keep: bool
) -> list[PilotResults]:
    unwind_on_sigterm()
    folder = Path(tempfile.mkdtemp(prefix="synthmon-eval-"))
    try:
        with DemoSite() as site, closing(Pool(1)) as pool:
            suite = EvalSuite(project, site, pool, folder)
            chosen = [(candidate, list(filter(candidate.can_run, scenarios))) for candidate in candidates]
            return [_run(suite, candidate, its_own) for candidate, its_own in chosen if its_own]
    except NotRecorded as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(exit_code([Verdict.INCONCLUSIVE])) from None
    finally:
        if keep:
            typer.echo(f"The evidence is in {folder}", err=True)
        else:
            shutil.rmtree(folder, ignore_errors=True)


def _run(suite: EvalSuite, candidate: Candidate, scenarios: list[EvalScenario]) -> PilotResults:
    typer.secho(printable(candidate.model or _BUILT_IN), bold=True, err=True)
    runs = []
    for scenario in scenarios:
        runs.append(run := evaluation.graded(scenario, suite.run(candidate, scenario)))
        why = "" if run.mark == Grade.RIGHT else f": {printable(run.description)}"
        typer.echo(f"  {scenario.name:<16} {scenario.truth:<11} {run.mark.replace('_', ' ')}{why}", err=True)
    return PilotResults(model=candidate.model, totals=evaluation.totals_of(runs), runs=runs)


def _print_totals(pilots: list[PilotResults]) -> None:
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


def _gate(pilots: list[PilotResults], min_score: float | None) -> int:
    verdicts = []
    for pilot in pilots:
        verdict, why = evaluation.gate(pilot.totals, min_score)
        verdicts.append(verdict)
        if why:
            outcome = "fails" if verdict == Verdict.UNHEALTHY else "could not be judged"
            typer.echo(printable(f"{pilot.model or _BUILT_IN} {outcome}: {why}."), err=True)
    return exit_code(verdicts)
