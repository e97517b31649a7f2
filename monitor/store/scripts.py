"""Keeps what each check has learned, and changes it after a full pass or when a person reviews a heal.

A check's script, earlier versions, heals, baseline and times are readable YAML in a folder of its own.
"""

import hashlib
import logging
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import yaml
from pydantic import BaseModel
from yaml.composer import Composer

from monitor.domain.result import ControlPicture, Outline
from monitor.domain.script import Baseline, Fingerprint, Scripts, StepScript, StepTimes, Swap, swaps_between
from monitor.domain.text import milliseconds
from monitor.store.files import locked, write_atomically

_EARLIER_KEPT = 20
_SMALL_FILE = 1000  # bytes
_PICTURES = "controls"  # a folder in a script's folder, and in a run's
_DAMAGED = (yaml.YAMLError, ValueError, RecursionError)
HealStatus = Literal["applied", "pending", "rejected", "reverted", "superseded"]


class _Loader(Composer, yaml.CSafeLoader):
    """Parses with libyaml, for speed, and composes in Python, since libyaml crashes on a file nested too deep."""

    def __init__(self, content: bytes) -> None:
        yaml.CSafeLoader.__init__(self, content)
        Composer.__init__(self)


class _CheckFile(BaseModel):
    format: Literal[1]
    check: str
    origin: str


class ScriptFile(_CheckFile, extra="forbid"):
    steps: list[StepScript]


class BaselineFile(_CheckFile):
    baseline: Baseline


class TimesFile(_CheckFile):
    steps: dict[str, StepTimes]


class PlaceFile(BaseModel):
    """Says where a control is in its picture."""

    format: int = 1
    box: Outline | None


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
    newly_refused: bool = False  # it was rejected or reverted, and no run has said so yet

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
        for part in ("earlier", "heals"):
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
        stored = TimesFile(format=1, check=self.check, origin=self.origin, steps=times)
        # Each of a check's first runs adds a sample, and a power cut that lost those would only start them again.
        has_only_begun = bool(times) and all(timing.is_learning for timing in times.values())
        _write(self.path / "times.yaml", stored, durable=not has_only_begun)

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
        """Returns the heals for a reader that must change nothing, so a damaged file stays where it is."""
        found = []
        for path in self.path.glob("heals/*.yaml"):
            with suppress(OSError, *_DAMAGED):
                if not path.is_symlink():
                    found.append(Heal.model_validate(_parsed(path)))
        return sorted(found, key=lambda heal: heal.at)

    def record(self, heal: Heal) -> None:
        _write(self.path / "heals" / f"{heal.id}.yaml", heal)

    def save_pictures(self, pictures: Mapping[Fingerprint, ControlPicture]) -> None:
        for control, picture in pictures.items():
            (self.path / _PICTURES).mkdir(mode=0o700, exist_ok=True)
            (self.path / picture_name(control)).write_bytes(picture.png)
            (self.path / picture_name(control, "json")).write_text(PlaceFile(box=picture.box).model_dump_json())

    def copy_pictures(self, heal: Heal, run_dir: Path) -> None:
        """Copies the pictures of a heal's old and new controls into a run's folder, for its report."""
        (run_dir / _PICTURES).mkdir(mode=0o700, exist_ok=True)
        controls = [side for step in heal.steps for swap in step.swaps for side in (swap.old, swap.new) if side]
        for name in (picture_name(control, suffix) for control in controls for suffix in ("png", "json")):
            with suppress(FileNotFoundError):
                shutil.copy(self.path / name, run_dir / name)


def picture_name(control: Fingerprint, suffix: str = "png") -> str:
    """Names a control's picture after its fingerprint, so that approving or reverting a heal has nothing to move."""
    text = repr(control.model_dump(exclude_defaults=True))
    return f"{_PICTURES}/{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}.{suffix}"


def all_folders(scripts: Path) -> list[ScriptFolder]:
    """Finds every check's folder. A flow with no control has only a baseline, and one with no browser only times."""
    files = [
        *(_read(path, ScriptFile) for path in scripts.glob("*/script.yaml")),
        *(_read(path, BaselineFile) for path in scripts.glob("*/baseline.yaml")),
        *(_read(path, TimesFile) for path in scripts.glob("*/times.yaml")),
    ]
    return [ScriptFolder(scripts, *names) for names in sorted({(file.check, file.origin) for file in files if file})]


def all_heals(scripts: Path) -> list[Heal]:
    """Returns the heals of every check, oldest first."""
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
    content = path.read_bytes()
    return _parsed_once(content) if len(content) <= _SMALL_FILE else yaml.load(content, _Loader)


@lru_cache(maxsize=1024)
def _parsed_once(content: bytes) -> object:
    """Parses a small file. Each run reads its check's times, which seldom change once they are learned."""
    return yaml.load(content, _Loader)


def _write(path: Path, stored: BaseModel, *, durable: bool = True) -> None:
    data = stored.model_dump(mode="json", exclude_defaults=True)
    # libyaml is quicker, but writes an emoji as an escape, which only suits a file that nobody reviews.
    dumper = yaml.CSafeDumper if isinstance(stored, TimesFile) else yaml.SafeDumper
    text = yaml.dump(data, Dumper=dumper, sort_keys=False, allow_unicode=True, width=120)
    write_atomically(path, text.encode(), durable=durable)


class HealError(Exception):
    """A review could not be carried out. The message is for the person who asked."""


