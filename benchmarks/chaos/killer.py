"""Kills processes of the rig, and restarts the daemon and the watcher as a supervisor would."""

import random
from collections import Counter
from contextlib import suppress

import psutil

from benchmarks.rig import Rig, alive

_WEIGHTS = {"watcher": 8, "daemon": 2, "daemon and workers": 1, "worker": 4, "browser": 5}


class Killer:
    def __init__(self, rig: Rig, chance: random.Random) -> None:
        self._rig, self._chance = rig, chance
        self.daemon, self.watcher = rig.start("daemon"), rig.start("watch")
        self.kills = Counter[str]()
        self.seen: set[psutil.Process] = set()  # to prove at the end that none outlived its parents

    def strike(self) -> None:
        """SIGKILL for one of our own descendants, if there is one of the kind that is drawn."""
        if self.daemon.poll() is not None or self.watcher.poll() is not None:
            raise RuntimeError("the daemon or the watcher ended by itself")
        workers, family = self.daemon.children(), self.daemon.children(recursive=True)
        self.seen.update(family)
        [kind] = self._chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        victims = {
            "watcher": [self.watcher],
            "daemon": [self.daemon],
            "daemon and workers": [*workers, self.daemon],
            "worker": self._one_of(workers),
            "browser": self._one_of([process for process in family if process not in workers]),
        }[kind]
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        self.kills.update([kind] if victims else [])
        if kind == "watcher":
            self.watcher.wait()
            self.watcher = self._rig.start("watch")
        elif kind.startswith("daemon"):
            self.daemon.wait()
            self.daemon = self._rig.start("daemon")

    def _one_of(self, processes: list[psutil.Process]) -> list[psutil.Process]:
        living = list(filter(alive, processes))
        return [self._chance.choice(living)] if living else []
