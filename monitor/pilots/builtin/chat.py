"""The parts of a chat."""

import re

from monitor.checks.forms import is_button
from monitor.checks.meaning import actions, concepts, hinted, meant, other_words, said
from monitor.domain.page import Control, Page
from monitor.domain.text import words
from monitor.pilots.ranking import clear_winner, tied_for_best
from monitor.pilots.selector import Selector

_CHATTY = {"message", "chat", "send"}
_SENDING_ICON = re.compile(r"send|submit|plane|arrow.?(up|right|forward)|[➤➔→↑⬆▶]", re.IGNORECASE)
_NEAR = 160  # pixels


def message_box(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(box: Control) -> float:
        near = [control for control in page.controls if is_button(control) and control.box.gap(box.box) <= _NEAR]
        named = said(box) | concepts(box.caption)
        points = 3 * bool(named & _CHATTY or box.name.endswith("?")) + 2 * bool(hinted(box) & _CHATTY)
        points += 3 * any("send" in meant(button) or _SENDING_ICON.search(button.hints) for button in near)
        points += box.multiline + any(not words(button.name) or "submit" in said(button) for button in near)
        points += any(block.region == "log" for block in page.blocks) + (box.box.bottom > 600)
        points -= (
            3 * any(meant(button) & {"feedback", "save", "search"} for button in near if button.name) * (points < 6)
        )
        points -= box.region in ("nav", "header") or box.role == "combobox"
        return points + (not box.covered) / 2 if points >= 3 else 0

    return clear_winner(candidates, score, margin=0.5)


def send(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    assert selector.anchor
    box = selector.anchor
    ready_before = (
        {control.ref for control in selector.earlier.controls if not control.disabled} if selector.earlier else None
    )

    def score(button: Control) -> float:
        gap = button.box.gap(box.box)
        says = bool(said(button) & {"send", "submit"}) and len(other_words(button.name)) <= 1
        drawn = bool(_SENDING_ICON.search(f"{button.hints} {button.name}"))
        woke = ready_before is not None and button.ref not in ready_before and not button.disabled
        submits = button.submits and button.form == box.form
        points = 5 * says + 3 * drawn + (3 * woke + 2 * submits) * (gap <= _NEAR)
        bare = not words(button.name) and gap <= 40 and button.box.left > (box.box.left + box.box.right) / 2
        if not points and bare and not actions(button.hints) and button.role == "button":
            points = 1 if sum(other.box.gap(box.box) <= 40 for other in candidates) == 1 else 0
        return points and points + (button.role == "button") - gap / 400

    return clear_winner(candidates, score, margin=0.3)


def launcher(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(control: Control) -> float:
        about = meant(control) | (hinted(control) if control.layer else frozenset())
        floats = bool(control.layer) and control.box.top > 500
        invites = "chat" in about or (floats and about & {"help", "message", "send"})
        if not invites or about & {"close", "search", "settings", "download", "feedback", "edit", "attach"}:
            return 0
        if len(other_words(control.name)) > 2 or re.search(r"\d", control.name):
            return 0  # the title of an earlier conversation
        if control.href and not control.href.startswith(page.origin):
            return 0
        return 2 + 2 * floats + is_button(control) + bool(about & {"add", "view"}) - len(other_words(control.name)) / 2

    tied = tied_for_best(candidates, score, margin=0.5)
    return tied[0] if len({control.name for control in tied}) == 1 else None
