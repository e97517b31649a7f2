"""What `plan`, `generate` and `passkey` share."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from monitor.authoring.plan import Unusable
from monitor.cli.common import refuse
from monitor.domain.verdict import exit_code

if TYPE_CHECKING:
    from monitor.authoring.services import AuthoringServices
    from monitor.config.project import Project


@contextmanager
def open_services(project: "Project", when_halted: str) -> Iterator[Callable[[str], "AuthoringServices"]]:
    """Gives each profile's services, turns what stops the work into an exit code, and ends with the model's bill."""
    from monitor.authoring.services import AuthoringServices, Halted
    from monitor.cli.progress import StepPrinter
    from monitor.domain.result import ModelUsage
    from monitor.runner.pool import Pool
    from monitor.store.errors import STORAGE_ERRORS

    unwind_on_sigterm()
    usage: list[ModelUsage] = []
    with closing(Pool(1)) as pool, closing(StepPrinter()) as printer:
        try:
            yield cache(lambda profile: AuthoringServices(project, profile, pool, printer, usage))
        except Unusable as error:
            refuse([str(error)])
        except Halted as halted:
            say(f"Stopped. {halted} {when_halted}", err=True)
            raise typer.Exit(exit_code([halted.finding.cause.verdict])) from None
        except STORAGE_ERRORS as error:
            refuse([f"cannot write: {error}"])
        finally:
            if calls := sum(one.calls for one in usage):
                tokens = sum(one.input_tokens + one.output_tokens for one in usage)
                say(f"The model was asked {calls} {'time' if calls == 1 else 'times'}, for {tokens:,} tokens.")


def unwind_on_sigterm() -> None:
    """So that the worker and its browser are ended."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))


def in_project(path: Path, project: "Project") -> Path:
    """A file to read, from the project's folder or else from this one."""
    return project.root / path if (project.root / path).exists() else path


def say(text: str, *, err: bool = False) -> None:
    """Words from a page must not be able to drive the terminal."""
    typer.echo("".join(one for one in text if one == "\n" or one.isprintable()), err=err)
