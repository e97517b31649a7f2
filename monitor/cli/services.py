"""The commands that keep running: `daemon`, `watch`, `serve` and `worker`.

Each imports what it needs as it starts, so that none holds another's libraries in memory for months.
"""

import logging
import os
import resource
import shutil
import signal
import socket
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import (
    AllowHostOption,
    ControlsOption,
    NoPasswordOption,
    ProjectOption,
    project_root,
    refuse,
    require_temporal,
    stop_on_signal,
)
from monitor.config.envfile import DASHBOARD_PASSWORD, environment
from monitor.domain.logs import configure_logging
from monitor.domain.site import MAX_PORT

if TYPE_CHECKING:
    from monitor.config.live_project import LiveProject
    from monitor.web.server import Access

log = logging.getLogger(__name__)


def daemon_command(
    project: ProjectOption = None,
    wait_for_files: Annotated[bool, typer.Option("--wait-for-files", hidden=True)] = False,  # from `up`
) -> None:
    """Run flows on their schedules, and pick up edited files. To get alerts, run `synthmon watch` as well."""
    stop = stop_on_signal()
    os.umask(0o077)

    from monitor.config.live_project import LiveProject
    from monitor.runner.daemon import serve, wait_for_checks
    from monitor.store.files import locked_if_free
    from monitor.store.history import History
    from monitor.store.home import STORAGE_ERRORS, Home, explain

    live = LiveProject(project_root(project))
    if not live.checks and not (wait_for_files and live.has_run):
        if live.problems:
            refuse(live.problems)
        live.project.checks()  # says how to start a project
    if not live.has_run:  # afterwards only the checks with other locations fail, and they are alerted on
        require_temporal(live.project, (check for check in live.checks if check.flow.enabled))
    home = Home(live.project.home)
    configure_logging()
    with ExitStack() as held:
        try:
            home.create()
            if not held.enter_context(locked_if_free(home.path / "daemon.lock")):
                refuse(f"another daemon is already running for {home.path}; stop it first")
            History(home.database).close()
        except (NotADirectoryError, FileExistsError) as error:  # mistakes in setting it up
            refuse(explain(home, error))
        except STORAGE_ERRORS as error:
            log.error("%s. Checks will still run", explain(home, error))
        live.start_saving()
        if wait_for_checks(live, stop):
            serve(live, stop)


def watch_command(
    project: ProjectOption = None,
    once: Annotated[
        bool,
        typer.Option("--once", help="Handle the waiting results once, and exit. Exits 1 if anything is left to send."),
    ] = False,
) -> None:
    """Run the watcher, which turns results into incidents, sends alerts and uploads evidence."""
    stop = stop_on_signal()
    configure_logging()

    from monitor.alerts.project_files import ProjectFiles
    from monitor.alerts.watcher import Watcher
    from monitor.config.project import home_of
    from monitor.store.home import Home

    # Not `open_project`, which refuses a project that has a broken file.
    root = project_root(project)
    try:
        home = Home(home_of(root))
        if not (root.is_dir() and ((root / "flows").is_dir() or home.outbox.is_dir())):
            refuse(f"{root} is not a project: it has no flows folder; pass the project's folder to --project")
        files = ProjectFiles(root)
        files.last_good.start_saving()
        watcher = Watcher(home, files)
        if not once:
            watcher.run(stop)
        elif pending := watcher.drain(stop):
            typer.echo(f"Still pending: {pending}. The log above says why.", err=True)
            raise typer.Exit(1)
    except OSError as error:
        refuse(str(error))


def serve_command(
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help=(
                "The address to listen on. Any but a loopback address needs SYNTHMON_DASHBOARD_PASSWORD or "
                "--no-password."
            ),
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=MAX_PORT, help="The port to listen on. 0 takes any free port.")
    ] = 8080,
    no_password: NoPasswordOption = False,
    allow_host: AllowHostOption = None,
    controls: ControlsOption = False,
    project: ProjectOption = None,
) -> None:
    """Serve the dashboard, /metrics, /healthz and /api, and receive pings from jobs.

    The dashboard and the API are read-only unless you pass --controls.
    """
    from monitor.config.live_project import LiveProject
    from monitor.web.server import Access, CannotListen, listen

    live = LiveProject(root := project_root(project))
    access = Access(environment(root).get(DASHBOARD_PASSWORD), [host, *(allow_host or ())], controls)
    try:
        listener = listen(host, port, beyond_loopback=no_password or bool(access.password))
    except CannotListen as error:
        refuse(str(error))
    serve_until_stopped(live, access, listener)


