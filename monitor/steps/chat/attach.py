"""Attaching a file to the next message: finding the chat's own way to do so, and waiting until the file is taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from monitor.domain.page import PRESS_ROLES, Block, Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import has_text, quoted, seconds, words
from monitor.domain.traffic import Hold, Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.engine import attribution, reaction, triage
from monitor.engine.holding import reading_only
from monitor.engine.loop import run_task
from monitor.engine.plan import Task, ToolCall, not_found
from monitor.engine.rules import Observation, Pending, veto
from monitor.engine.step_run import StepRun
from monitor.pilots import notices
from monitor.pilots.meaning import CONSEQUENTIAL, actions, concepts, hinted, meant, other_words, things
from monitor.pilots.selector import Selector
from monitor.steps.chat.exchange import OpenChat

_NEAR = 160  # pixels from the message box
_FILE_WORDS = frozenset({"file", "files", "document", "documents", "computer", "device"})
_PICTURE_WORDS = frozenset({"image", "images", "photo", "photos", "picture", "camera", "avatar", "screenshot"})
_MENU_WORDS = frozenset({"more", "plus", "menu", "tools", "actions"})
_MOST_PRESSES = 4
_TO_OPEN = 1.5  # seconds for a chooser or a menu, before another way is tried
_TAKEN = 0.7  # seconds of calm


def attach(step_run: StepRun, path: str, timeout: float) -> tuple[str, ...]:
    """Attaches the file, which may take `timeout` to be processed. Returns the texts that stand for it on the page."""
    plan = AttachFile(step_run, path, timeout)
    rules = (attachment_refused, attachment_ignored, attachment_unfinished)
    run_task(Task(plan=plan, rules=rules, describe=plan.describe, quiet=lambda _: _TAKEN))
    step_run.rulings.pop()  # only a reply can prove anything
    return (PurePath(path).name, *(block.text for block in plan.describe(step_run.observation()).new))


@dataclass(frozen=True, kw_only=True)
class Attached(Observation):
    """One look at the page, after it was given the file."""

    given: Interaction
    waited: float = 60  # seconds, by when time is up

    @property
    def new(self) -> list[Block]:
        return self.page.blocks_new_since(self.given.before)

    @property
    def shows_file(self) -> bool:
        name = PurePath(self.given.text).name
        return any(has_text(block.text, name) and not (block.alarming or block.announced) for block in self.new)


@veto
def attachment_refused(seen: Attached) -> Finding | None:
    """The chat showed an error in place of the file that was attached."""
    errors = [
        block.text for block in seen.new if block.alarming or (block.announced and notices.is_failure(block.text))
    ]
    if not errors or seen.shows_file or seen.page.loading or seen.page.quiet < _TAKEN:
        return None
    return Finding(Cause.REQUEST_REFUSED, f"The page says {quoted(errors[0])}", "an attached file", errors[0])


@veto
def attachment_ignored(seen: Attached) -> Pending | None:
    """The chat neither showed nor sent the file that was attached."""
    before, page = seen.given.before, seen.page
    is_shown = seen.new or page.controls_new_since(before) or len(page.pictures) > len(before.pictures)
    is_held = any(control.role == "file" and control.value for control in page.controls)
    if attribution.delivered(seen.own) or is_shown or (is_held and reaction.reacted(seen.given, page, seen.traffic)):
        return None
    return Pending(Finding(Cause.CONTROL_DEAD, "The page did not react to it.", "an attached file", "nothing"))


@veto
def attachment_unfinished(seen: Attached) -> Pending | None:
    """The attached file was still being uploaded or processed when `reply_timeout` ran out."""
    old = {sign.node for sign in seen.given.before.signs}
    is_spinning = any(sign.node not in old for sign in seen.page.signs)
    labels = [block.text for block in seen.new if not block.text.startswith(PurePath(seen.given.text).name[:4])]
    is_sending = any(request.writes and not request.ended for request in seen.own)
    if not (is_spinning or is_sending or any(map(notices.is_progress, labels))):
        return None
    description = f"It was still being uploaded or processed after {seconds(seen.waited)}."
    return Pending(Finding(Cause.TIMEOUT, description, "an attached file", "a file that is still loading"))


class AttachFile(OpenChat):
    """Goes a customer's way, by the attach button or a menu that holds it. Failing both, it uses the file field."""

    def __init__(self, step_run: StepRun, path: str, timeout: float) -> None:
        super().__init__(step_run)
        self._path, self._timeout = path, max(timeout, step_run.timeout)
        self._presses: list[Interaction] = []
        self._has_chat = False
        self.attempt.tab.file_chooser = None
        self.model_first &= not step_run.rounds

    @property
    def finished(self) -> bool:
        return bool(self.interactions)

    def saw(self, page: Page) -> None:
        self._has_chat = self._has_chat or super().finished
        self.model_first &= not self._has_chat

    def awaiting(self, page: Page) -> bool:
        """A model may open the chat, and has nothing to do after that."""
        return self.finished or (self._has_chat and page.at >= self.step_run.clock.deadline)

    def resumes(self, page: Page) -> bool:
        return self._has_chat

    def describe(self, seen: Observation) -> Attached:
        return Attached(**vars(seen), given=self.interactions[-1], waited=self._timeout)

    def next_call(self, page: Page) -> ToolCall | None:
        if self.attempt.tab.file_chooser:
            return ToolCall("attach", text=self._path, job=Purpose.UPLOAD)
        if not self._has_chat:
            return super().next_call(page)
        found = self.ladder.find(Selector(Purpose.MESSAGE), self._presses[0].before if self._presses else page)
        if not found or len(self._presses) >= _MOST_PRESSES:
            return None
        box, last = found.control, self._presses[-1] if self._presses else None
        opened = [control for control in page.controls if last and not last.before.control(control.ref)]
        pressed = {press.control.ref for press in self._presses if press.control}
        # Once an attach button has been pressed, only what it opens counts: a dead one is not gone round.
        within_reach = opened if self._buttons else [*opened, *_beside(box, page)]
        buttons = [control for control in within_reach if _may_press(control, pressed)]
        if button := max(filter(_attaches, buttons), key=_names_files, default=None):
            return ToolCall("click", button.ref, job=Purpose.OPEN)
        if last and page.at < last.at + _TO_OPEN:
            return None
        menu = next(filter(_may_hold_attach, buttons), None)
        if menu and not self._buttons and not menu.covered:
            return ToolCall("click", menu.ref, job=Purpose.OPEN, guess=True)
        fields = _file_fields(opened if self._buttons else page.controls, box, page, opened)
        return ToolCall("attach", fields[0].ref, self._path, job=Purpose.UPLOAD, guess=True) if fields else None

    def hold_for(self, call: ToolCall) -> Hold | None:
        control = self.step_run.page.control(call.ref)
        return reading_only(control, self.step_run) if control and call.job == Purpose.OPEN and call.guess else None

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        super().did(call, interaction)
        if call.job == Purpose.UPLOAD:
            self.interactions.append(interaction)
            self.step_run.clock.deadline = interaction.at + self._timeout
        elif call.job == Purpose.OPEN and self._has_chat:
            self._presses.append(interaction)

    def stuck(self, page: Page) -> Finding:
        if not self._has_chat:
            return super().stuck(page)
        if not (buttons := self._buttons):
            return not_found("an attach button or a file field beside the message box", page)
        name = quoted(buttons[-1].name) if buttons[-1].name else "the attach button"
        return Finding(Cause.CONTROL_DEAD, f"Pressing {name} does not ask for a file.", seen=triage.glimpse(page))

    @property
    def _buttons(self) -> list[Control]:
        """The attach buttons that have been pressed."""
        return [press.control for press in self._presses if press.control and _attaches(press.control)]


