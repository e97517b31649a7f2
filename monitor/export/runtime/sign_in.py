"""One-time codes, and telling that a sign-in worked."""

import re
import time

import pyotp

from monitor.export.runtime.actions import action
from monitor.export.runtime.browser import Chrome
from monitor.export.runtime.locator import Locator
from monitor.export.runtime.network import begin
from monitor.export.runtime.origins import is_home
from monitor.export.runtime.placeholders import reveal, scrub
from monitor.export.runtime.reading import controls, glimpse, read
from monitor.export.runtime.text import label_of
from monitor.export.runtime.user_input import check_trust, find, submit
from monitor.export.runtime.waiting import POLL, settle, wait

CODE_MARGIN = 4  # seconds that a code must still have, to reach the site in time
USED_CODES: set[str] = set()
ERROR_PAGE_LENGTH = 300  # a longer page only happens to mention an error
SIGNED_IN_FOR = 0.5  # seconds


@action
def type_code(page: Chrome, locator: Locator) -> None:
    find(page, locator)
    code = new_code()
    page.box = find(page, locator)
    check_trust(page, page.box, "{{ totp }}")
    begin(page)
    page.box.send_keys(code)  # key by key, for forms with a box per digit
    settle(page)


@action
def enter_code(page: Chrome, locator: Locator, button: Locator | None = None) -> None:
    type_code(page, locator, timeout=page.timeout)
    if not page.requests and is_asking(page):  # else it has sent itself
        submit(page, button)
        settle(page)


def new_code() -> str:
    """Sites refuse a code twice, and one that runs out on the way."""
    secret = reveal("{{ totp_secret }}")
    is_uri = secret.lower().startswith("otpauth://")
    codes = pyotp.parse_uri(secret) if is_uri else pyotp.TOTP(re.sub(r"[\s=-]", "", secret))
    if not isinstance(codes, pyotp.TOTP):
        raise AssertionError("the secret is not for time-based codes")
    while (code := codes.now()) in USED_CODES or code != codes.at(int(time.time()) + CODE_MARGIN):
        time.sleep(POLL)
    USED_CODES.add(code)
    return code


@action
def expect_signed_in(page: Chrome, proven_later: bool = False) -> None:
    """The form has gone, and the site shows an account, unless a later step is the proof of that."""

    def signed_in() -> bool:
        if not read(page) or not is_home(page.current_url) or is_asking(page):
            return False
        buttons = controls(page, "a, button, [role=button], [type=submit]")
        names = [label_of(name) for one in buttons for name in one["names"]]
        if any(re.search(r"\b(sign|log) ?(out|off)\b", name) for name in names):
            return True
        if controls(page, "[type=password]") or any(re.fullmatch("(sign|log) ?(in|on)", name) for name in names):
            return False
        shown = "\n".join(read(page))
        if len(shown) < ERROR_PAGE_LENGTH and re.search("(?i)error|went wrong|unavailable|maintenance|denied", shown):
            return False
        has_account = any(re.search(r"\b(account|profile|user menu)\b", name) for name in names)
        is_named = "{{ username }}" in scrub(shown) and len(names) > 1
        has_editor = bool(controls(page, "textarea, [contenteditable]"))
        return has_account or is_named or has_editor or (proven_later and bool(names))

    wait(
        page, signed_in, lambda: f"nothing shows that signing in worked; the page shows {glimpse(page)}", SIGNED_IN_FOR
    )


def is_asking(page: Chrome) -> bool:
    """Whether the box that was last typed into is still showing."""
    return bool(controls(page, "input", lambda one: one["element"] == page.box))
