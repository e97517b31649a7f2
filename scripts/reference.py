"""Writes docs/commands.md from the commands' own help."""

from pathlib import Path

from typer.testing import CliRunner

from monitor.cli.app import COMMANDS, app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
_INTRODUCTION = """\
<!-- Written by `make reference`. Edit the help in monitor/cli/ instead. -->

# Commands

Every command works on the project in the current folder, or the one given by `--project DIR` before or after its name.
A mistake in the command or in the project's files exits with 2. `synthmon --version` prints the version.

| Command | Does |
| --- | --- |"""


def help_of(name: str) -> str:
    # The runner fixes the width, so the page does not depend on the terminal.
    shown = CliRunner().invoke(app, [name, "--help"], prog_name="synthmon", catch_exceptions=False)
    return shown.stdout.rstrip()


def reference() -> str:
    rows = [f"| [`{name}`](#{name}) | {listed.summary} |" for name, listed in COMMANDS.items()]
    sections = [f"\n## {name}\n\n```text\n{help_of(name)}\n```" for name in COMMANDS]
    return "\n".join([_INTRODUCTION, *rows, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
