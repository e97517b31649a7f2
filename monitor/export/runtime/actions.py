"""The actions that a test's lines call."""

import functools
from collections.abc import Callable
from urllib.parse import urljoin

import pytest
from selenium import webdriver

from monitor.export.runtime.browser import Chrome
from monitor.export.runtime.locator import Locator
from monitor.export.runtime.network import begin
from monitor.export.runtime.origins import is_trusted
from monitor.export.runtime.placeholders import reveal, scrub
from monitor.export.runtime.reading import controls, fitting, glimpse, read, state
from monitor.export.runtime.scripts import CHOICE, DOM
from monitor.export.runtime.settings import FILES, TIMEOUT, URL
from monitor.export.runtime.text import contains, label_of
from monitor.export.runtime.user_input import accept_dialog, find, press_on, type_into
from monitor.export.runtime.waiting import settle, wait

LEAST_LOAD_TIMEOUT = 30  # seconds


def action(function: Callable[..., None]) -> Callable[..., None]:
    """Gives an action its `timeout`, and makes its failure one message with no secret in it."""

    @functools.wraps(function)
    def run(page: Chrome, *args: object, timeout: float = TIMEOUT, **options: object) -> None:
        __tracebackhide__ = True
        page.timeout = timeout
        try:
            return function(page, *args, **options)
        except Exception as error:  # a traceback could show what was being typed
            problem = scrub(getattr(error, "msg", None) or str(error))
        page.requests = {}  # so that a cleanup does not wait for them
        pytest.fail(problem)

    return run


@action
def visit(page: Chrome, address: str) -> None:
    url = urljoin(URL, reveal(address))
    if not is_trusted(url):
        raise AssertionError(f"{address} is not on a trusted origin")
    page.set_page_load_timeout(max(page.timeout, LEAST_LOAD_TIMEOUT))
    begin(page)
    page.get(url)
    wait(page, lambda: read(page) or controls(page, "input, button, img, canvas"), lambda: "the page is blank")
    page.switch_to.default_content()
    status = page.execute_script("return performance.getEntriesByType('navigation')[0].responseStatus")
    if status >= 400 and not controls(page, "[type=password]"):
        raise AssertionError(f"the page answers {status}, and shows {glimpse(page)}")


@action
def click(page: Chrome, locator: Locator) -> None:
    before = press_on(page, locator)
    wait(page, lambda: page.requests or state(page) != before, lambda: f"nothing happens on clicking {locator}")
    settle(page)


@action
def fill(page: Chrome, locator: Locator, text: str) -> None:
    type_into(page, locator, text)
    if text in ("{{ username }}", "{{ password }}"):
        page.typed[locator] = text


@action
def select(page: Chrome, locator: Locator, option: str) -> None:
    option, picker = reveal(option), find(page, locator)
    is_native = picker.tag_name == "select"
    if not is_native:
        press_on(page, locator)

    def choose() -> bool:
        if is_native:
            options = picker.find_elements("css selector", "option:enabled")
            offered = [(one, str(one.get_property("label"))) for one in options]
        else:
            css = "[role=option], [role=menuitem], [role=menuitemradio]"
            offered = [(one["element"], one["names"][0]) for one in controls(page, css)]
        exact = [element for element, name in offered if label_of(name) == label_of(option)]
        fits = exact or [element for element, name in offered if contains(name, option)]
        if len(fits) == 1:
            fits[0].click()
        return len(fits) == 1

    def is_chosen() -> bool:
        # Its name may have been its last choice.
        now = fitting(page, locator) or controls(page, locator.css, lambda one: one["element"] == picker)
        return any(contains(page.execute_script(DOM + CHOICE, one["element"]), option) for one in now)

    begin(page)
    wait(page, choose, lambda: f"{locator} does not offer one option called {option!r}")
    settle(page)
    wait(page, is_chosen, lambda: f"{locator} does not show {option!r} after it was chosen")


@action
def tick(page: Chrome, locator: Locator) -> None:
    def is_ticked() -> bool:
        return any(one["ticked"] for one in fitting(page, locator))

    find(page, locator)
    if not is_ticked():
        press_on(page, locator)
        settle(page)
        wait(page, is_ticked, lambda: f"{locator} does not stay ticked")


@action
def press(page: Chrome, *keys: str) -> None:
    """The keys are held down in turn, then let go."""
    chain = webdriver.ActionChains(page, duration=0)
    for key in keys:
        chain.key_down(key)
    for key in reversed(keys):
        chain.key_up(key)
    begin(page)
    chain.perform()
    accept_dialog(page)
    settle(page)


@action
def upload(page: Chrome, locator: Locator, path: str) -> None:
    box = find(page, locator)
    begin(page)
    box.send_keys(str((FILES / reveal(path)).resolve(strict=True)))
    settle(page)


@action
def download(page: Chrome, locator: Locator) -> None:
    def arrived() -> bool:
        new = set(page.downloads.glob("[!.]*")) - earlier
        return any(file.suffix != ".crdownload" and file.stat().st_size for file in new)

    earlier = set(page.downloads.iterdir())
    press_on(page, locator)
    wait(page, arrived, lambda: f"{locator} gave no file, or an empty one")
