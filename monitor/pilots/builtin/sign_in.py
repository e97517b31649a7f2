"""The parts of a sign-in."""

import re

from monitor.checks.forms import WHO, code_boxes, companions, heading_over, main_buttons
from monitor.checks.meaning import GOES_ON, concepts, hinted, other_words, said
from monitor.domain.page import Control, Page
from monitor.pilots.ranking import clear_winner, tied_for_best
from monitor.pilots.selector import Selector

_THROUGH_ANOTHER = re.compile(r"\b(with|using|via|mit|avec|con|com)\b", re.IGNORECASE)


def through_another(control: Control) -> bool:
    """Such as "Continue with Acme ID", but not "Continue with email"."""
    return bool(_THROUGH_ANOTHER.search(control.name)) and not said(control) & {"email", "password", "user"}


def password(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(box: Control) -> float:
        says_sign_in = any("sign_in" in said(button) for button in main_buttons(page, box))
        if (said(box) | concepts(box.caption)) & {"instructions", "card"} and not says_sign_in:
            return 0  # an API key
        known = {"current-password": 2, "new-password": -1}.get(box.autocomplete, 0)
        alone = sum(other.is_password for other in companions(page, box)) == 1  # a form with two changes a password
        heading = "sign_in" in concepts(heading_over(page, box))
        return 3 + 3 * says_sign_in + known + alone + heading + (not box.covered)

    return clear_winner(candidates, score)


def username(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(box: Control) -> float:
        about = said(box) | concepts(box.caption)
        named = 3 * ("username" in box.autocomplete) + 3 * bool(about & WHO or box.type == "email")
        named += bool(hinted(box) & WHO) + ("email" in box.autocomplete)
        if not selector.anchor:
            return named if _starts_a_sign_in(box, page) else 0
        before = [other for other in candidates if other.order < selector.anchor.order]
        return named + 2 * (box in before[-1:]) - 4 * bool(about & {"company", "code"} and not about & WHO)

    return clear_winner(candidates, score)


def _starts_a_sign_in(box: Control, page: Page) -> bool:
    """Without a password box beside it, an email box may as well be a newsletter's."""
    if any(control.multiline for control in companions(page, box)):
        return False
    buttons = frozenset().union(*map(said, main_buttons(page, box)))
    around = " ".join([heading_over(page, box), page.title, page.url])
    welcomes = "sign_in" in concepts(around) or re.search(r"welcome back|\bauth", around, re.IGNORECASE)
    alone = len(page.controls) <= 8 and not any("sign_in" in said(one) for one in page.controls)
    return "sign_in" in buttons or bool(buttons & GOES_ON and (welcomes or alone or "username" in box.autocomplete))


def code(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    return next((box for box in code_boxes(page)[:1] if box in candidates), None)


def submit(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    assert selector.anchor
    anchor, main = selector.anchor, main_buttons(page, selector.anchor)

    def score(button: Control) -> float:
        if through_another(button):
            return 1 if main == [button] else 0
        says = 3 * bool(said(button) & GOES_ON) + bool(hinted(button) & GOES_ON)
        points = says + 3 * button.submits + 2 * (main == [button])
        return points and points + (button.role == "button") + (button.order > anchor.order) - 3 * bool(button.href)

    return clear_winner(candidates, score)


def entry(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(control: Control) -> float:
        about = said(control)
        names_a_way = _THROUGH_ANOTHER.search(control.name)
        if len(control.name) > 50 or not ("sign_in" in about or ("next" in about and names_a_way)):
            return 1 if not control.name and "sign_in" in hinted(control) | concepts(control.href) else 0
        if names_a_way:
            return 2 if through_another(control) else 6
        return 3 if other_words(control.name) else 5

    tied = tied_for_best(
        candidates, lambda control: score(control) and score(control) + 0.5 * (not control.covered), 0.4
    )
    # A header and a hero often both say "Log in". Two providers are a real choice, and not ours.
    return tied[0] if len(tied) == 1 or (tied and score(tied[0]) >= 5) else None
