#!/bin/sh
# Make sure that there is a Chromium or Chrome, and a driver of the same major version.
set -eu
. scripts/common.sh

# The first of these programs that runs. Snaps do not count: they cannot see the temporary
# folders that a run uses, and without snapd Ubuntu's packages are only stubs.
first_working() {
    for name in "$@"; do
        path=$(command -v "$name") || continue
        case $path in /snap/*) continue ;; esac
        if ! head -c 4096 "$path" | grep -qa /snap/bin && "$path" --version >/dev/null 2>&1; then
            echo "$path"
            return
        fi
    done
}

find_browser() {
    first_working chromium chromium-browser google-chrome google-chrome-stable \
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" \
        "$HOME/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
}

major_version() {
    "$1" --version 2>/dev/null | grep -Eo '[0-9]+\.[0-9]+\.[0-9]+' | head -n 1 | cut -d . -f 1
}

has_driver() {
    driver=$(first_working chromedriver)
    [ -n "$driver" ] && [ "$(major_version "$driver")" = "$(major_version "$browser")" ]
}

apt_has_chromium() {
    apt-cache policy chromium-driver | grep -q 'Candidate: [0-9]'
}

install_browser() {
    command -v apt-get >/dev/null || fail "No browser found. Install Google Chrome or Chromium, then try again."
    apt_update
    if apt_has_chromium; then
        apt_install chromium chromium-driver chromium-sandbox fonts-liberation
        return
    fi
    echo "This system has Chromium only as a snap, so Google's Chrome package is used instead."
    apt_install ca-certificates curl
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    chmod a+rx "$folder" # apt reads the file as another user
    curl -fsSL -o "$folder/chrome.deb" \
        "https://dl.google.com/linux/direct/google-chrome-stable_current_$(dpkg --print-architecture).deb" ||
        fail "Chrome could not be downloaded. Install Chrome or a Chromium that is not a snap, then try again."
    apt_install "$folder/chrome.deb"
}

install_driver() {
    rm -f .venv/bin/chromedriver # fetched for an earlier version of the browser
    has_driver && return
    if command -v dpkg >/dev/null && dpkg -S "$browser" 2>/dev/null | grep -q '^chromium:'; then
        apt_update
        apt_install chromium chromium-driver
        return
    fi
    echo "Fetching the driver for $browser with Selenium Manager."
    driver=$(SE_AVOID_STATS=true .venv/bin/python -c '
import sys
from selenium.webdriver.common.selenium_manager import SeleniumManager
options = ["--browser", "chrome", "--browser-path", sys.argv[1], "--skip-driver-in-path"]
print(SeleniumManager().binary_paths(options)["driver_path"])' "$browser") ||
        fail "No driver could be fetched. Put the chromedriver for your browser's version on PATH, then try again."
    ln -s "$driver" .venv/bin/chromedriver
}

[ -n "$(find_browser)" ] || install_browser
browser=$(find_browser)
[ -n "$browser" ] || fail "A browser was installed, but it does not start. Run it with --version to see why."
[ "${1:-}" != --skip-driver ] || exit 0 # fetching one takes the Selenium in .venv
has_driver || install_driver

# A run takes the first chromium on PATH, which beside Google's package may be the snap.
case $browser in
*/google-chrome*) ln -sf "$browser" .venv/bin/chromium ;;
esac
