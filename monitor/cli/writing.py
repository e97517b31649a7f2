"""`try` and `mcp`, with which a person or a coding agent writes a flow one step at a time."""

import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from monitor.authoring.writing import report, syntax
from monitor.authoring.writing.draft import Draft, WouldRepeat
from monitor.authoring.writing.draft_file import FileTaken
from monitor.authoring.writing.flow_text import split
from monitor.authoring.writing.report import Line, Refusal
from monitor.cli import prompt
from monitor.cli.common import ProjectOption, printable, project_root, refuse, unwind_on_sigterm
from monitor.config.errors import ConfigError, SecretUnavailable
from monitor.config.project import require_folder
from monitor.config.step_parser import VERBS
from monitor.domain.options import closest
from monitor.domain.verdict import USAGE_ERROR, exit_code

Headed = Annotated[bool, typer.Option("--headed", help="Show the browser's window.")]
_COMMANDS = {
    "controls": ("[WORDS]", "List the page's controls, or those with these words."),
    "text": ("[WORDS]", "List the page's text."),
    "shot": ("", "Take a screenshot, with secrets masked."),
    "list": ("", "Show the flow so far."),
    "undo": ("", "Remove the last step. If that step only opened another page, the browser goes back."),
    "restart": ("[--force]", "Take the steps again in a new browser."),
    "continue": ("", "Take the remaining steps of the flow that you opened."),
    "drop": ("", "Remove the next remaining step of that flow."),
    "save": ("[NAME] [--force]", "Write flows/NAME.yaml."),
    "help": ("[VERB]", "Show this help, or a step's options."),
    "quit": ("", "Leave, as Ctrl+D does. Unsaved steps are kept in a copy."),
}
_ALSO_CALLED = {"exit": "quit", "screenshot": "shot", "steps": "list", "ls": "controls", "?": "help"}
_ONLY_LOOK = ("controls", "text", "shot", "list", "help", "quit")
_WAY_PAST: dict[type, str] = {
    FileTaken: " Choose another name, or add --force.",
    WouldRepeat: " `restart --force` does so.",
}
_COLOURS = {"passed": "green", "failed": "red"}


def try_command(
    profile: Annotated[str, typer.Argument(metavar="PROFILE", help="The profile that names the site and its account.")],
    flow: Annotated[
        str | None, typer.Argument(metavar="FLOW", help="A flow to start from. Its steps run first, until one fails.")
    ] = None,
    headed: Headed = False,
    project: ProjectOption = None,
) -> None:
    """Write a flow step by step, in one open browser.

    Type the steps, or pipe them in. With piped steps, it exits 0 if every step passed.
    """
    _prepare_process()
    draft = Draft(project_root(project), profile, flow, _show, headed=headed)
    console, is_typed = _Console(draft), sys.stdin.isatty()
    try:
        try:
            with console.interruptible():
                draft.open()
        except Refusal as refusal:
            refuse(str(refusal))
        if is_typed:
            _note("Type a step, such as `login` or `click: Billing`. Tab completes names, and `help` says more.")
        summaries = {name: summary for name, (_, summary) in _COMMANDS.items()}
        for text in prompt.typed(draft, summaries) if is_typed else prompt.piped(sys.stdin):
            if not console.carry_out(split(text)) or (console.was_interrupted and not is_typed):
                break
    finally:
        _leave(draft, project)
    raise typer.Exit(0 if is_typed else console.exit_code)


def mcp_command(headed: Headed = False, project: ProjectOption = None) -> None:
    """Let a coding agent write and run flows, over the Model Context Protocol on standard input and output."""
    if not find_spec("mcp"):
        refuse("the MCP SDK is not installed; install synthmon with its `mcp` extra, as in: pip install '.[mcp]'")
    require_folder(root := project_root(project))
    from monitor.authoring.writing.server import serve

    _prepare_process()
    if sys.stdin.isatty():
        typer.echo("Waiting for an MCP client. To type steps yourself, use `synthmon try`.", err=True)
    serve(root, headed=headed)


def _prepare_process() -> None:
    os.umask(0o077)
    unwind_on_sigterm()


