"""What a page shows of being signed in, or out."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from monitor.domain.page import Control, Page
from monitor.domain.placeholders import placeholder
from monitor.domain.session import FormPart, KnownForm
from monitor.domain.text import excerpt, tidy, words
from monitor.domain.traffic import Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.engine.triage import APP_CONTROLS, FEW_BLOCKS, bot_check, glimpse
from monitor.pilots import notices
from monitor.pilots.forms import code_boxes, main_buttons
from monitor.pilots.meaning import DESTRUCTIVE, concepts, hinted, meant, said

_APP_ICONS = 3
_CONTROLS_WITH_A_GREETING = 2  # new ones, at least
_MARKS_KEPT = 8
_MARK_WORDS = 3  # at most
_LONGEST_NAME = 30  # characters, of a control that signs in or opens the account
_BLOCKS_AROUND_AN_ERROR = 2  # more are a page's content
_BESIDE_THE_FORM = 200  # pixels
_FRAME = ("nav", "aside", "header", "footer")
PASSKEY, EMAILED_CODE, EMAILED_LINK = "a passkey or security key", "a code sent by email", "a link sent by email"
_PROFILE_KEY = {PASSKEY: "passkey", EMAILED_CODE: "mailbox", EMAILED_LINK: "mailbox"}
# These only name the cause, once a sign-in has got nowhere.
_OTHER_METHODS = {
    PASSKEY: r"passkey|security key|webauthn|sicherheitsschlüssel",
    "a code sent by text message": r"\bsms\b|text(ed)? (message|you)|code\b.{0,30}\bto your (phone|mobile)",
    EMAILED_CODE: r"code\b.{0,40}(\be-?mail|inbox|@|username \}\})|e-?mailed\b.{0,30}\bcode",
    EMAILED_LINK: r"(magic|sign.?in|log.?in) ?link|(sent|send|e-?mail)\b.{0,30}\blink|check your (inbox|e-?mail)",
    "approval in another app": r"\bqr.code|push notification|approve\b.{0,40}\b(app|phone|device)",
    "a wallet or smart card": r"connect\b.{0,10}\bwallet|smart ?card|client certificate",
}


def form_remains(page: Page, submit: Interaction) -> bool:
    """Whether the sign-in form is still there. Signed-in pages have password boxes too, for keys and the like."""
    typed_into = {(box.name, box.field_name) for box in submit.before.controls if box.is_password and box.value}
    return any(
        (box.name, box.field_name) in typed_into or any("sign_in" in said(button) for button in main_buttons(page, box))
        for box in page.controls
        if box.is_password
    )


def known_form(page: Page, pressed: Control | None = None) -> KnownForm:
    """Describes the sign-in form by the boxes that were filled in or that take a password, and their button."""
    boxes = [box for box in page.controls if box.editable and (box.value or box.is_password)]
    parts = [*boxes, *main_buttons(page, boxes[-1])] if boxes else [pressed] if pressed else []
    return KnownForm(parts=_parts(parts))


def is_same_form(page: Page, form: KnownForm) -> bool:
    is_there = bool(form.parts) and set(form.parts) <= set(_parts(page.controls))
    return is_there and not any(map(_signs_out, page.controls))


def _parts(controls: Sequence[Control]) -> tuple[FormPart, ...]:
    return tuple(FormPart(control.name, control.field_name, control.type) for control in controls)


def asks_to_sign_in(page: Page, before: Sequence[Page] = ()) -> bool:
    return offers_sign_in(page, before) or any(control.is_password for control in page.controls)


def asks_for_the_form(interaction: Interaction) -> bool:
    """Whether the action was meant to sign out, or to open the sign-in page."""
    address = interaction.control.href if interaction.control else interaction.text
    path = urlsplit(address).path
    about = concepts(path) | (meant(interaction.control) if interaction.control else frozenset())
    return bool(about & (DESTRUCTIVE | {"sign_in"}))


def is_past_sign_in(page: Page, submit: Interaction) -> bool:
    """Whether the page has stopped asking for a password, a code or a bot check."""
    asks_for_code = bool(code_boxes(page)) and not any("sign_out" in said(control) for control in page.controls)
    return not (page.blank or form_remains(page, submit) or asks_for_code or bot_check(page))


def offers_sign_out(page: Page, before: Sequence[Page]) -> bool:
    return any(map(_signs_out, new_controls(page, before)))


def names_account(page: Page, before: Sequence[Page]) -> bool:
    """Whether there is a new sign-out or account control, or our own name on one or in the page's frame."""
    name = placeholder("username")
    new = new_controls(page, before)
    in_frame = bool(new) and any(name in block.text and block.region in _FRAME for block in page.blocks)
    return in_frame or any(_signs_out(control) or _is_account(control) or name in control.name for control in new)


def shows_account(page: Page, before: Sequence[Page], *, awaited: bool, has_session: bool = True) -> bool:
    """Whether the page looks signed in.

    `before` are pages seen while signed out, and `awaited` says that what the next step needs has newly appeared.
    """
    if offers_sign_out(page, before):
        return True
    if _complains(page, before) or offers_sign_in(page, before):
        return False
    # "We have written to you at ..." names us too.
    greets = any(placeholder("username") in block.text for block in page.blocks) and not other_method(page)
    if awaited or names_account(page, before):
        return True
    return greets and has_session and len(new_controls(page, before)) >= _CONTROLS_WITH_A_GREETING


def looks_like_an_app(page: Page, before: Sequence[Page]) -> bool:
    """Whether it is a new, working page with no sign-in. That weak sign is for apps that show only an icon."""
    new = new_controls(page, before)
    icons = [control for control in new if (control.icon or not words(control.name)) and not control.editable]
    is_rich = len(new) >= APP_CONTROLS or len(icons) >= _APP_ICONS
    is_stuck = asks_to_sign_in(page, before) or _complains(page, before) or _awaits_another_method(page)
    return is_rich and not is_stuck


