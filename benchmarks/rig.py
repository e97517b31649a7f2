"""A throwaway project with synthmon's processes around it. Nothing here reaches past loopback."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from monitor.store.home import Home
from tests.support.bench import LOOPBACK_ONLY

_NOT_INHERITED = ("AWS_", "SNS_", "S3_", "OPENAI_", "SYNTHMON_", "LANGSMITH_", "LANGCHAIN_")


class Rig:
    def __init__(self, folder: Path) -> None:
        self.root, self.temp = folder / "project", folder / "t"
        self.temp.mkdir()
        self.home = Home(self.root / ".synthmon")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.environment |= {"TMPDIR": str(self.temp), "SE_OFFLINE": "true", "AWS_EC2_METADATA_DISABLED": "true"}
        self.started: list[psutil.Popen] = []
        self.write("synthmon.yaml", retries=0, browser={"args": LOOPBACK_ONLY})
        self.home.create()

    def write(self, name: str, /, **keys: object) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items()))
        draft.replace(path)

    def start(self, *arguments: str, source: Path | None = None) -> psutil.Popen:
        """`source` is a folder that holds another version of the package."""
        environment = self.environment | ({"PYTHONPATH": str(source)} if source else {})
        command = [sys.executable, "-m", "monitor", "--project", str(self.root), *arguments]
        with self.log(arguments[0]).open("a") as log:
            self.started.append(
                psutil.Popen(command, env=environment, cwd=source, stdout=log, stderr=subprocess.STDOUT)
            )
        return self.started[-1]

    def log(self, command: str) -> Path:
        return self.root / f"{command}.log"


@contextmanager
def rigged() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="rig-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        rig = Rig(Path(folder))
        try:
            yield rig
        except BaseException:
            for log in rig.root.glob("*.log"):
                print(f"The end of {log.name}:", *log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
            raise
        finally:
            for process in rig.started:
                if process.poll() is None:
                    stop(process)


def stop(process: psutil.Popen) -> int:
    process.terminate()
    return int(process.wait(60))


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition: Callable[[], object], what: str, limit: float = 600) -> None:
    deadline = time.monotonic() + limit
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.2)
