"""`synthmon demo`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    serve: Annotated[bool, typer.Option("--serve", help="Then serve their dashboard, until Ctrl+C.")] = False,
) -> None:
    """See a check learn, replay, heal and catch an outage on a bundled site. Needs no key and no account."""
    import tempfile

    from monitor.alerts.project_files import ProjectFiles
    from monitor.alerts.watcher import Watcher
    from monitor.cli.progress import StepPrinter
    from monitor.demo.project import FLOW, FLOW_PATH, write_project
    from monitor.demo.scenes import SCENES, NoticeCollector
    from monitor.demo.site import DemoSite
    from monitor.runner.runner import Runner
    from monitor.store.home import Home
    from monitor.store.run_files import REPORT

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
    from monitor.cli.serve import serve_until_stopped
    from monitor.daemon.reload import LiveProject
    from monitor.web.access import Access
    from monitor.web.server import listen

    live = LiveProject(root, home)  # never $SYNTHMON_HOME
    serve_until_stopped(live, Access(), listen("127.0.0.1", 0, beyond_loopback=False))


def _quote(heading: str, text: str) -> None:
    typer.echo()
    for line in [typer.style(heading, bold=True), "", *text.splitlines()]:
        typer.echo(f"  {typer.style('│', dim=True)} {line}".rstrip())
