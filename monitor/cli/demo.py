"""`synthmon demo` watches the demo site through a few scenes, each of which must come to a known verdict."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from monitor.alerts.channels.base import Target, only_target
from monitor.alerts.notice import Notice
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.cli.progress import StepPrinter
from monitor.config.project import Project, load_project
from monitor.domain.result import Result
from monitor.domain.verdict import Cause, Verdict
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

    def surprise_in(self, result: Result) -> str | None:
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
    """The demo's only destination, whatever topic or bucket the environment names."""

    key = name = "the demo"
    keeps_incidents = takes_acks = False

    def __init__(self) -> None:
        self._notices: list[Notice] = []

    def targets(self) -> Sequence[Target]:
        return only_target(self)

    def send(self, notice: Notice) -> None:
        self._notices.append(notice)

    def collect(self) -> list[Notice]:
        notices = self._notices.copy()
        self._notices.clear()
        return notices


def demo_command(
    serve: Annotated[bool, typer.Option("--serve", help="Then serve their dashboard, until Ctrl+C.")] = False,
) -> None:
    """See a check learn, replay, heal and catch an outage on a bundled site. Needs no key and no account."""
    printer, inbox, surprises = StepPrinter(), NoticeCollector(), []
    reports: dict[str, str] = {}  # by the site's state
    with DemoSite() as site:
        project = write_project(Path(tempfile.mkdtemp(prefix="synthmon-demo-")), site)
        home, [check] = Home(project.home), project.checks()
        watcher = Watcher(home, ProjectFiles(project.root), inbox)
        typer.echo(f"A small chat product is running at {site.url}. This is the whole flow that watches it:")
        _quote(FLOW_PATH, FLOW)
        with Runner(project, on_step=printer) as runner:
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
                if surprise := scene.surprise_in(result):
                    surprises.append(f"Scene {number} {surprise}")

    typer.echo(f"\nScreenshots, traces, results and the learned script are in {home.path}")
    if surprises:
        typer.echo("\n".join(["The demo did not go as it should.", *surprises]), err=True)
        raise typer.Exit(1)
    typer.echo("To watch a site of your own: synthmon init https://your.site")
    for state, what in (
        ("redesigned", "the old and the new controls of the heal"),
        ("outage", "what the browser saw in the outage"),
    ):
        typer.secho(f"\nSee {what}:", bold=True)
        typer.echo(f"  {reports[state]}")
    if serve:
        _serve(project.root, project.home)


def _serve(root: Path, home: Path) -> None:
    from monitor.cli.services import serve_until_stopped
    from monitor.config.live_project import LiveProject
    from monitor.web.server import Access, listen

    live = LiveProject(root, home)  # never $SYNTHMON_HOME
    serve_until_stopped(live, Access(), listen("127.0.0.1", 0, beyond_loopback=False))


def _quote(heading: str, text: str) -> None:
    typer.echo()
    for line in [typer.style(heading, bold=True), "", *text.splitlines()]:
        typer.echo(f"  {typer.style('│', dim=True)} {line}".rstrip())