def _beside(box: Control, page: Page) -> list[Control]:
    """Returns the controls of the box's own panel, without those of the messages above it."""
    near = [control for control in page.controls if control.layer == box.layer and control.box.gap(box.box) <= _NEAR]
    near = [control for control in near if control.region == box.region]
    return sorted(near, key=lambda control: (-control.shared_depth(box), control.box.gap(box.box)))


def _may_press(control: Control, pressed: set[str]) -> bool:
    is_button = control.role in PRESS_ROLES and not control.href
    return is_button and control.ref not in pressed and not meant(control) & (CONSEQUENTIAL | {"send"})


def _own_words(control: Control) -> set[str]:
    return set(words(control.name if words(control.name) else control.hints).split())


def _names_files(control: Control) -> bool:
    return bool(_own_words(control) & _FILE_WORDS)


def _attaches(control: Control) -> bool:
    """Whether it says that it attaches or adds files. A whole sentence is a suggested question."""
    about = meant(control)
    if _own_words(control) & _PICTURE_WORDS and not _names_files(control):
        return False
    if len(other_words(control.name) - _FILE_WORDS - _PICTURE_WORDS) > 2 or control.name.endswith("?"):
        return False
    is_drawn_so = not words(control.name) and "📎" in control.name
    return "attach" in about or ("add" in about and _names_files(control)) or is_drawn_so


def _may_hold_attach(control: Control) -> bool:
    """Whether it is a plain "+" or "More", which says nothing of doing anything else."""
    if control.expanded or actions(control.name) - {"add", "view"} or things(control.name) - {"settings"}:
        return False
    if words(control.name):
        return other_words(control.name) <= _MENU_WORDS
    return control.name.strip() == "+" or ("plus" in _own_words(control) and "chat" not in hinted(control))


def _file_fields(controls: Sequence[Control], box: Control, page: Page, opened: Sequence[Control]) -> list[Control]:
    """Returns the file fields that belong to the chat, nearest first. Another form's would put the file elsewhere."""

    def belongs(field: Control) -> bool:
        about = f"{field.name} {field.caption} {field.hints}"
        if concepts(about) & {"account", "feedback"} or (
            set(words(about).split()) & _PICTURE_WORDS and not _names_files(field)
        ):
            return False
        around = [page.nodes[node].box for node in field.path[-2:] if node in page.nodes]
        is_near = any(place.right > place.left and place.gap(box.box) <= _NEAR for place in around)
        return field in opened or (is_near and field.form in (0, box.form) and field.region == box.region)

    fields = [control for control in controls if control.role == "file" and belongs(control)]
    return sorted(fields, key=lambda field: -field.shared_depth(box))
