"""`synthmon worker`."""

import logging
import os
import resource
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse

if TYPE_CHECKING:
    from monitor.config.settings import Settings

log = logging.getLogger(__name__)

_MEMORY = Path("/dev/shm")
_ROOM_FOR_A_BROWSER = 100_000_000  # bytes


def command(
    location: Annotated[str, typer.Option(metavar="NAME", help="As flows name it under `locations`.")],
    check: Annotated[bool, typer.Option("--check", help="Only try the settings and the server, and exit.")] = False,
    project: ProjectOption = None,
) -> None:
    """Take a location's attempts from Temporal, and make them in this machine's browser.

    It reads `temporal`, `workers` and `browser` from synthmon.yaml, and needs no flows, profiles or site secrets.
    Exits 2 if its settings are refused, and 1 if the server refuses it.
    """
    from monitor.daemon.process import stop_on_signal

    stop = stop_on_signal()
    os.umask(0o077)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would put the sites' secrets on the disk
    name, settings = _name(location), _settings(project_root(project))

    import asyncio

    from monitor.domain.logs import configure_logging
    from monitor.runner.leftovers import Scratch, sweep
    from monitor.runner.pool import Pool
    from monitor.runner.remote.worker import LocationWorker, WorkerFailed, try_server

    configure_logging()
    try:
        if check:
            asyncio.run(try_server(settings.temporal))
            typer.echo(f"Temporal answers at {settings.temporal.address}, and ran a standalone activity.")
            return
        _keep_files_in_memory(settings.workers)
        sweep()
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


def _name(location: str) -> str:
    from monitor.config.locations import worker_location

    try:
        return worker_location(location)
    except ValueError as error:
        refuse([f"--location: {error}"])


def _settings(root: Path) -> "Settings":
    from monitor.config.errors import ConfigError, SecretUnavailable
    from monitor.config.project import load_settings_alone
    from monitor.config.references import resolve_settings, resolve_temporal

    try:
        settings, _ = load_settings_alone(root)
        return resolve_settings(settings, root, "browser").model_copy(
            update={"temporal": resolve_temporal(settings, root)}
        )
    except ConfigError as error:
        refuse(error.problems)
    except SecretUnavailable as error:
        refuse([str(error)])


def _keep_files_in_memory(browsers: int) -> None:
    """A browser's own files and downloads can hold what a signed-in page showed."""
    wanted = _ROOM_FOR_A_BROWSER * browsers
    if os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free >= wanted:
        os.environ["TMPDIR"] = tempfile.tempdir = str(_MEMORY)
    else:
        where = tempfile.gettempdir()
        log.warning(
            "%s has less than %d MB free, so the browsers' temporary files go in %s", _MEMORY, wanted // 10**6, where
        )
