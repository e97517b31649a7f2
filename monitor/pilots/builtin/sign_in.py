"""The parts of a sign-in."""

import re

from monitor.checks.forms import WHO, code_boxes, companions, heading_over, main_buttons
from monitor.checks.meaning import GOES_ON, concepts, hinted, other_words, said
from monitor.domain.page import Control, Page
from monitor.domain.signs import points_for
from monitor.pilots.ranking import clear_winner, tied_for_best
from monitor.pilots.selector import Selector

_THROUGH_ANOTHER = re.compile(r"\b(with|using|via|mit|avec|con|com)\b", re.IGNORECASE)
_SIGN_IN_PAGE_CONTROLS = 8  # at most, on a page that is for nothing else
_LONGEST_ENTRY = 50  # characters
_PLAIN_ENTRY = 5  # points for "Log in" and no more


def through_another(control: Control) -> bool:
    """Such as "Continue with Acme ID", but not "Continue with email"."""
    return bool(_THROUGH_ANOTHER.search(control.name)) and not said(control) & {"email", "password", "user"}


def password(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(box: Control) -> float:
        says_sign_in = any("sign_in" in said(button) for button in main_buttons(page, box))
        if (said(box) | concepts(box.caption)) & {"instructions", "card"} and not says_sign_in:
            return 0  # an API key
        alone = sum(other.is_password for other in companions(page, box)) == 1  # a form with two changes a password
        heading = "sign_in" in concepts(heading_over(page, box))
        return 3 + points_for(
            (3, says_sign_in),
            (2, box.autocomplete == "current-password"),
            (1, alone),
            (1, heading),
            (1, not box.covered),
            (-1, box.autocomplete == "new-password"),
        )

    return clear_winner(candidates, score)


def username(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(box: Control) -> float:
        about = said(box) | concepts(box.caption)
        named = points_for(
            (3, "username" in box.autocomplete),
            (3, about & WHO or box.type == "email"),
            (1, hinted(box) & WHO),
            (1, "email" in box.autocomplete),
        )
        if not selector.anchor:
            named = named or points_for((1, _is_all_that_a_sign_in_asks(box, page)))
            return named if _starts_a_sign_in(box, page) else 0
        before = [other for other in candidates if other.order < selector.anchor.order]
        is_passed_over = asks_something_else(box) and not all(map(asks_something_else, candidates))
        return named + points_for((2, box in before[-1:]), (-4, is_passed_over))

    return clear_winner(candidates, score)


def asks_something_else(box: Control) -> bool:
    about = said(box) | concepts(box.caption)
    return bool(about & {"company", "code", "card"}) and not about & WHO


def _is_all_that_a_sign_in_asks(box: Control, page: Page) -> bool:
    """Whether it is the page's one box, under a heading that says to sign in, and not for a workspace or a code."""
    is_alone = [one for one in page.controls if one.editable and one.role != "searchbox"] == [box]
    is_for_a_code = box.autocomplete == "one-time-code" or (box in code_boxes(page) and not other_words(box.name))
    is_for_more = is_for_a_code or bool(said(box) & {"company", "phone", "password", "message", "chat"})
    return is_alone and bool(box.name) and not is_for_more and "sign_in" in concepts(heading_over(page, box))


def _starts_a_sign_in(box: Control, page: Page) -> bool:
    """Without a password box beside it, an email box may as well be a newsletter's."""
    if any(control.multiline for control in companions(page, box)):
        return False
    buttons = frozenset().union(*map(said, main_buttons(page, box)))
    around = " ".join([heading_over(page, box), page.title, page.url])
    welcomes = "sign_in" in concepts(around) or re.search(r"welcome back|\bauth", around, re.IGNORECASE)
    alone = len(page.controls) <= _SIGN_IN_PAGE_CONTROLS and not any("sign_in" in said(one) for one in page.controls)
    return "sign_in" in buttons or bool(buttons & GOES_ON and (welcomes or alone or "username" in box.autocomplete))


def code(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    return next((box for box in code_boxes(page)[:1] if box in candidates), None)


def submit(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    assert selector.anchor
    anchor, main = selector.anchor, main_buttons(page, selector.anchor)

    def score(button: Control) -> float:
        if through_another(button):
            return 1 if main == [button] else 0
        points = points_for(
            (3, said(button) & GOES_ON),
            (3, button.submits),
            (2, main == [button]),
            (1, hinted(button) & GOES_ON),
        )
        if not points:
            return 0
        return points + points_for((1, button.role == "button"), (1, button.order > anchor.order), (-3, button.href))

    return clear_winner(candidates, score)


def entry(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(control: Control) -> float:
        about = said(control)
        names_a_way = _THROUGH_ANOTHER.search(control.name)
        if len(control.name) > _LONGEST_ENTRY or not ("sign_in" in about or ("next" in about and names_a_way)):
            return 1 if not control.name and "sign_in" in hinted(control) | concepts(control.href) else 0
        if names_a_way:
            return 2 if through_another(control) else 6
        return 3 if other_words(control.name) else _PLAIN_ENTRY

    def rank(control: Control) -> float:
        points = score(control)
        return points + points_for((0.5, not control.covered)) if points else 0

    tied = tied_for_best(candidates, rank, margin=0.4)
    # A header and a hero often both say "Log in". Two providers are a real choice, and not ours.
    return tied[0] if len(tied) == 1 or (tied and score(tied[0]) >= _PLAIN_ENTRY) else None
