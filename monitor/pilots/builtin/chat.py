"""The parts of a chat."""

import re

from monitor.checks.forms import is_button
from monitor.checks.meaning import actions, concepts, hinted, meant, other_words, said
from monitor.domain.page import Control, Page
from monitor.domain.signs import points_for
from monitor.domain.text import words
from monitor.pilots.ranking import clear_winner, tied_for_best
from monitor.pilots.selector import Selector

_CHATTY = {"message", "chat", "send"}
_SENDING_ICON = re.compile(r"send|submit|plane|arrow.?(up|right|forward)|[➤➔→↑⬆▶]", re.IGNORECASE)
_NEAR = 160  # pixels
_ADJACENT = 40  # pixels
_PIXELS_A_POINT = 400  # of a send button's distance from its box
_LOW_BOX, _LOW_LAUNCHER = 600, 500  # pixels from the top of the window
_MAY_BE_A_CHAT, _SURELY_A_CHAT = 3, 6  # points
_LAUNCHER_WORDS = 2  # at most, besides those that we know


def message_box(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(box: Control) -> float:
        near = [control for control in page.controls if is_button(control) and control.box.gap(box.box) <= _NEAR]
        named = said(box) | concepts(box.caption)
        has_send_button = any("send" in meant(button) or _SENDING_ICON.search(button.hints) for button in near)
        has_plain_button = any(not words(button.name) or "submit" in said(button) for button in near)
        has_log = any(block.region == "log" for block in page.blocks)
        points = points_for(
            (3, named & _CHATTY or box.name.endswith("?")),
            (3, has_send_button),
            (2, hinted(box) & _CHATTY),
            (1, box.multiline),
            (1, has_plain_button),
            (1, has_log),
            (1, box.box.bottom > _LOW_BOX),
        )
        has_other_job = any(meant(button) & {"feedback", "save", "search"} for button in near if button.name)
        looks_like_search = box.region in ("nav", "header") or box.role == "combobox"
        points -= points_for((3, has_other_job and points < _SURELY_A_CHAT), (1, looks_like_search))
        return points + points_for((0.5, not box.covered)) if points >= _MAY_BE_A_CHAT else 0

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
        is_near = gap <= _NEAR
        points = points_for((5, says), (3, drawn), (3, woke and is_near), (2, submits and is_near))
        bare = not words(button.name) and gap <= _ADJACENT and button.box.left > (box.box.left + box.box.right) / 2
        if not points and bare and not actions(button.hints) and button.role == "button":
            points = 1 if sum(other.box.gap(box.box) <= _ADJACENT for other in candidates) == 1 else 0
        return points + points_for((1, button.role == "button")) - gap / _PIXELS_A_POINT if points else 0

    return clear_winner(candidates, score, margin=0.3)


def launcher(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(control: Control) -> float:
        about = meant(control) | (hinted(control) if control.layer else frozenset())
        floats = bool(control.layer) and control.box.top > _LOW_LAUNCHER
        invites = "chat" in about or (floats and about & {"help", "message", "send"})
        if not invites or about & {"close", "search", "settings", "download", "feedback", "edit", "attach"}:
            return 0
        if len(other_words(control.name)) > _LAUNCHER_WORDS or re.search(r"\d", control.name):
            return 0  # the title of an earlier conversation
        if control.href and not control.href.startswith(page.origin):
            return 0
        points = 2 + points_for((2, floats), (1, is_button(control)), (1, about & {"add", "view"}))
        return points - len(other_words(control.name)) / 2

    tied = tied_for_best(candidates, score, margin=0.5)
    return tied[0] if len({control.name for control in tied}) == 1 else None
