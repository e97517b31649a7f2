"""Closing what covers the page, by the least committing way out that it offers."""

import re
from collections import Counter
from collections.abc import Sequence

from monitor.checks.forms import is_button
from monitor.checks.meaning import CONSEQUENTIAL, concepts, hinted, other_words, said
from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.site import origin_of
from monitor.domain.text import words
from monitor.domain.traffic import Interaction
from monitor.pilots.ranking import same_thing
from monitor.pilots.selector import Selector

_CROSS = re.compile(r"[×✕✖✗⨯╳xX]")
_PUTS_OFF = re.compile(r"later|not now|thank|skip|don.t show|später|überspringen|plus tard|tarde|omitir", re.IGNORECASE)
_PRIVACY = re.compile(r"privac|personal (data|information)|datenschutz|confidentialit|vie privée", re.IGNORECASE)
_BUTTON_WORDS = 3  # at most, besides those that we know
_LONGEST_QUESTION = 400  # characters
_WIDEST_CROSS, _FROM_THE_CORNER = 56, 40  # pixels
_MIN_DIALOG_HEIGHT, _MAX_DIALOG_WIDTH = 100, 1200  # pixels


def dismiss(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    """`selector.anchor` is the control that is covered; without one, only a cookie notice is closed."""

    def score(control: Control) -> float:
        text = _question(control, page)
        is_consent = "cookies" in concepts(text[:2000])
        own_layer = selector.anchor is not None and control.layer == selector.anchor.layer
        is_to_be_closed = (selector.anchor or is_consent) and not own_layer
        if control.disabled or not is_to_be_closed:
            return 0
        if control.href and "#" not in control.href:  # it leads away, unless it records an agreement and comes back
            is_the_sites = origin_of(control.href) == control.origin
            return 0.5 if selector.anchor and is_the_sites and _is_the_only_way_on(control, text, page) else 0
        about = said(control) if len(other_words(control.name)) <= _BUTTON_WORDS else frozenset()
        # "Decline" may answer an invitation; "Not now" never commits to anything.
        is_about_tracking = is_consent or (_PRIVACY.search(text) and "terms" not in concepts(text))
        if "decline" in about and (is_about_tracking or _PUTS_OFF.search(control.name)):
            return 5
        if "close" in about or _CROSS.fullmatch(control.name) or (not control.name and "close" in hinted(control)):
            return 4
        if "cancel" in about:
            return 3
        # "OK" may be the answer to "Delete everything?".
        asks = len(text) < _LONGEST_QUESTION and concepts(text) & CONSEQUENTIAL and not is_consent
        if not asks and ("acknowledge" in about or (is_consent and "accept" in about)):
            return 2
        has_fields = any(other.editable and other.layer == control.layer for other in page.controls)
        only_goes_on = about and about <= {"next", "submit"} and len(words(control.name).split()) == 1
        if only_goes_on and not asks and not has_fields:
            return 1.5
        if not control.name and _in_the_corner(control, page):
            return 1
        return 0.7 if _is_the_only_way_on(control, text, page) else 0

    best = max(candidates, key=lambda control: (score(control), control.order))
    return best if score(best) else None


def agrees(control: Control) -> bool:
    return "accept" in said(control) and "decline" not in said(control)


def declined_in_vain(interactions: Sequence[Interaction], page: Page) -> frozenset[str]:
    """The buttons that decline cookies and have twice left their notice up, as on a wall that has to be agreed to."""
    presses = Counter(one.control.ref for one in interactions if one.control and one.job == Purpose.DISMISS)
    tried = [control for control in page.controls if presses[control.ref] > 1 and "decline" in said(control)]
    return frozenset(control.ref for control in tried if "cookies" in concepts(_question(control, page)))


def _is_the_only_way_on(control: Control, text: str, page: Page) -> bool:
    """Whether it agrees to what every customer has to: the overlay offers no other answer, and nothing is at stake."""
    others = [one for one in page.controls if one.layer == control.layer and not same_thing(control, one)]
    if not agrees(control) or len(other_words(control.name)) > _BUTTON_WORDS or any(one.editable for one in others):
        return False
    if "cookies" in concepts(text):
        return True
    # Notices say with whom they share data, and long terms mention everything.
    asked = text
    if len(text) >= _LONGEST_QUESTION:
        asked = " ".join(block.text for block in page.blocks if block.layer == control.layer and block.heading)
    for other in others:  # a way out that it offers is not what it asks
        asked = asked.replace(other.name, "", 1)
    if concepts(asked) & (CONSEQUENTIAL if "?" in asked else CONSEQUENTIAL - {"publish"}):
        return False
    answers = [one for one in others if is_button(one)]
    is_a_notice = "terms" in concepts(text) or bool(_PRIVACY.search(text))
    return not answers or (is_a_notice and not any("decline" in said(one) for one in answers))


def _question(control: Control, page: Page) -> str:
    """What its overlay says. Buttons that float by themselves belong to the overlay around them."""
    blocks = [block for block in page.blocks if block.layer == control.layer]
    if all(block.in_control for block in blocks):
        blocks = [block for block in page.blocks if block.layer in control.path]
    return " ".join(block.text for block in blocks)


def _in_the_corner(control: Control, page: Page) -> bool:
    """Where a dialog keeps its cross."""
    if control.box.right - control.box.left > _WIDEST_CROSS or not control.icon:
        return False
    panels = [page.nodes[node].box for node in control.path[control.path.index(control.layer) : -1]]
    return any(
        panel.right - control.box.right < _FROM_THE_CORNER and control.box.top - panel.top < _FROM_THE_CORNER
        for panel in panels
        if panel.bottom - panel.top > _MIN_DIALOG_HEIGHT and panel.right - panel.left < _MAX_DIALOG_WIDTH
    )
