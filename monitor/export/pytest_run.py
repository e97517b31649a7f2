"""Running an exported file with pytest, in a folder and a process group of its own."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass

from monitor.config.settings import BrowserSettings
from monitor.domain.text import seconds
from monitor.runner.spawn import Scratch

FILE = "test_exported.py"
_PYTEST = [
    "-m",
    "pytest",
    "--exitfirst",
    "--quiet",
    "--tb=short",
    "-rN",
    "--color=no",
    "--noconftest",
    "-c",
    "pytest.ini",
]


@dataclass(frozen=True)
class PytestResult:
    passed: bool
    output: str


def browser_variables(browser: BrowserSettings) -> dict[str, str]:
    variables = {
        "CHROME_BINARY": browser.binary,
        "CHROMEDRIVER": browser.driver,
        "CHROME_ARGS": shlex.join(browser.args),
    }
    return {name: value for name, value in variables.items() if value} | {"HEADED": "" if browser.headless else "1"}


def run_pytest(source: str, variables: dict[str, str], limit: float) -> PytestResult:
    scratch = Scratch()
    folder, log = scratch.path, scratch.path / "output"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    own = {"TMPDIR": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUTF8": "1", "SE_AVOID_STATS": "true"}
    try:
        (folder / FILE).write_text(source, encoding="utf-8")
        (folder / "pytest.ini").touch()
        with log.open("wb") as output:  # a pipe would be held open by a browser that outlives pytest
            process = subprocess.Popen(
                [sys.executable, *_PYTEST, FILE],
                cwd=folder,
                env=inherited | variables | own,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            scratch.record_group(process.pid)
            passed, note = process.wait(limit) == 0, ""
        except subprocess.TimeoutExpired:
            passed, note = False, f"\npytest was stopped after {seconds(limit)}."
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return PytestResult(passed, (log.read_text(encoding="utf-8", errors="replace") + note).strip())
    finally:
        scratch.remove()
