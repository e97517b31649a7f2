"""A check's charts in Chromium, at a phone's width and a desktop's."""

from datetime import timedelta

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from monitor.domain.result import PageLoad
from monitor.domain.verdict import Cause
from monitor.store.database import read
from monitor.store.incidents import Episode
from tests.store.results import failed, passed
from tests.store.test_summaries import location, step
from tests.web.test_pages import MARKUP, text
from tests.web.test_trends import CHECK, NOW, record

TODAY = NOW.replace(hour=0, minute=0, second=0)
RENAMED, SLOW, DOWN, SILENT = (TODAY - timedelta(days=days) for days in (5, 4, 3, 2))
HOUR = timedelta(hours=1)
BOXES = """return [...arguments[0].querySelectorAll(arguments[1])].filter(item => item.getBBox().width)
    .map(item => item.getBoundingClientRect().toJSON())"""


@pytest.fixture(params=[390, 1280])
def driver(browser, request):
    screen = {"width": request.param, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    return browser


def hourly_run(at):
    if DOWN <= at < DOWN + 6 * HOUR:
        return failed(started_at=at, duration_ms=5, steps=[step("login", 5, Cause.SERVER_ERROR)])
    load = PageLoad(address="/", ttfb_ms=40, lcp_ms=600, cls=0.05, bytes=1_200_000)
    steps = [
        step("login", 900, page_loads=[load]),
        step("billing" if at >= RENAMED else MARKUP, 2400 if SLOW + 6 * HOUR <= at < SLOW + 12 * HOUR else 300),
        step("next", 60_000 if at == SLOW else 20),
        step("next", 70),
    ]
    total, places = sum(step.duration_ms for step in steps), [location("north"), location("south", 400)]
    return passed(started_at=at, steps=steps, duration_ms=total, healed=at == RENAMED, locations=places)


@pytest.fixture
def week(home, client):
    starts = (TODAY - hours * HOUR for hours in range(6 * 24, -1, -1))
    record(home, [hourly_run(at) for at in starts if at.date() != SILENT.date()])
    outage = Episode(id="a", check="chat/acme", verdict="unhealthy", since=DOWN, until=DOWN + 6 * HOUR)
    row = outage.id, outage.check, outage.until.timestamp(), outage.model_dump_json()
    read(home, "INSERT INTO episodes VALUES (?, ?, ?, ?)", *row)
    return client.url + CHECK


def chart(driver, key):
    return driver.find_element(By.CSS_SELECTOR, f'[data-chart="{key}"]')


def column(chart, since):
    return chart.find_element(By.CSS_SELECTOR, f'svg a[href*="since={since:%Y%m%dT%H%M%SZ}"]')


def tap(driver, element):
    before = driver.current_url
    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    ActionChains(driver, duration=0).click(element).perform()
    WebDriverWait(driver, 30, 0.05).until(
        lambda _: driver.current_url != before and driver.execute_script("return document.readyState") == "complete"
    )


def test_a_slowdown_is_dated_tied_to_its_step_and_followed_to_its_runs(driver, week):
    driver.get(week)
    billing, when = chart(driver, "step:1:billing"), f"{SLOW:%a} {SLOW.day} {SLOW:%b} 06:00–12:00"
    assert "median 300 ms" in billing.text and f"Highest: {when}, median 2.4 s" in billing.text
    assert "Highest" not in chart(driver, "step:1:login").text
    [dots] = driver.execute_script(BOXES, billing, ".median.dots")
    assert dots["height"] > 40

    tap(driver, column(billing, SLOW + 6 * HOUR))
    assert text(driver, "h1") == when
    runs = [run.text for run in driver.find_elements(By.CSS_SELECTOR, "#runs li")]
    assert len(runs) == 6 and all("billing: 2.4 s" in run for run in runs)
    assert driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    tap(driver, driver.find_element(By.LINK_TEXT, "Earlier"))
    assert "billing: 300 ms" in text(driver, "#runs li")
    tap(driver, driver.find_element(By.CSS_SELECTOR, "#runs li a"))
    assert "/runs/" in driver.current_url and f"{SLOW:%Y-%m-%d %H:%M:%S}" in text(driver)


def test_failures_gaps_incidents_heals_and_changed_steps_are_shown_as_such(driver, week):
    driver.get(week)
    titles = [title.text for title in driver.find_elements(By.CSS_SELECTOR, "#trends > .charts h3")]
    steps = ["login", "billing", "next", "next (2)", f"{MARKUP} not in the latest run"]
    assert titles == ["Run time", "Runs that failed before any retry", *steps, "From north", "From south"]
    assert driver.find_elements(By.CSS_SELECTOR, "main :is(script, img)") == []

    login = chart(driver, "step:1:login")
    assert "median 900 ms, 95th 900 ms, 6 failed" in login.text
    line = login.find_element(By.CSS_SELECTOR, ".median:not(.dots)")
    assert line.get_dom_attribute("d").count("M") == 3  # it breaks at the outage, and at the day with no runs
    assert driver.execute_script("return arguments[0].getBBox().height", line) == 0
    assert [column(login, at).find_element(By.TAG_NAME, "text").text for at in (DOWN, RENAMED)] == ["×", "◆"]
    [band], [place] = (
        driver.execute_script(BOXES, login, ".band.down"),
        driver.execute_script(BOXES, column(login, DOWN), "rect"),
    )
    assert (band["left"], band["right"]) == pytest.approx((place["left"], place["right"]), abs=1)
    assert "5%, 6 of 121" in chart(driver, "failures").text
    assert "+" in chart(driver, "step:1:next").find_element(By.CLASS_NAME, "scale").text  # one run took a minute

    driver.find_element(By.CSS_SELECTOR, ".loads summary").click()
    assert text(driver, ".loads summary") == "login LCP 600 ms · CLS 0.05 · TTFB 40 ms · Bytes 1.2 MB"
    assert all(chart(driver, f"{kind}:1:login").is_displayed() for kind in ("lcp", "cls", "ttfb", "bytes"))
    driver.find_element(By.CSS_SELECTOR, "#trends-table summary").click()
    assert "median 2.4 s, 95th 2.4 s" in text(driver, "#trends-table tbody")
    assert driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_every_range_has_legible_dates_and_points_wide_enough_to_tap(driver, week):
    driver.get(week)
    for words, name in (("Day", "24h"), ("Week", "7d"), ("30 days", "30d"), ("90 days", "90d")):
        tap(driver, driver.find_element(By.LINK_TEXT, words))
        assert f"range={name}" in driver.current_url and text(driver, "#trends [aria-current]") == words
        card = chart(driver, "run:1:")
        labels, edge = driver.execute_script(BOXES, card, ".tick, .scale"), card.rect
        assert all(edge["x"] < box["left"] and box["right"] < edge["x"] + edge["width"] for box in labels)
        ticks = driver.execute_script(BOXES, card, ".tick")
        assert len(ticks) >= 3 and all(
            left["right"] < right["left"] for left, right in zip(ticks, ticks[1:], strict=False)
        )
        assert all(box["height"] >= 11 for box in labels)
        assert all(box["width"] >= 8 and box["height"] > 100 for box in driver.execute_script(BOXES, card, "a rect"))


def test_an_open_page_takes_in_a_new_run_and_keeps_its_range(browser, week, home):
    browser.get(f"{week}&range=30d")
    browser.find_element(By.CSS_SELECTOR, ".loads summary").click()
    record(home, [passed(started_at=NOW, steps=[step("search", 640)])])
    WebDriverWait(browser, 60, 0.1).until(lambda _: chart(browser, "step:1:search"))
    assert "median 640 ms" in chart(browser, "step:1:search").text
    assert browser.execute_script(BOXES, chart(browser, "step:1:search"), "a rect")
    assert text(browser, "#trends [aria-current]") == "30 days" and chart(browser, "lcp:1:login").is_displayed()