def serve_until_stopped(live: "LiveProject", access: "Access", listener: socket.socket) -> None:
    from monitor.web.app import dashboard
    from monitor.web.pages import TEMPLATES
    from monitor.web.server import server_for, url_of

    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once it has shut down
        signal.signal(number, lambda *_: sys.exit(0))
    configure_logging()
    Thread(target=_keep_pulse, args=[live.project.home], daemon=True).start()
    app = dashboard(live, access)
    app.state.backfill.start()
    for name in TEMPLATES.list_templates(["html", "css"]):  # so that the first page is as quick as the rest
        TEMPLATES.get_template(name)
    typer.echo(f"The dashboard is at {url_of(listener)} (Ctrl+C stops it)")
    server_for(app).run([listener])


def _keep_pulse(home: Path) -> None:
    """Shows when the jobs' addresses were answered, so that a ping which was lost here is not blamed on its job."""
    from monitor.store.home import Home
    from monitor.store.pings import PULSE_SECONDS, note_serving

    note_serving(Home(home), has_just_started=True)
    while True:
        time.sleep(PULSE_SECONDS)
        note_serving(Home(home), has_just_started=False)


_MEMORY = Path("/dev/shm")
_ROOM_FOR_A_BROWSER = 100_000_000  # bytes


def worker_command(
    location: Annotated[
        str, typer.Option(metavar="NAME", help="This location's name, as flows list it under `locations`.")
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Test the settings and the connection to Temporal, and then exit.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Run one location's checks on this machine. They arrive through Temporal.

    The worker reads `temporal`, `workers` and `browser` from synthmon.yaml. It needs no flows, profiles or site
    secrets. It exits 2 if its settings have a mistake, and 1 if the Temporal server refuses it.
    """
    stop = stop_on_signal()
    os.umask(0o077)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would put the sites' secrets on the disk

    from monitor.config.project import load_settings_alone
    from monitor.config.references import resolve_settings, resolve_temporal
    from monitor.config.settings import worker_location

    try:
        name = worker_location(location)
    except ValueError as error:
        refuse(f"--location: {error}")
    root = project_root(project)
    written, _ = load_settings_alone(root)
    settings = resolve_settings(written, root, "browser")
    settings = settings.model_copy(update={"temporal": resolve_temporal(written, root)})

    import asyncio

    from monitor.runner.pool import Pool
    from monitor.runner.remote.worker import LocationWorker, WorkerFailed, try_server
    from monitor.runner.spawn import Scratch, remove_abandoned_workers

    configure_logging()
    try:
        if check:
            asyncio.run(try_server(settings.temporal))
            typer.echo(f"Temporal answers at {settings.temporal.address}, and ran a standalone activity.")
            return
        _keep_files_in_memory(settings.workers)
        remove_abandoned_workers()
        scratch = Scratch()
        try:
            # Not `asyncio.run`, which would wait at the end for a server that may be away.
            worker = LocationWorker(name, settings, Pool(settings.workers), scratch.path)
            asyncio.new_event_loop().run_until_complete(worker.serve(stop))
        finally:
            scratch.remove()
    except WorkerFailed as error:
        log.error("%s", error)
        raise typer.Exit(1) from None
    log.info("stopped")


def _keep_files_in_memory(browsers: int) -> None:
    """Keeps the browsers' files and downloads off the disk, since they can hold what a signed-in page showed."""
    wanted = _ROOM_FOR_A_BROWSER * browsers
    if os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free >= wanted:
        os.environ["TMPDIR"] = tempfile.tempdir = str(_MEMORY)
    else:
        where = tempfile.gettempdir()
        log.warning(
            "%s has less than %d MB free, so the browsers' temporary files go in %s", _MEMORY, wanted // 10**6, where
        )
