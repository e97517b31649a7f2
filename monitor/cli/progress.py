"""Shows a run on a terminal as it happens."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.status import Status
from rich.text import Text

from monitor.domain.result import Result, StepResult
from monitor.domain.text import seconds
from monitor.domain.verdict import Verdict

if TYPE_CHECKING:
    from monitor.config.project import Check

_STYLES = {
    Verdict.HEALTHY: ("✓", "green"),
    Verdict.DEGRADED: ("~", "yellow"),
    Verdict.UNHEALTHY: ("✗", "red"),
    Verdict.BLOCKED: ("!", "magenta"),
    Verdict.INCONCLUSIVE: ("?", "yellow"),
    Verdict.SKIPPED: ("-", "dim"),
}


class StepPrinter:
    """Prints steps and results. Everything goes through `Text`, so that a page's words are never read as markup."""

    def __init__(self, *, stderr: bool = False, name_checks: bool = False) -> None:
        self._console = Console(stderr=stderr, highlight=False, soft_wrap=True)
        self._name_checks = name_checks
        self._running: dict[str, str] = {}
        self._spinner = Status("", console=self._console)
        self._lock = threading.Lock()

    def __call__(self, check: "Check", name: str, step: StepResult | None) -> None:
        label = f"{check.name}: {name}" if self._name_checks else name
        with self._lock:
            if step:
                self._running.pop(check.name, None)
                self._console.print(_step_line(label, step))
            else:
                self._running[check.name] = label
            self._spin()

    def retry(self, check: "Check", number: int, location: str) -> None:
        label = f"retry {number}, from {location}" if check.flow.locations else f"retry {number}"
        label = f"{check.name}: {label}" if self._name_checks else label
        with self._lock:
            self._console.print(Text.assemble(("  ↻ ", "yellow"), label))

    def result(self, result: Result, root: Path) -> None:
        verdict = result.verdict.upper() + (f" ({result.cause})" if result.cause else "")
        heading = Text.assemble((verdict, f"bold {_STYLES[result.verdict][1]}"), f" {result.check}")
        with self._lock:
            self._running.pop(result.check, None)
            self._spin()
            self._console.print(heading, Text(f"in {seconds(result.duration_ms / 1000)}", "dim"))
            self._console.print(Text(f"  {result.health_description}"))
            for location in result.locations:
                mark, colour = _STYLES[location.verdict]
                is_explained = location.verdict.ok or location.description in result.health_description
                facts = location.in_words() + ("" if is_explained else f". {location.description}")
                self._console.print(Text.assemble((f"  {mark} ", colour), location.name, (f"  {facts}", "dim")))
            for step in result.steps if result.verdict.ok else ():
                if step.to_prove:
                    self._console.print(Text(f"  `{step.name}` is assumed, not proved. {step.to_prove}", "dim"))
            if not result.verdict.ok and result.evidence_dir:
                self._console.print(Text(f"  Evidence: {_from_here(root / result.evidence_dir)}", "dim"))

    def close(self) -> None:
        self._spinner.stop()

    def _spin(self) -> None:
        if self._running and self._console.is_terminal:
            self._spinner.update(Text(", ".join(self._running.values())))
            self._spinner.start()
        else:
            self._spinner.stop()


def _from_here(path: Path) -> Path:
    """Gives a path from the reader's folder, which need not be the project's."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _step_line(label: str, step: StepResult) -> Text:
    mark, colour = _STYLES[step.verdict]
    took = "skipped" if step.verdict == Verdict.SKIPPED else seconds(step.duration_ms / 1000)
    line = Text.assemble((f"  {mark} ", colour), label, (f"  {', '.join(filter(None, [took, step.pilot]))}", "dim"))
    for rounds, note in ((step.rounds, ""), (step.cross_checks, " (cross-check)")):
        for sent in rounds:
            line.append(f"\n      > {sent.message[:100]}{note}\n      < {sent.reply[:100] or '(nothing)'}", "dim")
    if step.was_absent:  # a misspelt name would be skipped for ever
        line.append(f"\n      {step.description}", "dim")
    for change in step.heals:
        line.append(f"\n      healed: {change}", "cyan")
    return line
