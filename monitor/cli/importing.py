"""The `import` command."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from monitor.authoring import importing
from monitor.authoring.importing.form import Draft, Unreadable
from monitor.authoring.importing.writer import LEFT_OUT, Writer, Written, in_words, one_line
from monitor.cli.common import ProjectOption, project_root, refuse, unwind_on_sigterm
from monitor.config.errors import ConfigError, Problem
from monitor.domain.placeholders import inert
from monitor.domain.text import listed, plural
from monitor.domain.values import typed_site_url

_FILE = "A Chrome Recorder file (.json), a Playwright test (.ts, .js, .py) or a Gatus configuration (.yaml)."
_LEARN = "Run each flow once on the site, and replace its selectors with the controls' names."
_URL = "The site, for a Playwright test whose addresses are only paths. Default: ${BASE_URL}."


def import_command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=_FILE)],
    learn: Annotated[bool, typer.Option("--learn", help=_LEARN)] = False,
    url: Annotated[str | None, typer.Option(metavar="ADDRESS", help=_URL)] = None,
    project: ProjectOption = None,
) -> None:
    """Write flows and profiles from other tools' checks. No file is overwritten, and no code is run."""
    root, written = project_root(project), list[tuple[Draft, Written]]()
    drafts = _read(files, url)
    try:
        root.mkdir(parents=True, exist_ok=True)
        for file, its_drafts in drafts.items():
            writer = Writer(root, file)
            for draft in its_drafts:
                written.append((draft, done := writer.write(draft, partial(_learn, root) if learn else None)))
                _tell(file, draft, done)
    except BrokenPipeError:  # as under `| head`
        raise
    except OSError as error:
        refuse(f"cannot write {error.filename} ({error.strerror}); choose another folder with --project")
    _sum_up(written, f" --project {shlex.quote(str(project))}" if project else "")


def _read(files: list[Path], url: str | None) -> dict[Path, list[Draft]]:
    """Reads every file before anything is written."""
    try:
        site = url and inert(typed_site_url(url))
    except ValueError as error:
        refuse(f"--url: {error}")
    drafts, problems = {}, []
    for file in files:
        try:
            drafts[file] = importing.read(file, site)
        except Unreadable as error:
            problems.append(Problem(str(error), one_line(str(file)), error.line))
    if problems:
        refuse(problems)
    return drafts


def _learn(root: Path, draft: Draft, profile: str) -> None:
    from monitor.api import StepFailed  # a browser's libraries are slow to load
    from monitor.authoring.importing import learning

    if not learning.uses_controls(draft):
        return
    if not draft.is_whole:
        typer.echo("Not replayed, since a step after a missing one could do harm. Its selectors stay.")
        return
    unwind_on_sigterm()
    try:
        renamed = learning.learn(draft, profile, root)
        typer.echo(f"Replayed, and named the controls of {renamed} {plural('step', renamed)}.")
    except (StepFailed, ConfigError) as error:
        typer.echo(f"The replay failed, so the selectors stay. {one_line(str(error))}")


def _tell(file: Path, draft: Draft, written: Written) -> None:
    for number, (outcome, what) in enumerate(written.files, start=1):
        is_disabled = written.is_new and number == len(written.files) and not draft.is_whole
        typer.echo(f"{outcome:<8}{what}{' (disabled)' * is_disabled}{'' if written.is_new else ' (imported before)'}")
    for remark in draft.remarks if written.is_new else ():
        kind = LEFT_OUT.lower() if remark.disables else "note"
        typer.echo(f"  {one_line(str(file))}:{remark.line}: {kind}: {in_words(remark)}")


def _sum_up(written: list[tuple[Draft, Written]], where: str) -> None:
    new = [(draft, done) for draft, done in written if done.is_new]
    whole = [(draft, done) for draft, done in new if draft.is_whole]
    if not new:
        typer.echo("\nNothing was written. Remove a flow to import it again.")
        return
    counts = f"\nImported {len(new)} {plural('flow', len(new))}"
    typer.echo(f"{counts}: {len(whole)} whole, {len(new) - len(whole)} disabled." if whole != new else f"{counts}.")
    if to_set := sorted({name for _, done in new for name in done.to_set}):
        typer.echo(f"Set {listed(to_set)} in .env.")
    if whole:
        typer.echo(f"Try it with: synthmon run {shlex.quote(whole[0][1].name)}{where}")
    if any("schedule" not in draft.keys for draft, _ in whole):
        typer.echo("A flow runs only by hand until you add a line such as `schedule: every 5m`.")
