"""Finding a control, and clicking or typing as a person would."""

import contextlib
from collections.abc import Callable

from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.remote.webelement import WebElement

from monitor.browser.user_input import PICKED_TYPES
from monitor.domain.placeholders import names_in
from monitor.domain.site import origin_of
from monitor.export.runtime.browser import Chrome
from monitor.export.runtime.locator import Locator
from monitor.export.runtime.network import begin
from monitor.export.runtime.origins import is_trusted
from monitor.export.runtime.placeholders import reveal, scrub
from monitor.export.runtime.reading import controls, fitting, frames, glimpse, state
from monitor.export.runtime.scripts import CONTROLS, DOM, SELECT_ALL, SET_VALUE
from monitor.export.runtime.settings import SECRETS, SITE_CLOSERS
from monitor.export.runtime.text import label_of
from monitor.export.runtime.waiting import wait

MOST_LISTED, LONGEST_LISTED = 60, 100  # controls in a failure, and characters of each name
# What may be pressed to close an overlay.
DECLINES = ("reject all", "reject", "decline", "only necessary", "no thanks", "not now", "maybe later", "skip")
CLOSERS = (*DECLINES, "close", "dismiss", "got it", "×")


def find(page: Chrome, locator: Locator, then: Callable[[WebElement], None] = lambda _: None) -> WebElement:
    """Waits for the one enabled control that fits, and calls `then` with it once nothing covers it."""

    def ready() -> WebElement | None:
        found = fitting(page, locator)
        distinct = {one["href"] or one["element"] for one in found}  # links to one address are one control
        if len(distinct) != 1 or found[0]["disabled"]:
            return None
        try:
            then(found[0]["element"])
        except WebDriverException as error:
            if "click intercepted" not in str(error.msg):
                raise
            close_overlay(page)
            return None
        return found[0]["element"]

    def complaint() -> str:
        found = fitting(page, locator)
        if len(found) == 1:
            return f"{locator} is {'disabled' if found[0]['disabled'] else 'covered'}; the page shows {glimpse(page)}"
        css = "a, button, input, textarea, select, summary, [tabindex], [role=button], [contenteditable]"
        others = found or [one for _ in frames(page) for one in page.execute_script(DOM + CONTROLS, css)]
        lines = [f"\n  Locator({scrub(one['css'])!r}, {scrub(one['names'][0])[:LONGEST_LISTED]!r})" for one in others]
        return f"{len(found)} controls fit {locator}. The page has:{''.join(lines[:MOST_LISTED])}"

    return wait(page, ready, complaint)


def close_overlay(page: Chrome) -> None:
    for one in controls(page, "button, [role=button]", lambda one: one["floats"]):
        if one["on_top"] and any(label_of(name) in (*CLOSERS, *SITE_CLOSERS) for name in one["names"]):
            one["element"].click()
            return


def press_on(page: Chrome, locator: Locator) -> list[str]:
    """A real click. Gives the page's state just before it."""
    before: list[str] = []

    def press_it(element: WebElement) -> None:
        before[:] = state(page)
        found = fitting(page, locator)  # back to its frame
        begin(page)
        (found[0]["target"] if found else element).click()

    find(page, locator)
    for box, text in page.typed.items():  # a form that comes alive late wipes itself
        if any(not one["value"] for one in fitting(page, box)):
            type_into(page, box, text)
    page.typed.clear()
    find(page, locator, press_it)
    accept_dialog(page)
    return before


def submit(page: Chrome, button: Locator | None) -> None:
    if button:
        press_on(page, button)
    else:
        begin(page)
        webdriver.ActionChains(page).send_keys(webdriver.Keys.ENTER).perform()


def accept_dialog(page: Chrome) -> None:
    with contextlib.suppress(WebDriverException):  # there is seldom one
        page.switch_to.alert.accept()


def type_into(page: Chrome, locator: Locator, text: str) -> None:
    def enter(box: WebElement) -> None:
        check_trust(page, box, text)
        if box.get_property("type") in PICKED_TYPES:
            page.execute_script(SET_VALUE, box, reveal(text))
            return
        box.click()
        if not page.execute_script(SELECT_ALL, box):
            raise WebDriverException("the box did not take the focus")
        if text:
            page.execute_cdp_cmd("Input.insertText", {"text": reveal(text)})  # a new line must not submit it
        else:
            box.send_keys(webdriver.Keys.BACKSPACE)

    def kept() -> bool:
        wanted = label_of(reveal(text)).replace(" ", "")
        return all(label_of(one["value"]).replace(" ", "") == wanted for one in fitting(page, locator))

    page.box = find(page, locator, enter)
    wait(page, kept, lambda: f"{locator} does not keep what is typed into it")


def check_trust(page: Chrome, box: WebElement, text: str) -> None:
    secrets = names_in(text) & {*SECRETS, "totp"}
    address = page.execute_script("return location.href")  # a page can redefine `origin`, but not `location`
    if secrets and not is_trusted(address):
        raise AssertionError(f"the form is on {origin_of(address) or 'no site'}, where secrets may not be typed")
    if "password" in secrets and box.get_dom_attribute("type") != "password":
        raise AssertionError("the password is only typed into a password box")
