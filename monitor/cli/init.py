"""`synthmon init` starts a project."""

import re
import shlex
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse
from monitor.config.starter import write_starter
from monitor.domain.values import check_site_url


def init_command(
    url: Annotated[str, typer.Argument(metavar="URL", help="The site, such as https://chat.example.com.")],
    project: ProjectOption = None,
) -> None:
    """Write a profile, a flow, settings, .env.example and schemas for editors. No file is overwritten."""
    root = project_root(project)
    try:
        starter = write_starter(root, check_site_url(_with_scheme(url)))
    except ValueError as error:
        refuse(f"URL: {error}")
    except OSError as error:
        refuse(f"cannot write {error.filename} ({error.strerror}); choose another folder with --project")
    for file, outcome in starter.files.items():
        typer.echo(f"{outcome:<8}{file}")
    where = f" --project {shlex.quote(str(project))}" if project else ""
    env_file = project / ".env" if project else ".env"
    typer.echo(f"\nNext, set {' and '.join(starter.variables)} in {env_file} (see .env.example), then:")
    typer.echo(f"  synthmon validate{where}\n  synthmon run {starter.flow}{where}")


def _with_scheme(url: str) -> str:
    """A bare host gets the scheme that a browser would try."""
    if not re.fullmatch(r"[\w.-]+(:\d+)?(/.*)?", url):
        return url
    return f"http://{url}" if re.match(r"(localhost|127\.0\.0\.1)([:/]|$)", url) else f"https://{url}"
