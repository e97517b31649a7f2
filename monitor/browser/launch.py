"""Starts Chromium through Selenium, in an environment that has none of the monitor's secrets.

The driver is then needed only to send files to a remote browser, and to end the session.
"""

import base64
import contextlib
import io
import logging
import os
import re
import shutil
import sys
import urllib.request
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import urllib3
import websocket
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.command import Command
from selenium.webdriver.remote.remote_connection import RemoteConnection

from monitor.browser.devtools import BrowserFailed, CommandFailed, Connection, Unresponsive
from monitor.browser.targets import Contexts
from monitor.browser.window import CleanWindow
from monitor.domain.proxies import Proxies
from monitor.domain.site import DESKTOP, Device, Proxy, is_loopback

# Whole names only: a prefix such as CHROME_ would let CHROME_STORE_TOKEN through.
_NEEDED = {
    "programs and libraries": "PATH LD_LIBRARY_PATH USER LOGNAME",
    "folders": "HOME TMPDIR TMP TEMP CHROME_CONFIG_HOME XDG_CACHE_HOME XDG_CONFIG_DIRS XDG_CONFIG_HOME XDG_DATA_DIRS "
    "XDG_DATA_HOME XDG_RUNTIME_DIR",
    "language and time": "LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME "
    "LOCALE_ARCHIVE TZ TZDIR",
    "the desktop": "DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS DESKTOP_SESSION KDE_SESSION_VERSION "
    "XDG_CURRENT_DESKTOP XDG_SESSION_TYPE",
    "fonts": "FONTCONFIG_FILE FONTCONFIG_PATH FONTCONFIG_SYSROOT",
    "the sandbox and the log": "CHROME_DEVEL_SANDBOX CHROME_LOG_FILE",
    "proxies": "ALL_PROXY AUTO_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY SOCKS_SERVER SOCKS_VERSION",
    "certificates": "SSL_CERT_DIR SSL_CERT_FILE NIX_SSL_CERT_FILE NSS_DEFAULT_DB_TYPE",
}
_ALLOWED = tuple(name for names in _NEEDED.values() for name in names.split())  # in either letter case
_PROXY_ACCOUNT = r"^(\w+://)?.*@"


def browser_environment(own: Mapping[str, str]) -> dict[str, str]:
    kept = {"PATH": os.defpath}  # Selenium takes an empty environment to mean all of ours
    for name, value in own.items():
        if name.upper() in _ALLOWED:
            # Chromium ignores the account in a proxy's address.
            kept[name] = re.sub(_PROXY_ACCOUNT, r"\1", value) if name.upper().endswith("_PROXY") else value
    return kept


def proxy_switches(proxies: Proxies) -> list[str]:
    """Returns switches for the proxies, which outrank Chromium's own way of reading their variables."""
    if not proxies.by_scheme:
        return []
    servers = [f"{scheme}={_for_a_switch(url)}" for scheme, url in proxies.by_scheme.items()]
    bypasses = [bypass.for_chromium() for bypass in proxies.bypasses]
    return [f"--proxy-server={';'.join(servers)}", f"--proxy-bypass-list={';'.join(bypasses)}"]


def _for_a_switch(url: str) -> str:
    """Drops the account, since anybody on the machine can read a switch, and a final slash, which Chromium rejects."""
    return re.sub(_PROXY_ACCOUNT, r"\1", url.strip()).rstrip("/")


def keep_the_driver_off_proxies() -> None:
    """Adds loopback to `no_proxy`, or Selenium would send its commands, and whatever is typed, to `http_proxy`."""
    named = urllib.request.getproxies_environment()
    entries = [entry.strip() for entry in named.get("no", "").split(",") if entry.strip()]
    if named.keys() & {"http", "https"} and "*" not in entries:
        os.environ["no_proxy"] = ",".join(dict.fromkeys([*entries, "localhost", "127.0.0.1"]))


