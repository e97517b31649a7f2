"""The environment that Chromium and its driver get. The monitor's own is full of secrets."""

import os
import re
import urllib.request
from collections.abc import Mapping

from monitor.domain.proxies import Proxies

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
ALLOWED = tuple(name for names in _NEEDED.values() for name in names.split())  # in either letter case
PROXY_ACCOUNT = r"^(\w+://)?.*@"


def browser_environment(own: Mapping[str, str]) -> dict[str, str]:
    kept = {"PATH": os.defpath}  # Selenium takes an empty environment to mean all of ours
    for name, value in own.items():
        if name.upper() in ALLOWED:
            # Chromium ignores the account in a proxy's address.
            kept[name] = re.sub(PROXY_ACCOUNT, r"\1", value) if name.upper().endswith("_PROXY") else value
    return kept


def proxy_switches(proxies: Proxies) -> list[str]:
    """Chromium has its own way of reading the proxies' variables, and these switches outrank it."""
    if not proxies.by_scheme:
        return []
    servers = [f"{scheme}={_for_a_switch(url)}" for scheme, url in proxies.by_scheme.items()]
    bypasses = [bypass.for_chromium() for bypass in proxies.bypasses]
    return [f"--proxy-server={';'.join(servers)}", f"--proxy-bypass-list={';'.join(bypasses)}"]


def _for_a_switch(url: str) -> str:
    """Anybody on the machine can read a switch, and Chromium ignores a proxy whose address ends in a slash."""
    return re.sub(PROXY_ACCOUNT, r"\1", url.strip()).rstrip("/")


def keep_the_driver_off_proxies() -> None:
    """Selenium and its sockets would send even loopback to `http_proxy`, and with it whatever is typed."""
    named = urllib.request.getproxies_environment()
    entries = [entry.strip() for entry in named.get("no", "").split(",") if entry.strip()]
    if named.keys() & {"http", "https"} and "*" not in entries:
        os.environ["no_proxy"] = ",".join(dict.fromkeys([*entries, "localhost", "127.0.0.1"]))
