"""What the page shows: its text and its controls."""

from collections.abc import Callable, Iterator
from typing import TypedDict

from selenium.webdriver.remote.webelement import WebElement

from monitor.export.runtime.browser import Chrome
from monitor.export.runtime.locator import Locator
from monitor.export.runtime.placeholders import reveal, scrub
from monitor.export.runtime.scripts import CONTROLS, DOM, READ, ROW, STATE
from monitor.export.runtime.text import contains, label_of

NAME_COMPARED = 80  # characters: a long name was cut short when it was learned
QUOTE_LENGTH = 300


class ElementInfo(TypedDict):
    element: WebElement
    target: WebElement  # what to click: a styled checkbox hides its input and shows its label
    css: str
    names: list[str]
    href: str
    value: str
    ticked: bool
    disabled: bool
    floats: bool
    on_top: bool


def frames(page: Chrome, top: bool = True) -> Iterator[None]:
    """Enters each frame of the newest window in turn."""
    if top:
        page.switch_to.window(page.window_handles[-1])
    yield
    for frame in page.execute_script(DOM + "return all('iframe').filter(shows)"):
        page.switch_to.frame(frame)
        yield from frames(page, top=False)
        page.switch_to.parent_frame()


def read(page: Chrome, marking: str | None = None) -> list[str]:
    """The visible lines. With `marking`, each starts with ">" if it is in an element that fits that CSS."""
    return [line for _ in frames(page) for line in page.execute_script(DOM + READ, marking)]


def state(page: Chrome) -> list[str]:
    return [page.execute_script(DOM + STATE) for _ in frames(page)]


def cite(text: str) -> str:
    return repr(scrub(text)[:QUOTE_LENGTH])


def glimpse(page: Chrome) -> str:
    return cite(" / ".join(read(page)))


def controls(page: Chrome, css: str, keep: Callable[[ElementInfo], bool] = bool, nth: int = 0) -> list[ElementInfo]:
    """The visible ones, from the first frame in which any are left. The browser stays in that frame."""
    for _ in frames(page):
        kept = list(filter(keep, page.execute_script(DOM + CONTROLS, css)))
        if found := kept[nth - 1 : nth] if nth else kept:
            return found
    return []


def fitting(page: Chrome, locator: Locator) -> list[ElementInfo]:
    def fits(one: ElementInfo) -> bool:
        labels = [label_of(name)[:NAME_COMPARED] for name in one["names"]]
        if locator.name is not None and label_of(reveal(locator.name))[:NAME_COMPARED] not in labels:
            return False
        row = locator.within and reveal(locator.within)
        return not row or any(contains(text, row) for text in page.execute_script(DOM + ROW, one["element"]))

    return controls(page, locator.css, fits, locator.nth or 0)