OLDEST_CHROMIUM = 142  # a cautious floor: the tests run only on a later one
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
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,"
    # These start a spare process for each cookie jar, and rebuild the frame for each document.
    "SpareRendererForSitePerProcess,RenderDocument,"
    # In a process of its own, a sandboxed frame with `srcdoc` would send requests before they could be stopped.
    "IsolateSandboxedIframes",
    "--window-size=1280,1000",
]
# A page may have the browser fetch a link as soon as it is pressed, and such a request cannot be held back.
_NO_PRELOADING = {"net.network_prediction_options": 2}
_OWN_PROXY = ("--proxy-server", "--proxy-pac-url", "--proxy-auto-detect", "--no-proxy-server")
_BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
# Selenium lets the errors of its own HTTP library through.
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
        """Starts the browser. `ca` are more authorities to trust, in base64, and they hold for every window."""
        logging.getLogger("selenium").setLevel(logging.WARNING)  # its debug lines hold whatever is typed
        os.environ.pop("SE_DEBUG", None)
        os.environ.setdefault("SE_AVOID_STATS", "true")
        keep_the_driver_off_proxies()
        has_its_own_way_out = remote_url or any(arg.startswith(_OWN_PROXY) for arg in args)
        proxies = [] if has_its_own_way_out else proxy_switches(Proxies.of_environment())
        options = _options([*_QUIET, *(["--headless=new"] if headless else []), *proxies, *args])
        preferences: dict[str, object] = dict(_NO_PRELOADING)
        if ca:  # as a preference, since the switches that accept a certificate also stop checking its name and dates
            preferences["certificates.ca_certificates"] = list(ca)
        options.add_experimental_option("prefs", preferences)
        self.remote = bool(remote_url)
        self._headless = headless
        self._spare: CleanWindow | None = None
        self._copies: dict[tuple[Path, int], str] = {}
        try:
            with contextlib.ExitStack() as on_failure:
                self._driver = _remote(options, remote_url) if remote_url else _local(options, binary, driver)
                on_failure.callback(self._driver.quit)
                self.version = str(self._driver.caps.get("browserVersion", "unknown"))
                self.connection = Connection(self._devtools_url(remote_url))
                on_failure.callback(self.connection.close)
                self._contexts = Contexts(self.connection)
                on_failure.pop_all()
        except (*_DRIVER_ERRORS, CommandFailed, Unresponsive) as error:
            raise BrowserFailed(f"the browser did not start ({_reason(error)})") from None

    def prepare_window(self) -> None:
        """Makes the next attempt's window while the worker is idle. If that fails, the attempt will say why."""
        with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
            self._spare = self._spare or self.new_window(None, DESKTOP)

    def take_window(self, proxy: Proxy | None, device: Device) -> CleanWindow:
        if proxy or device != DESKTOP:
            return self.new_window(proxy, device)
        spare, self._spare = self._spare, None
        return spare or self.new_window(proxy, device)

    def new_window(self, proxy: Proxy | None, device: Device) -> CleanWindow:
        if self._headless:  # on a screen, the browser would quit with its last window
            self._contexts.close_other_windows()
        return CleanWindow(self._contexts, proxy, device)

    def _devtools_url(self, remote_url: str | None) -> str:
        """Selenium Grid passes the DevTools socket on, but a bare driver has it only on its own machine."""
        if url := self._driver.caps.get("se:cdp"):
            return str(url)
        address = self._driver.caps.get("goog:chromeOptions", {}).get("debuggerAddress")
        if not address or (remote_url and not is_loopback(remote_url)):
            raise ValueError(f"version {self.version} offers no DevTools socket here; use Selenium Grid with Chromium")
        with urllib3.PoolManager(timeout=20) as http:
            return str(http.request("GET", f"http://{address}/json/version").json()["webSocketDebuggerUrl"])

    def path_to(self, file: Path) -> str:
        """Returns where the browser can read this file. A remote one gets a copy, which lasts for its session."""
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
        """Uploads a file, with a command that Selenium Grid and a bare driver have at different addresses."""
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
    """Packs a file as WebDriver's upload command takes it."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.write(file, file.name)
    return base64.b64encode(packed.getvalue()).decode()


def _options(args: list[str]) -> webdriver.ChromeOptions:
    options = webdriver.ChromeOptions()
    # With the pop-up blocker on, a new window is always one that a click asked for.
    options.add_experimental_option("excludeSwitches", ["disable-popup-blocking"])
    for argument in args:
        options.add_argument(argument)
    return options


def _local(options: webdriver.ChromeOptions, binary: str | None, driver: str | None) -> webdriver.Remote:
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root without it
    if sys.platform == "linux":  # where the network's own process has no sandbox, and so only costs memory
        options.add_argument("--enable-features=NetworkServiceInProcess2")
    if binary := binary or next(filter(None, map(shutil.which, _BROWSER_NAMES)), None):
        options.binary_location = binary
    service = webdriver.ChromeService(driver or shutil.which("chromedriver"), env=browser_environment(os.environ))
    return webdriver.Chrome(options, service)


def _remote(options: webdriver.ChromeOptions, url: str) -> webdriver.Remote:
    return webdriver.Remote(url, options=options, client_config=ClientConfig(url, timeout=60))
