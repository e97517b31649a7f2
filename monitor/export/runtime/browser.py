"""The browser that a test is given."""

import logging
import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.remote.webelement import WebElement

from monitor.browser.launch import browser_environment
from monitor.export.runtime.locator import Locator
from monitor.export.runtime.settings import SECRETS

WINDOWS_NEEDS = ("SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMFILES", "PROGRAMDATA", "USERPROFILE", "APPDATA", "LOCALAPPDATA")


@dataclass
class TrackedRequest:
    line: str
    answered: bool = False
    ended: bool = False


class Chrome(webdriver.Chrome):
    timeout: float  # of the action in progress
    downloads: Path
    requests: dict[str, TrackedRequest]  # the last action's navigations and writes
    typed: dict[Locator, str]  # into a sign-in form that has not been sent
    box: WebElement | None = None  # the last that was typed into
    acted_at: float | None = None


@pytest.fixture
def page(tmp_path: Path) -> Iterator[Chrome]:
    """A new Chromium or Chrome, with empty cookies and storage."""
    if unset := [variable for variable in SECRETS.values() if not os.environ.get(variable)]:
        pytest.fail(f"set {' and '.join(unset)} in the environment", pytrace=False)
    logging.getLogger("selenium").setLevel(logging.WARNING)  # its debug lines hold whatever is typed
    os.environ.pop("SE_DEBUG", None)
    options = webdriver.ChromeOptions()
    options.binary_location = os.environ.get("CHROME_BINARY") or shutil.which("chromium") or ""
    options.set_capability("goog:loggingPrefs", {"performance": "ALL"})
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    options.arguments.extend(["--window-size=1280,1000", *shlex.split(os.environ.get("CHROME_ARGS", ""))])
    # Even headless, the address bar's pop-ups would be loaded, which slows the start.
    options.add_argument("--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI")
    if not os.environ.get("HEADED"):
        options.add_argument("--headless=new")
    if os.name == "posix" and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root without it
    inherited = browser_environment(os.environ) | {key: os.environ[key] for key in WINDOWS_NEEDS if key in os.environ}
    service = webdriver.ChromeService(os.environ.get("CHROMEDRIVER") or shutil.which("chromedriver"), env=inherited)
    with Chrome(options, service) as browser:
        browser.downloads, browser.requests, browser.typed = tmp_path, {}, {}
        yield browser
