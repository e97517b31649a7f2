"""Starting Chromium through Selenium."""

import base64
import contextlib
import io
import logging
import os
import shutil
import zipfile
from pathlib import Path
from typing import cast

import urllib3
import websocket
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.command import Command
from selenium.webdriver.remote.remote_connection import RemoteConnection

from monitor.browser.bidi import BidiConnection
from monitor.browser.environment import browser_environment, keep_the_driver_off_proxies, proxy_switches
from monitor.browser.errors import BrowserFailed, CommandFailed, Unresponsive
from monitor.browser.window import CleanWindow, open_clean_window
from monitor.domain.access import DESKTOP, Device, Proxy
from monitor.domain.proxies import Proxies
from monitor.domain.site import is_loopback

OLDEST_CHROMIUM = 142  # the first with `browser.setDownloadBehavior`, the newest BiDi command that we send
_QUIET = [
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--disable-smooth-scrolling",
    "--disable-component-extensions-with-background-pages",
    "--disable-features=Translate,OptimizationHints,MediaRouter,AutofillServerCommunication,BackForwardCache,"
    # Even headless, each new window would load its address bar's pop-ups: most of the cost of a clean cookie jar.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI",
    "--window-size=1280,1000",
]
_OWN_PROXY = ("--proxy-server", "--proxy-pac-url", "--proxy-auto-detect", "--no-proxy-server")
_BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
_DRIVER_ERRORS = (WebDriverException, urllib3.exceptions.HTTPError, websocket.WebSocketException, OSError, ValueError)


class Browser:
    """One running browser. Each attempt opens its own `Tab` in it."""

    def __init__(
        self,
        *,
        headless: bool = True,
        args: tuple[str, ...] = (),
        binary: str | None = None,
        driver: str | None = None,
        remote_url: str | None = None,
        ca: tuple[str, ...] = (),
    ) -> None:
        """`ca` are more authorities to trust, in base64. They hold for every window, so for one profile's alone."""
        logging.getLogger("selenium").setLevel(logging.WARNING)  # its debug lines hold whatever is typed
        os.environ.pop("SE_DEBUG", None)
        os.environ.setdefault("SE_AVOID_STATS", "true")
        keep_the_driver_off_proxies()
        has_its_own_way_out = remote_url or any(arg.startswith(_OWN_PROXY) for arg in args)
        proxies = [] if has_its_own_way_out else proxy_switches(Proxies.of_environment())
        options = _options([*_QUIET, *(["--headless=new"] if headless else []), *proxies, *args])
        if ca:
            options.add_experimental_option("prefs", {"certificates.ca_certificates": list(ca)})
        self.remote = bool(remote_url)
        self._is_on_this_machine = not remote_url or is_loopback(remote_url)
        self._spare: CleanWindow | None = None
        self._copies: dict[tuple[Path, int], str] = {}
        try:
            with contextlib.ExitStack() as on_failure:
                self._driver = _remote(options, remote_url) if remote_url else _local(options, binary, driver)
                on_failure.callback(self._driver.quit)
                self.version = str(self._driver.caps.get("browserVersion", "unknown"))
                socket = self._driver.caps.get("webSocketUrl")
                if not isinstance(socket, str):
                    raise ValueError(f"it offers no WebDriver BiDi; its version is {self.version}")
                self.connection = BidiConnection(socket)
                on_failure.pop_all()
        except _DRIVER_ERRORS as error:
            raise BrowserFailed(f"the browser did not start ({_reason(error)})") from None

    def prepare_window(self) -> None:
        """Make the next attempt's window while there is nothing else to do. If that fails, the attempt will say why."""
        with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
            self._spare = self._spare or open_clean_window(self.connection)

    def take_window(self, proxy: Proxy | None, device: Device) -> CleanWindow:
        if proxy or device != DESKTOP:
            return open_clean_window(self.connection, proxy, device)
        spare, self._spare = self._spare, None
        return spare or open_clean_window(self.connection)

    def open_devtools(self) -> BidiConnection:
        """Selenium Grid passes this socket on. A bare driver has it only on its own machine."""
        capabilities = self._driver.caps
        try:
            if not (url := capabilities.get("se:cdp")) and self._is_on_this_machine:
                address = capabilities["goog:chromeOptions"]["debuggerAddress"]
                version = urllib3.request("GET", f"http://{address}/json/version", timeout=20).json()
                url = version["webSocketDebuggerUrl"]
            if url:
                return BidiConnection(url)
        except _DRIVER_ERRORS:
            pass
        raise BrowserFailed("the browser's DevTools socket, which `headers` and `trace` need, could not be reached")

    def path_to(self, file: Path) -> str:
        """Where the browser can read this file. A remote one is sent a copy, which lasts as long as its session."""
        if not self.remote:
            return str(file)
        try:
            edition = (file, file.stat().st_ctime_ns)
            if edition not in self._copies:
                self._copies[edition] = self._send_file(_zipped(file))
        except _DRIVER_ERRORS as error:
            raise BrowserFailed(f"{file.name} could not be sent to the remote browser ({_reason(error)})") from None
        return self._copies[edition]

    def _send_file(self, zipped: str) -> str:
        """Selenium Grid and a bare driver have the same command at different addresses."""
        try:
            return str(self._driver.execute(Command.UPLOAD_FILE, {"file": zipped})["value"])
        except WebDriverException as error:
            if "unknown command" not in _reason(error):
                raise
        executor = cast(RemoteConnection, self._driver.command_executor)
        executor.add_command("uploadToDriver", "POST", "/session/$sessionId/file")  # type: ignore[no-untyped-call]
        return str(self._driver.execute("uploadToDriver", {"file": zipped})["value"])

    def close(self) -> None:
        self.connection.close()
        with contextlib.suppress(*_DRIVER_ERRORS):
            self._driver.quit()


def _reason(error: Exception) -> str:
    return (getattr(error, "msg", None) or str(error)).partition("\n")[0].partition("; For doc")[0]


def _zipped(file: Path) -> str:
    """As WebDriver's file command takes it."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.write(file, file.name)
    return base64.b64encode(packed.getvalue()).decode()


def _options(args: list[str]) -> webdriver.ChromeOptions:
    options = webdriver.ChromeOptions()
    options.enable_bidi = True
    options.set_capability("unhandledPromptBehavior", {"default": "ignore", "file": "dismiss"})  # the tab answers them
    # With the pop-up blocker on, a new window is always one that a click asked for.
    options.add_experimental_option("excludeSwitches", ["disable-popup-blocking"])
    for argument in args:
        options.add_argument(argument)
    return options


def _local(options: webdriver.ChromeOptions, binary: str | None, driver: str | None) -> webdriver.Remote:
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root without it
    if binary := binary or next(filter(None, map(shutil.which, _BROWSER_NAMES)), None):
        options.binary_location = binary
    service = webdriver.ChromeService(driver or shutil.which("chromedriver"), env=browser_environment(os.environ))
    return webdriver.Chrome(options, service)


def _remote(options: webdriver.ChromeOptions, url: str) -> webdriver.Remote:
    return webdriver.Remote(url, options=options, client_config=ClientConfig(url, timeout=60))
