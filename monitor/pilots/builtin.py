"""The pilot that needs no key knows how sign-ins, chats and overlays look in general, and passes when it is unsure."""

import re
from collections import Counter
from collections.abc import Sequence

from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.site import origin_of
from monitor.domain.text import words
from monitor.domain.traffic import Interaction
from monitor.pilots import labels
from monitor.pilots.forms import WHO, code_boxes, form_controls, heading_over, is_button, main_buttons
from monitor.pilots.meaning import (
    CONSEQUENTIAL,
    GOES_ON,
    actions,
    asked_for,
    concepts,
    hinted,
    meant,
    other_words,
    said,
)
from monitor.pilots.selector import LABELLED, Selector, clear_winner, points_for, same_thing, tied_for_best

_THROUGH_ANOTHER = re.compile(r"\b(with|using|via|mit|avec|con|com)\b", re.IGNORECASE)
_SIGN_IN_PAGE_CONTROLS = 8  # at most, on a page that is for nothing else
_LONGEST_ENTRY = 50  # characters
_PLAIN_ENTRY = 5  # points for "Log in" and no more


def through_another(control: Control) -> bool:
    """Says whether it names a provider, as "Continue with Acme ID" does and "Continue with email" does not."""
    return bool(_THROUGH_ANOTHER.search(control.name)) and not said(control) & {"email", "password", "user"}


def password(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    def score(box: Control) -> float:
        says_sign_in = any("sign_in" in said(button) for button in main_buttons(page, box))
        if asked_for(box) & {"instructions", "card"} and not says_sign_in:
            return 0  # an API key
        alone = sum(other.is_password for other in form_controls(page, box)) == 1  # a form with two changes a password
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
        about = asked_for(box)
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
    about = asked_for(box)
    return bool(about & {"company", "code", "card"}) and not about & WHO


def _is_all_that_a_sign_in_asks(box: Control, page: Page) -> bool:
    """Says whether it is the page's one box, under a heading about signing in, and not for a workspace or a code."""
    is_alone = [other for other in page.controls if other.editable and other.role != "searchbox"] == [box]
    is_for_a_code = box.autocomplete == "one-time-code" or (box in code_boxes(page) and not other_words(box.name))
    is_for_more = is_for_a_code or bool(said(box) & {"company", "phone", "password", "message", "chat"})
    return is_alone and bool(box.name) and not is_for_more and "sign_in" in concepts(heading_over(page, box))


def _starts_a_sign_in(box: Control, page: Page) -> bool:
    """Says whether a box with no password box beside it begins a sign-in. It may as well be a newsletter's."""
    if any(control.multiline for control in form_controls(page, box)):
        return False
    buttons = frozenset().union(*map(said, main_buttons(page, box)))
    around = " ".join([heading_over(page, box), page.title, page.url])
    welcomes = "sign_in" in concepts(around) or re.search(r"welcome back|\bauth", around, re.IGNORECASE)
    offers_a_sign_in = any("sign_in" in said(control) for control in page.controls)
    alone = len(page.controls) <= _SIGN_IN_PAGE_CONTROLS and not offers_a_sign_in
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
        named = asked_for(box)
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


_CROSS = re.compile(r"[×✕✖✗⨯╳xX]")
_PUTS_OFF = re.compile(r"later|not now|thank|skip|don.t show|später|überspringen|plus tard|tarde|omitir", re.IGNORECASE)
_PRIVACY = re.compile(r"privac|personal (data|information)|datenschutz|confidentialit|vie privée", re.IGNORECASE)
_BUTTON_WORDS = 3  # at most, besides those that we know
_LONGEST_QUESTION = 400  # characters
_WIDEST_CROSS, _FROM_THE_CORNER = 56, 40  # pixels
_MIN_DIALOG_HEIGHT, _MAX_DIALOG_WIDTH = 100, 1200  # pixels


def dismiss(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    """Finds what closes the overlay that covers `selector.anchor`. With no anchor, it closes only a cookie notice."""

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
    """Returns the buttons that decline cookies and have twice left their notice up, as on a consent wall."""
    presses = Counter(done.control.ref for done in interactions if done.control and done.job == Purpose.DISMISS)
    tried = [control for control in page.controls if presses[control.ref] > 1 and "decline" in said(control)]
    return frozenset(control.ref for control in tried if "cookies" in concepts(_question(control, page)))


def _is_the_only_way_on(control: Control, text: str, page: Page) -> bool:
    """Says whether it agrees to what every customer must: there is no other answer, and nothing is at stake."""
    others = [other for other in page.controls if other.layer == control.layer and not same_thing(control, other)]
    if not agrees(control) or len(other_words(control.name)) > _BUTTON_WORDS or any(other.editable for other in others):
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
    answers = [other for other in others if is_button(other)]
    is_a_notice = "terms" in concepts(text) or bool(_PRIVACY.search(text))
    return not answers or (is_a_notice and not any("decline" in said(answer) for answer in answers))


def _question(control: Control, page: Page) -> str:
    """Returns what its overlay says. Buttons that float by themselves belong to the overlay around them."""
    blocks = [block for block in page.blocks if block.layer == control.layer]
    if all(block.in_control for block in blocks):
        blocks = [block for block in page.blocks if block.layer in control.path]
    return " ".join(block.text for block in blocks)


def _in_the_corner(control: Control, page: Page) -> bool:
    """Says whether the control is where a dialog keeps its cross."""
    if control.box.right - control.box.left > _WIDEST_CROSS or not control.icon:
        return False
    panels = [page.nodes[node].box for node in control.path[control.path.index(control.layer) : -1]]
    return any(
        panel.right - control.box.right < _FROM_THE_CORNER and control.box.top - panel.top < _FROM_THE_CORNER
        for panel in panels
        if panel.bottom - panel.top > _MIN_DIALOG_HEIGHT and panel.right - panel.left < _MAX_DIALOG_WIDTH
    )


_FINDERS = {
    Purpose.ENTRY: entry,
    Purpose.USERNAME: username,
    Purpose.PASSWORD: password,
    Purpose.CODE: code,
    Purpose.SUBMIT: submit,
    Purpose.LAUNCHER: launcher,
    Purpose.MESSAGE: message_box,
    Purpose.SEND: send,
    Purpose.DISMISS: dismiss,
    **dict.fromkeys(LABELLED, labels.by_label),
}


def locate(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    finder = _FINDERS.get(selector.job)
    return finder(selector, candidates, page) if finder and candidates else None