def offers_sign_in(page: Page, before: Sequence[Page] = ()) -> bool:
    """Whether a control offers to sign in, by its words or by a link to where the form was."""
    forms = {earlier.url for earlier in before if any(box.is_password for box in earlier.controls)}
    forms = {urlsplit(url).path for url in forms if "sign_in" in concepts(urlsplit(url).path)}
    return any(
        not control.editable
        and len(control.name) <= _LONGEST_NAME
        and (said(control) - {"account", "sign_up"} == {"sign_in"} or _leads_to(control, forms))
        for control in page.controls
    )


def _leads_to(control: Control, paths: set[str]) -> bool:
    address = urlsplit(control.href)
    return address.path in paths and not address.fragment and not address.query and not _signs_out(control)


def new_controls(page: Page, before: Sequence[Page]) -> list[Control]:
    new = [{control.ref for control in page.controls_new_since(earlier)} for earlier in before]
    return [control for control in page.controls if all(control.ref in refs for refs in new)]


def members_only(page: Page, signed_out: Sequence[Page]) -> tuple[str, ...]:
    """Names the new controls that are likely to be there next time too: not titles, suggestions or counts."""
    short = [control for control in new_controls(page, signed_out) if len(control.name.split()) <= _MARK_WORDS]
    new = [control for control in short if not re.search(r"\d", control.name)]
    new.sort(key=lambda control: (not _signs_out(control), not _is_account(control), not control.region))
    return tuple(dict.fromkeys(map(_mark, new)))[:_MARKS_KEPT]


def still_shown(marks: Sequence[str], page: Page) -> tuple[str, ...]:
    """Returns the marks that the page shows, provided that the first and at least half of them are there."""
    shown = set(map(_mark, page.controls))
    kept = tuple(mark for mark in marks if mark in shown)
    return kept if kept and kept[0] == marks[0] and 2 * len(kept) >= len(marks) else ()


def _mark(control: Control) -> str:
    return excerpt(control.name, 60) or f"icon {control.icon}"


def offers_only_sign_out(page: Page, before: Sequence[Page]) -> bool:
    return all(map(_signs_out, new_controls(page, before)))


def lone_error(page: Page) -> str | None:
    """Returns the words of an error that stands where the app should be."""
    blocks = [block for block in page.blocks if block.region not in _FRAME and not block.in_control and not block.layer]
    controls = [control for control in page.controls if control.region not in _FRAME and not _signs_out(control)]
    errors = [block for block in blocks if block.alarming or notices.is_failure(block.text)]
    others = [block for block in blocks if block not in errors]
    has_text = len(others) > _BLOCKS_AROUND_AN_ERROR
    has_content = has_text or len(controls) >= APP_CONTROLS or any(control.editable for control in controls)
    is_banner = any(block.heading for block in others) and not any(block.heading for block in errors)
    return errors[0].text if errors and not has_content and not is_banner else None


def remark_beside_the_form(page: Page, submit: Interaction) -> str | None:
    boxes = [control for control in page.controls if control.editable]
    new = [block for block in page.blocks_new_since(submit.before) if not block.in_control]
    new = [block for block in new if len(block.text.split()) > 1]
    remarks = [block.text for block in new if any(block.box.gap(box.box) < _BESIDE_THE_FORM for box in boxes)]
    if len(remarks) != 1 or notices.is_failure(remarks[0]) or notices.is_progress(remarks[0]):
        return None
    return remarks[0]


def other_method(page: Page) -> str | None:
    """Returns the way of signing in that the page asks for, if that is not a password."""
    if any(block.alarming or notices.is_failure(block.text) for block in page.blocks):
        return None  # it may only be what is left of a broken page
    text = tidy(" | ".join([page.text, *(control.name for control in page.controls)]))
    return next((method for method, pattern in _OTHER_METHODS.items() if re.search(pattern, text)), None)


def names_method(control: Control, method: str) -> bool:
    return bool(re.search(_OTHER_METHODS[method], tidy(control.name)))


def unsupported(method: str, page: Page) -> Finding:
    description = f"The monitor cannot sign in: the site asks for {method}. The site may be fine."
    description += (
        f" To sign in that way, add `{_PROFILE_KEY[method]}` to the profile." if method in _PROFILE_KEY else ""
    )
    return Finding(Cause.UNSUPPORTED_LOGIN, description, "a form for a password", glimpse(page))


def _awaits_another_method(page: Page) -> bool:
    """Whether the page asks for such a way and has little else, though it may have a whole footer."""
    return is_bare(page) and bool(other_method(page))


def is_bare(page: Page) -> bool:
    return sum(control.region not in _FRAME for control in page.controls) < APP_CONTROLS


def _signs_out(control: Control) -> bool:
    return "sign_out" in said(control) | concepts(control.href.partition("?")[0].rpartition("//")[2].partition("/")[2])


def _is_account(control: Control) -> bool:
    short = said(control) if len(control.name) <= _LONGEST_NAME else frozenset()
    about = short | (hinted(control) if control.role != "link" else frozenset())
    return not control.editable and bool(about & {"account", "sign_out"}) and "sign_up" not in about


def _complains(page: Page, before: Sequence[Page]) -> bool:
    """Whether a new failure or refusal is prominent. On a full page, a banner is about something else."""
    new = page.blocks_new_since(before[-1])
    prominent = [block.text for block in new if block.heading or len(new) < FEW_BLOCKS]
    return any(notices.is_failure(text) or notices.is_refusal(text) for text in prominent)
