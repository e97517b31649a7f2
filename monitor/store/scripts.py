"""Each check's script with its earlier versions, heals, baseline and times: readable YAML in a folder of its own."""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict
from yaml.composer import Composer

from monitor.domain.script import Baseline, Scripts, StepScript, Swap
from monitor.domain.slowness import StepTimes
from monitor.store.files import locked, write_atomically

_EARLIER_KEPT = 20
_DAMAGED = (yaml.YAMLError, ValueError, RecursionError)
HealStatus = Literal["applied", "pending", "rejected", "reverted", "superseded"]


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser, for speed, under Python's composer: libyaml's own crashes on a file that is nested too deep."""

    def __init__(self, content: bytes) -> None:
        yaml.CSafeLoader.__init__(self, content)
        Composer.__init__(self)


class ScriptFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    check: str
    origin: str
    steps: list[StepScript]


class BaselineFile(BaseModel):
    format: Literal[1]
    check: str
    origin: str
    baseline: Baseline


class TimesFile(BaseModel):
    format: Literal[1]
    check: str
    origin: str
    steps: dict[str, StepTimes]


class HealedStep(BaseModel):
    before: StepScript
    after: StepScript
    swaps: list[Swap]


class Heal(BaseModel):
    format: Literal[1]
    id: str  # of the run that healed
    check: str
    origin: str
    at: datetime
    status: HealStatus
    steps: list[HealedStep]

    @property
    def changes(self) -> list[str]:
        return [swap.in_words() for step in self.steps for swap in step.swaps]


Stored = TypeVar("Stored", ScriptFile, BaselineFile, TimesFile, Heal)


class ScriptFolder:
    def __init__(self, scripts: Path, check: str, origin: str) -> None:
        digest = hashlib.sha256(f"{check}\n{origin}".encode()).hexdigest()[:8]
        self.path = scripts / f"{re.sub(r'[^A-Za-z0-9]+', '-', check).strip('-')[:60]}-{digest}"
        self.check, self.origin = check, origin

    @contextmanager
    def editing(self) -> Iterator[None]:
        for part in ("earlier", "heals", "screenshots"):
            (self.path / part).mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self.path / ".lock"):
            yield

    def load(self) -> Scripts:
        pending: dict[str, StepScript] = {}
        rejected: dict[str, tuple[Swap, ...]] = {}
        for heal in self.heals():
            for step in heal.steps:
                if heal.status == "pending":
                    pending[step.after.key] = step.after
                elif heal.status in ("rejected", "reverted"):
                    rejected[step.after.key] = (*rejected.get(step.after.key, ()), *step.swaps)
        approved = {step.key: step for step in self.steps()}
        return Scripts(approved=approved, pending=pending, rejected=rejected, baseline=self.baseline())

    def baseline(self) -> Baseline:
        stored = _read(self.path / "baseline.yaml", BaselineFile)
        return stored.baseline if stored else Baseline()

    def save_baseline(self, baseline: Baseline) -> None:
        stored = BaselineFile(format=1, check=self.check, origin=self.origin, baseline=baseline)
        _write(self.path / "baseline.yaml", stored)

    def times(self) -> dict[str, StepTimes]:
        stored = _read(self.path / "times.yaml", TimesFile)
        return stored.steps if stored else {}

    def save_times(self, times: dict[str, StepTimes]) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(self.path / "times.yaml", TimesFile(format=1, check=self.check, origin=self.origin, steps=times))

    def steps(self) -> list[StepScript]:
        script = _read(self.path / "script.yaml", ScriptFile)
        return script.steps if script else []

    def save(self, steps: list[StepScript]) -> None:
        earlier = self.steps()
        if steps == earlier:
            return
        if earlier and [step.actions for step in earlier] != [step.actions for step in steps]:
            shutil.copy(self.path / "script.yaml", self.path / "earlier" / f"{_stamp()}.yaml")
            for old in sorted((self.path / "earlier").glob("*.yaml"))[:-_EARLIER_KEPT]:
                old.unlink()
        _write(self.path / "script.yaml", ScriptFile(format=1, check=self.check, origin=self.origin, steps=steps))

    def heals(self) -> list[Heal]:
        return _heals_in(self.path.glob("heals/*.yaml"))

    def readable_heals(self) -> list[Heal]:
        """Like `heals`, for a reader that must change nothing: a damaged file stays where it is."""
        found = []
        for path in self.path.glob("heals/*.yaml"):
            with suppress(OSError, *_DAMAGED):
                if not path.is_symlink():
                    found.append(Heal.model_validate(_parsed(path)))
        return sorted(found, key=lambda heal: heal.at)

    def record(self, heal: Heal) -> None:
        _write(self.path / "heals" / f"{heal.id}.yaml", heal)

    def screenshot(self, key: str) -> Path:
        """The step as it looked when its script was learned."""
        return self.path / "screenshots" / f"{key}.png"

    def heal_screenshot(self, heal_id: str, key: str, when: str) -> Path:
        return self.path / "heals" / f"{heal_id}-{key}-{when}.png"


def all_folders(scripts: Path) -> list[ScriptFolder]:
    """A flow that uses no control has only a baseline, and one with no browser has only times."""
    files = [
        *(_read(path, ScriptFile) for path in scripts.glob("*/script.yaml")),
        *(_read(path, BaselineFile) for path in scripts.glob("*/baseline.yaml")),
        *(_read(path, TimesFile) for path in scripts.glob("*/times.yaml")),
    ]
    return [ScriptFolder(scripts, *names) for names in sorted({(file.check, file.origin) for file in files if file})]


def all_heals(scripts: Path) -> list[Heal]:
    """Oldest first."""
    return _heals_in(scripts.glob("*/heals/*.yaml"))


def _heals_in(paths: Iterator[Path]) -> list[Heal]:
    return sorted(filter(None, (_read(path, Heal) for path in paths)), key=lambda heal: heal.at)


def _stamp() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}"


def _read(path: Path, kind: type[Stored]) -> Stored | None:
    try:
        return kind.model_validate(_parsed(path))
    except FileNotFoundError:
        return None
    except _DAMAGED:
        aside = path.with_name(f"{path.name}.unreadable-{_stamp()}")
        path.replace(aside)
        logging.getLogger(__name__).warning("%s could not be read, and is set aside as %s", path, aside.name)
        return None


def _parsed(path: Path) -> object:
    return yaml.load(path.read_bytes(), _Loader)


def _write(path: Path, stored: BaseModel) -> None:
    data = stored.model_dump(mode="json", exclude_defaults=True)
    write_atomically(path, yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=120).encode())
