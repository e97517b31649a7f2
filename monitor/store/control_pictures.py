"""The page as each control was found on it, so that a heal can show the old control beside the new.

A picture is named after its control's fingerprint, so approving or reverting a heal has nothing to move.
"""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from monitor.domain.attempt import ControlPicture
from monitor.domain.result import Outline
from monitor.domain.script import Fingerprint
from monitor.store.files import copy_if_there
from monitor.store.home import Home
from monitor.store.run_files import run_file
from monitor.store.scripts import Heal, ScriptFolder

_FOLDER = "controls"  # in a script's folder and in a run's


class _Place(BaseModel):
    format: int = 1
    box: Outline | None


def keep(folder: ScriptFolder, control_pictures: Mapping[Fingerprint, ControlPicture]) -> None:
    for control, picture in control_pictures.items():
        (folder.path / _FOLDER).mkdir(mode=0o700, exist_ok=True)
        (folder.path / _name(control, "png")).write_bytes(picture.png)
        (folder.path / _name(control, "json")).write_text(_Place(box=picture.box).model_dump_json())


def add_to_run(folder: ScriptFolder, heal: Heal, run_dir: Path) -> None:
    (run_dir / _FOLDER).mkdir(mode=0o700, exist_ok=True)
    for step in heal.steps:
        for swap in step.swaps:
            if swap.old:  # a script from an earlier release has one picture for each step, with no outline
                copy_if_there(
                    folder.heal_screenshot(heal.id, step.after.key, "before"), run_dir / _name(swap.old, "png")
                )
            for name in (_name(side, suffix) for side in (swap.old, swap.new) if side for suffix in ("png", "json")):
                copy_if_there(folder.path / name, run_dir / name)


def in_run(home: Home, run_id: str, control: Fingerprint) -> tuple[str, Outline | None]:
    """The picture's name in the run's folder, where it may be missing, and the control's place in it."""
    box = None
    if place := run_file(home, run_id, _name(control, "json")):
        with suppress(ValidationError):
            box = _Place.model_validate_json(place.read_bytes()).box
    return _name(control, "png"), box


def _name(control: Fingerprint, suffix: str) -> str:
    text = repr(control.model_dump(exclude_defaults=True))
    return f"{_FOLDER}/{sha256(text.encode(errors='replace')).hexdigest()[:12]}.{suffix}"
