"""The status page, and the dashboard's page for speaking on it, in Chromium at desktop and phone widths."""

from datetime import UTC, datetime, timedelta

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from monitor.alerts.status_files import minute, write_files
from tests.web.serving import served

MARKUP = '<img src="x"> &amp; ' + "W" * 38


@pytest.fixture(params=[1280, 390])
def driver(browser, request):
    screen = {"width": request.param, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    yield browser
    assert browser.execute_script("return document.documentElement.scrollWidth") <= request.param
    assert not browser.find_elements(By.TAG_NAME, "img")
    browser.get("about:blank")


def shown(driver, selector):
    return [element.text for element in driver.find_elements(By.CSS_SELECTOR, selector) if element.is_displayed()]


def find(driver, selector):
    return driver.find_element(By.CSS_SELECTOR, selector)


def visit(project, driver):
    write_files(project.page(), project.root / "out")
    driver.get((project.root / "out/index.html").as_uri())


def test_the_headline_names_the_service_and_the_start_and_a_tap_reads_a_day(project, driver):
    project.services(**{MARKUP: "chat"})
    project.now = began = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) - timedelta(days=4)
    for day in ("." * 144, "." * 20 + "x" * 6 + "." * 118):
        project.runs(chat=day)
    project.now = since = datetime.now(UTC) - timedelta(minutes=20)
    project.runs(chat="xx")
    project.announce("update", MARKUP, f"{MARKUP}\nMore soon.")
    visit(project, driver)
    assert shown(driver, "h1") == [f"{MARKUP} is down\nsince {minute(since)}"]
    assert shown(driver, "#ongoing .updates p") == [f"{MARKUP}\nMore soon."]

    days = [day for day in driver.find_elements(By.CLASS_NAME, "day") if day.is_displayed()]
    assert len(days) == (30 if driver.execute_script("return innerWidth") == 390 else 90)
    [good, bad] = [find(driver, f".day.{kind}") for kind in ("up", "down")]
    height = "return parseFloat(getComputedStyle(arguments[0], '::before').height)"
    assert driver.execute_script(height, bad) >= 1.5 * driver.execute_script(height, good)
    assert bad.size["width"] >= 8 and bad.size["height"] >= 44
    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", bad)
    point = driver.execute_script("const {x, y} = arguments[0].getBoundingClientRect(); return {x: x+4, y: y+4}", bad)
    for kind, points in (("touchStart", [point]), ("touchEnd", [])):
        driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    day = began + timedelta(days=1)
    reading = f"{day.day} {day:%b}: down for 1h"
    WebDriverWait(driver, 30, 0.05).until(lambda _: shown(driver, ".day > span") == [reading])
    find(driver, "summary").click()
    assert reading in shown(driver, "details li")


def test_a_page_that_is_no_longer_replaced_says_so(project, driver):
    project.now = datetime.now(UTC) - timedelta(minutes=26)
    project.runs(chat=".")
    visit(project, driver)
    assert shown(driver, "h1") == ["This page is out of date"]


def submit(driver, act, outcome, **fields):
    form = find(driver, f"form:has([name=act][value={act}])")
    for name, value in fields.items():
        form.find_element(By.NAME, name).clear()
        form.find_element(By.NAME, name).send_keys(value)
    form.find_element(By.TAG_NAME, "button").send_keys(Keys.ENTER)
    WebDriverWait(driver, 30, 0.05, [Exception]).until(lambda _: outcome in find(driver, "body").text)


def test_the_owner_speaks_from_the_dashboard(project, driver):
    project.now = datetime.now(UTC) - timedelta(minutes=30)
    project.runs(chat=".xx")
    project.page()
    with served(project.root, controls=True) as client:
        driver.get(client.url)
        driver.find_element(By.LINK_TEXT, "Status page").click()
        submit(driver, "update", "The update is posted", text=MARKUP)
        assert project.service().incidents[0].updates[0].text == MARKUP and MARKUP in shown(driver, ".said")[0]
        find(driver, "#incidents summary").send_keys(Keys.ENTER)
        submit(driver, "withdraw", "Withdrawn")
        submit(driver, "maintenance", "Europe/Paris", start="now", end="2h", zone="CEST", text="New disks.")
        submit(driver, "maintenance", "Announced", zone="Europe/Paris")
        project.now = datetime.now(UTC)
        assert (project.service().state, project.service().incidents) == ("maintenance", [])
        find(driver, "#maintenance summary").send_keys(Keys.ENTER)
        submit(driver, "cancel", "Ended")
        assert [(event.state, event.updates[-1].text) for event in project.page().maintenance] == [
            ("over", "New disks.")
        ]
        driver.get("about:blank")


def test_a_dashboard_speaks_only_with_its_controls_and_its_token(project):
    project.record_until_now(".x")
    [incident] = project.status()["services"][0]["incidents"]
    for controls in (False, True):
        with served(project.root, controls=controls) as client:
            assert client.post("/controls/announce", {"act": "withdraw", "about": incident["id"]}).status_code == 403
            assert (f"synthmon announce withdraw {incident['id']}" in client.get("/announce").text) != controls
    assert project.status()["services"][0]["incidents"]