def keep_pass(
    folder: ScriptFolder, learned: list[StepScript], run_id: str, *, review: bool, also: Sequence[HealedStep] = ()
) -> Heal | None:
    """Saves what a full pass did, and returns its heal. Under `review`, the heal is left out of the script.

    `also` has the healed steps that had no script to differ from.
    """
    with folder.editing():
        approved = {step.key: step for step in folder.steps()}
        pairs = [(approved[step.key], step) for step in learned if step.key in approved]
        healed = [
            HealedStep(before=old, after=new, swaps=swaps) for old, new in pairs if (swaps := swaps_between(old, new))
        ]
        heal = _record_heal(folder, [*healed, *also], run_id, "pending" if review else "applied")
        unapproved = {step.after.key for step in healed} if review else set()
        folder.save([approved[step.key] if step.key in unapproved else step for step in learned])
        return heal


def _record_heal(folder: ScriptFolder, healed: list[HealedStep], run_id: str, status: HealStatus) -> Heal | None:
    for waiting in (heal for heal in folder.heals() if heal.status == "pending"):
        if status == "pending" and [step.swaps for step in waiting.steps] == [step.swaps for step in healed]:
            return waiting
        folder.record(waiting.model_copy(update={"status": "superseded"}))
    if not healed:
        return None
    heal = Heal(
        format=1, id=run_id, check=folder.check, origin=folder.origin, at=datetime.now(UTC), status=status, steps=healed
    )
    folder.record(heal)
    return heal


def find_heal(scripts: Path, name: str) -> tuple[ScriptFolder, Heal]:
    """Finds a heal by its run's id, or by the end of that."""
    found = [heal for heal in all_heals(scripts) if name and heal.id.lower().endswith(name.strip().lower())]
    if len(found) != 1:
        problem = "several heals end in" if found else "no heal is named"
        raise HealError(f"{problem} `{name}`; `synthmon heals list` shows their ids")
    return ScriptFolder(scripts, found[0].check, found[0].origin), found[0]


class Review(NamedTuple):
    before: tuple[HealStatus, ...]  # the heal must have one of these
    after: HealStatus
    refusal: str


REVIEWS = {
    "approve": Review(("pending", "rejected", "reverted"), "applied", "it needs no approval"),
    "reject": Review(("pending",), "rejected", "only a pending heal can be rejected; `revert` undoes an applied one"),
    "revert": Review(("applied",), "reverted", "only an applied heal can be reverted"),
}


def reviews_of(status: HealStatus) -> list[str]:
    """Returns what can be done with a heal that has this status."""
    return [action for action, review in REVIEWS.items() if status in review.before]


def review_heal(folder: ScriptFolder, heal: Heal, review: Review) -> None:
    if heal.status not in review.before:
        raise HealError(f"heal {heal.id} is {heal.status}: {review.refusal}")
    with folder.editing():
        if review.after != "rejected":  # a pending heal was never in the script
            _apply_or_revert(folder, heal, forward=review.after == "applied")
        folder.record(heal.model_copy(update={"status": review.after, "newly_refused": review.after != "applied"}))


def refusals_to_mention(folder: ScriptFolder, lacking: Collection[str]) -> list[Heal]:
    """Returns the heals that were refused since the last run, or in one of the steps that now lack a control."""
    with folder.editing():
        refused = [heal for heal in folder.heals() if heal.status in ("rejected", "reverted")]
        for heal in (heal for heal in refused if heal.newly_refused):
            folder.record(heal.model_copy(update={"newly_refused": False}))
    return [heal for heal in refused if heal.newly_refused or any(step.after.step in lacking for step in heal.steps)]


def _apply_or_revert(folder: ScriptFolder, heal: Heal, *, forward: bool) -> None:
    steps = {step.key: step for step in folder.steps()}
    for step in heal.steps:
        start, end = (step.before, step.after) if forward else (step.after, step.before)
        current = steps.get(start.key, None if start.actions else start)  # one healed at its first pass had no script
        if not current or swaps_between(start, current):
            raise HealError(
                f"the script for `{start.step}` has changed since heal {heal.id}; undo the later heal first"
            )
        steps[start.key] = end
    folder.save([step for step in steps.values() if step != StepScript(step=step.step, key=step.key)])


def forget_scripts(scripts: Path, flow: str) -> list[str]:
    """Sets a flow's scripts aside, and returns their checks. Rejected heals stay rejected."""
    folders = [folder for folder in all_folders(scripts) if folder.check.startswith(f"{flow}/")]
    if not folders:
        raise HealError(f"no script has been learned for a flow named `{flow}`")
    for folder in folders:
        keep_pass(folder, [], "", review=False)
        folder.save_baseline(Baseline())
        folder.save_times({})
    return [folder.check for folder in folders]


def accept_changes(folder: ScriptFolder) -> list[str]:
    """Takes what the check last found new as normal, and returns a phrase for each such thing."""
    with folder.editing():
        baseline, steps = folder.baseline(), folder.steps()
        taken = list(baseline.new)
        for number, step in enumerate(steps):
            if step.memory:
                memory, replies = step.memory.accepted()
                steps[number], taken = step.model_copy(update={"memory": memory}), [*taken, *replies]
        if taken:
            folder.save_baseline(baseline.accepted())
            folder.save(steps)
        return [*taken, *_accept_slowness(folder)]


def _accept_slowness(folder: ScriptFolder) -> list[str]:
    times = folder.times()
    slow = [timing for timing in times.values() if timing.is_slow]
    if slow:
        folder.save_times({key: timing.accepted() for key, timing in times.items()})
    return [f"`{timing.step}` waiting {milliseconds(timing.over[-1])} for the site" for timing in slow]
