"""Kills and pauses processes of the rig, and restarts the daemon and the watcher as a supervisor would."""

import random
import threading
from contextlib import suppress

import psutil

from benchmarks.rig import Rig, alive

KILLS = {"watcher": 8, "daemon": 2, "daemon and workers": 1, "worker": 4, "browser": 5}
PAUSES = {"everything": 4, "watcher": 2, "daemon": 2, "worker": 2, "worker and browser": 4}
_PAUSE = (3.5, 6)  # seconds: longer than a step may take


class Killer:
    def __init__(self, rig: Rig, chance: random.Random) -> None:
        self._rig, self._chance = rig, chance
        self.daemon, self.watcher = rig.start("daemon"), rig.start("watch")
        self.seen: set[psutil.Process] = set()  # to prove at the end that none outlived its parents
        self._wakers: list[threading.Timer] = []

    def kill(self, kind: str) -> bool:
        """False if none of that kind is running."""
        victims = self._victims(kind)
        _each(psutil.Process.kill, victims)
        if kind == "watcher":
            self.watcher.wait()
            self.watcher = self._rig.start("watch")
        elif kind.startswith("daemon"):
            self.daemon.wait()
            self.daemon = self._rig.start("daemon")
        return bool(victims)

    def pause(self, kind: str) -> bool:
        victims = self._victims(kind)
        _each(psutil.Process.suspend, victims)
        self._wakers.append(threading.Timer(self._chance.uniform(*_PAUSE), _each, [psutil.Process.resume, victims]))
        self._wakers[-1].start()
        return bool(victims)

    def wait_for_pauses(self) -> None:
        while self._wakers:
            self._wakers.pop().join()

    def _victims(self, kind: str) -> list[psutil.Process]:
        """Only ever our own descendants."""
        if self.daemon.poll() is not None or self.watcher.poll() is not None:
            raise RuntimeError(
                f"one ended by itself: the daemon with {self.daemon.poll()}, the watcher {self.watcher.poll()}"
            )
        workers, family = self.daemon.children(), self.daemon.children(recursive=True)
        self.seen.update(family)
        worker = self._one_of(workers)
        return {
            "everything": [self.daemon, self.watcher, *family],
            "watcher": [self.watcher],
            "daemon": [self.daemon],
            "daemon and workers": [*workers, self.daemon],
            "worker": worker,
            "worker and browser": [process for one in worker for process in [one, *_descendants(one)]],
            "browser": self._one_of([process for process in family if process not in workers]),
        }[kind]

    def _one_of(self, processes: list[psutil.Process]) -> list[psutil.Process]:
        living = list(filter(alive, processes))
        return [self._chance.choice(living)] if living else []


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return process.children(recursive=True)
    return []


def _each(act, processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)