class _Console:
    """Carries out what was typed or piped."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._code = draft, 0
        self.was_interrupted = False

    @property
    def exit_code(self) -> int:
        """A step of the given flow that failed no longer counts once it has been mended."""
        if self.was_interrupted:
            return 128 + signal.SIGINT
        return self._code or self._code_of_failure() * self._draft.is_stuck

    def carry_out(self, items: list[str]) -> bool:
        """After a failure, what came along with it is left out, unless it only looks. Returns False for `quit`."""
        has_failed = False
        for item in items:
            word, _, rest = item.partition(" ")
            word = word.lower().removesuffix(":")
            command = _ALSO_CALLED.get(word, word)
            if command == "quit":
                return False
            if has_failed and command not in _ONLY_LOOK:
                _note(f"Left out, after that failure: {command if command in (*VERBS, *_COMMANDS) else 'a step'}")
            elif command in _COMMANDS:
                has_failed |= not self._does(lambda: self._command(command, rest.strip()))  # noqa: B023
            else:
                has_failed |= not self._does(lambda: self._step(item, word))  # noqa: B023
        return True

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Makes Ctrl+C end the step in progress, and nothing else."""

        def interrupt(*_: object) -> None:
            self.was_interrupted = True
            self._draft.interrupt()

        before = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def _does(self, work: Callable[[], bool]) -> bool:
        try:
            with self.interruptible():
                has_passed = work()
        except (Refusal, ConfigError, SecretUnavailable) as error:
            for line in f"{error}{_WAY_PAST.get(type(error), '')}".splitlines():
                _show(Line("failed", line))
            self._code = self._code or USAGE_ERROR
            return False
        if not has_passed:
            self._code = self._code or self._code_of_failure()
        return has_passed

    def _code_of_failure(self) -> int:
        return exit_code([self._draft.failure] if self._draft.failure else [])

    def _step(self, text: str, word: str) -> bool:
        if ":" not in text and word not in VERBS and (meant := closest(word, _COMMANDS)):
            raise Refusal(f"That is neither a step nor a command; did you mean `{meant}`?")
        return self._draft.take(text)

    def _command(self, command: str, rest: str) -> bool:
        draft = self._draft
        words, is_forced = " ".join(word for word in rest.split() if word != "--force"), "--force" in rest.split()
        if rest and not _COMMANDS[command][0] or (words and command == "restart"):
            raise Refusal(f"Write only `{' '.join([command, _COMMANDS[command][0]]).strip()}`.")
        match command:
            case "controls" | "text":
                listing = report.of_controls if command == "controls" else report.of_texts
                for line in listing(draft.view(), words.strip("\"'")):
                    _show(line)
            case "shot":
                _note(str(draft.screenshot()))
            case "list":
                _print(draft.text)
            case "undo":
                draft.undo()
            case "restart":
                return draft.restart(may_repeat_changes=is_forced)
            case "continue":
                return draft.go_on()
            case "drop":
                draft.drop()
            case "save":
                draft.save(words.strip("\"'"), replace=is_forced)
            case "help":
                _print(syntax.details(words) if words and words not in _COMMANDS else _help())
        return True


def _help() -> str:
    commands = [f"  {f'{name} {takes}':<23}{summary}" for name, (takes, summary) in _COMMANDS.items()]
    return "\n".join(
        [
            syntax.examples(),
            f"All the verbs: {', '.join(VERBS)}.",
            "`expect` on its own takes the first suggestion. After `cleanup:`, steps go into the flow's cleanup.",
            "Alt+Enter starts another line, as for `timeout: 1m`. Ctrl+C interrupts a step.",
            "Commands:",
            *commands,
        ]
    )


def _leave(draft: Draft, project: Path | None) -> None:
    has_copy = draft.file.keep_copy(draft.text)
    with suppress(KeyboardInterrupt):
        draft.close()
    if has_copy:
        again = ["synthmon", "try", draft.profile, draft.file.copy.stem, *(["--project", str(project)] * bool(project))]
        _note(f"The steps are not saved as a flow, but are kept in {draft.file.copy}.")
        _note(f"To take them again and go on: {shlex.join(again)}")
    elif not draft.file.is_saved(draft.text):
        _note("The steps are not saved, and no copy could be written. Here they are:")
        _print(draft.text)


def _show(line: Line) -> None:
    indent = "  " if line.kind in _COLOURS else "    "
    typer.secho(indent + printable(line.text), fg=_COLOURS.get(line.kind), dim=line.kind == "note")


def _note(text: str) -> None:
    _show(Line("note", text))


def _print(text: str) -> None:
    for line in text.splitlines():
        typer.echo(f"  {printable(line)}")
