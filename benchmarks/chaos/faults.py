"""Every kind of fault, drawn at random. Those of the disk, the files and the webhook's limit last until `mend`."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.chaos.audit import databases_sound
from benchmarks.chaos.cloud import Cloud
from benchmarks.chaos.killer import KILLS, PAUSES, Killer
from benchmarks.chaos.pager import Pager
from benchmarks.rig import Rig
from tests.support.disk import SmallDisk

Strike = Callable[[], bool | None]  # False if there was nothing to strike


class Faults:
    def __init__(
        self, rig: Rig, killer: Killer, cloud: Cloud, pager: Pager, disk: SmallDisk | None, chance: random.Random
    ) -> None:
        self._rig, self._killer, self._cloud, self._pager, self._disk = rig, killer, cloud, pager, disk
        self._chance, self._settings = chance, (rig.root / "synthmon.yaml").read_bytes()
        self._struck, self._struck_before = set[str](), set[str]()
        self.history_since = 0.0  # when it was last started afresh
        self.counts = Counter[str]()
        self.of_this_round: list[str] = []
        self._kinds: dict[str, tuple[float, Strike]] = {
            **{f"kill {kind}": (weight, partial(killer.kill, kind)) for kind, weight in KILLS.items()},
            **{f"pause {kind}": (weight, partial(killer.pause, kind)) for kind, weight in PAUSES.items()},
            "take SNS away": (2, cloud.sns.take_away),
            "take S3 away": (2, cloud.s3.take_away),
            "refuse notices": (3, lambda: setattr(pager, "refusals", chance.randint(1, 6))),
            "limit a notice's size": (3, lambda: setattr(pager, "largest", chance.randint(400, 3000))),
            "cut a delivery short": (2, lambda: setattr(pager, "hang_ups", 1)),
            "truncate a result": (1.5, self._truncate_result),
            "empty synthmon.yaml": (1, lambda: (rig.root / "synthmon.yaml").write_bytes(b"") == 0),
            "damage history.db": (1, partial(self._lose_database, b"damaged " * 600)),
            "empty history.db": (0.7, partial(self._lose_database, b"")),
            "damage the watcher's copy": (0.7, self._damage_copy),
            **({"fill the disk": (1, disk.fill), "make the disk read-only": (0.7, disk.freeze)} if disk else {}),
        }

    @property
    def all_records_were_struck(self) -> bool:
        """In this round or the last."""
        return {"database", "copy"} <= self._struck | self._struck_before

    def strike(self) -> None:
        [kind] = self._chance.choices(list(self._kinds), [weight for weight, _ in self._kinds.values()])
        with suppress(OSError):  # a file cannot be damaged on a disk that is read-only
            if self._kinds[kind][1]() is not False:
                self.counts[kind] += 1
                self.of_this_round.append(f"{time.strftime('%T', time.gmtime())} {kind}")

    def relent(self) -> None:
        """End those with which no notice can be sent."""
        self._cloud.sns.bring_back()
        self._cloud.s3.bring_back()
        (self._rig.root / "synthmon.yaml").write_bytes(self._settings)
        self._killer.wait_for_pauses()

    def mend(self) -> None:
        """As the manual tells a person to."""
        self.of_this_round.clear()
        self._pager.mend()
        if self._disk:
            self._disk.mend()
        self._struck_before, self._struck = self._struck, set()
        if "database" in self._struck_before:
            if not databases_sound(self._rig.home):
                for ending in ("", "-wal", "-shm"):
                    Path(f"{self._rig.home.database}{ending}").unlink(missing_ok=True)
            self.history_since = time.time()

    def _overwrite(self, name: str, data: bytes) -> None:
        with (self._rig.home.path / name).open("r+b") as file:
            file.write(data)
            file.truncate()

    def _lose_database(self, data: bytes) -> None:
        self._overwrite("history.db", data)
        self._struck.add("database")

    def _damage_copy(self) -> None:
        self._overwrite("watcher.copy", b"damaged " * 600)
        self._struck.add("copy")

    def _truncate_result(self) -> bool:
        for path in self._rig.home.outbox.glob("*.json"):
            os.truncate(path, path.stat().st_size // 2)
            return True
        return False
