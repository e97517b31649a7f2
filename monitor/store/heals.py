"""What becomes of a script after a full pass, and after a person has reviewed a heal or a change."""

from datetime import UTC, datetime
from pathlib import Path

from monitor.domain.script import Baseline, StepScript, swaps_between
from monitor.domain.text import milliseconds
from monitor.store.files import copy_if_there
from monitor.store.scripts import Heal, HealedStep, HealStatus, ScriptFolder, all_folders, all_heals


class HealError(Exception):
    """With a message for the person who asked."""


def keep_pass(
    folder: ScriptFolder, learned: list[StepScript], screenshots: dict[str, Path], run_id: str, *, review: bool
) -> Heal | None:
    """Save what a full pass did. Returns its heal, which under `review` is held back from the script."""
    with folder.editing():
        approved = {step.key: step for step in folder.steps()}
        pairs = [(approved[step.key], step) for step in learned if step.key in approved]
        healed = [
            HealedStep(before=old, after=new, swaps=swaps) for old, new in pairs if (swaps := swaps_between(old, new))
        ]
        heal = _note_heal(folder, healed, screenshots, run_id, "pending" if review else "applied")
        held = {step.after.key for step in healed} if review else set()
        folder.save([approved[step.key] if step.key in held else step for step in learned])
        fresh = {step.key for step in learned if step.key not in approved} | {step.after.key for step in healed}
        for key in fresh - held:
            copy_if_there(screenshots.get(key), folder.screenshot(key))
        return heal


def _note_heal(
    folder: ScriptFolder, healed: list[HealedStep], screenshots: dict[str, Path], run_id: str, status: HealStatus
) -> Heal | None:
    for waiting in (heal for heal in folder.heals() if heal.status == "pending"):
        if status == "pending" and [step.swaps for step in waiting.steps] == [step.swaps for step in healed]:
            return waiting
        folder.record(waiting.model_copy(update={"status": "superseded"}))
    if not healed:
        return None
    heal = Heal(
        format=1, id=run_id, check=folder.check, origin=folder.origin, at=datetime.now(UTC), status=status, steps=healed
    )
    for key in (step.after.key for step in healed):
        copy_if_there(folder.screenshot(key), folder.heal_screenshot(run_id, key, "before"))
        copy_if_there(screenshots.get(key), folder.heal_screenshot(run_id, key, "after"))
    folder.record(heal)
    return heal


def find_heal(scripts: Path, name: str) -> tuple[ScriptFolder, Heal]:
    """By its run's id, or the end of it."""
    found = [heal for heal in all_heals(scripts) if name and heal.id.lower().endswith(name.strip().lower())]
    if len(found) != 1:
        problem = "several heals end in" if found else "no heal is named"
        raise HealError(f"{problem} `{name}`; `synthmon heals list` shows their ids")
    return ScriptFolder(scripts, found[0].check, found[0].origin), found[0]


def approve(folder: ScriptFolder, heal: Heal) -> None:
    """Also takes a rejection back."""
    _require(heal, ("pending", "rejected", "reverted"), "it needs no approval")
    _move(folder, heal, "applied")


def reject(folder: ScriptFolder, heal: Heal) -> None:
    _require(heal, ("pending",), "only a pending heal can be rejected; `revert` undoes an applied one")
    with folder.editing():
        folder.record(heal.model_copy(update={"status": "rejected"}))


def revert(folder: ScriptFolder, heal: Heal) -> None:
    _require(heal, ("applied",), "only an applied heal can be reverted")
    _move(folder, heal, "reverted")


REVIEWS = {"approve": approve, "reject": reject, "revert": revert}


def reviews_of(status: HealStatus) -> tuple[str, ...]:
    """What can be done with a heal that has this status."""
    return {"pending": ("approve", "reject"), "applied": ("revert",), "superseded": ()}.get(status, ("approve",))


def forget(scripts: Path, flow: str) -> list[str]:
    """Returns the checks whose scripts were set aside. Rejected heals stay rejected."""
    folders = [folder for folder in all_folders(scripts) if folder.check.startswith(f"{flow}/")]
    if not folders:
        raise HealError(f"no script has been learned for a flow named `{flow}`")
    for folder in folders:
        keep_pass(folder, [], {}, "", review=False)
        folder.save_baseline(Baseline())
        folder.save_times({})
    return [folder.check for folder in folders]


def accept(folder: ScriptFolder) -> list[str]:
    """Take what the check last found new as normal. Returns a phrase for each such thing."""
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
    slow = [one for one in times.values() if one.is_slow]
    if slow:
        folder.save_times({key: one.accepted() for key, one in times.items()})
    return [f"`{one.step}` waiting {milliseconds(one.over[-1])} for the site" for one in slow]


def _require(heal: Heal, statuses: tuple[HealStatus, ...], otherwise: str) -> None:
    if heal.status not in statuses:
        raise HealError(f"heal {heal.id} is {heal.status}: {otherwise}")


def _move(folder: ScriptFolder, heal: Heal, status: HealStatus) -> None:
    forward = status == "applied"
    with folder.editing():
        steps = {step.key: step for step in folder.steps()}
        for step in heal.steps:
            start, end = (step.before, step.after) if forward else (step.after, step.before)
            if start.key not in steps or swaps_between(start, steps[start.key]):
                raise HealError(
                    f"the script for `{start.step}` has changed since heal {heal.id}; undo the later heal first"
                )
            steps[start.key] = end
        folder.save(list(steps.values()))
        for key in (step.after.key for step in heal.steps):
            copy_if_there(
                folder.heal_screenshot(heal.id, key, "after" if forward else "before"), folder.screenshot(key)
            )
        folder.record(heal.model_copy(update={"status": status}))
