"""The dashboard's pages in Chromium, as things change under their reader, at desktop and phone widths."""

import socket
from urllib.parse import urlsplit

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from monitor.store import signals
from monitor.store.alert_tables import acks_in_force
from monitor.store.mutes import in_force
from tests.store.results import failed, passed
from tests.web.serving import served
from tests.web.test_on_call import ago, watch
from tests.web.test_pages import MARKUP, text
from tests.web.test_truth import under_way

CHECK = "/check?name=chat/acme"
# The tests do not wait for the page's timers: they note them, and `tick` fires those that are due.
TIMERS = """
const timers = new Map(); let count = 0;
window.setTimeout = (action, delay) => (timers.set(++count, {action, delay}), count);
window.clearTimeout = (id) => timers.delete(id);
window.tick = () => Promise.all([...timers].filter(([id, {delay}]) => delay <= 5000 && timers.delete(id)).map(([, {action}]) => action()));
"""


@pytest.fixture(params=[1280, 390])
def driver(browser, request):
    screen = {"width": request.param, "height": 600, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    timers = browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": f"{{{TIMERS}}}"})
    yield browser
    browser.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", timers)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= request.param
    browser.get("about:blank")


@pytest.fixture
def url(tmp_path, home):
    with served(tmp_path, controls=True) as client:
        yield client.url


def tick(driver):
    driver.execute_async_script("tick().then(arguments[0])")


def find(driver, selector):
    return driver.find_element(By.CSS_SELECTOR, selector)


def typed(driver, name):
    return [field.get_property("value") for field in driver.find_elements(By.NAME, name)]


def until(driver, condition):
    return WebDriverWait(driver, 30, 0.05, [Exception]).until(lambda _: condition())


def press(driver, button):
    """Presses a button, and returns what the page then says of it."""
    driver.execute_script("document.getElementById('outcome').click()")
    driver.find_element(By.XPATH, f"//button[.='{button}' and not(@disabled)]").click()
    return until(driver, lambda: text(driver, "#outcome"))


def assert_is_as_a_reload_would_show(driver):
    shape = (
        "return [...document.querySelectorAll('main *:not(noscript)')].map(one => one.localName + '.' + one.classList)"
    )
    updated = driver.execute_script(shape)
    driver.refresh()
    assert updated == driver.execute_script(shape)


def test_a_down_check_recovers_by_itself_behind_a_password(tmp_path, home, browser):
    watch(home, failed(started_at=ago(2)))
    with served(tmp_path, controls=True, password="secret") as client:
        browser.get(client.url.replace("//", "//sam:secret@") + CHECK)
        assert browser.title == "chat/acme is unhealthy · synthmon"
        assert "Acknowledged by sam" in press(browser, "Acknowledge")
        watch(home, passed(started_at=ago(1)))
        until(browser, lambda: browser.title == "chat/acme is healthy · synthmon")
        assert_is_as_a_reload_would_show(browser)


def test_what_is_typed_and_chosen_stays_through_a_run_and_is_what_is_sent(home, url, driver):
    watch(home, failed(started_at=ago(2)))
    signals.beat(home, "daemon")
    driver.get(url + CHECK)
    Select(find(driver, "[name=for]")).select_by_visible_text("7d")
    find(driver, "[name=by]").send_keys("Sam")
    find(driver, "[name=why]").send_keys("the base")
    driver.execute_script("document.activeElement.setSelectionRange(4, 4)")
    assert press(driver, "Run now") == "The daemon has been asked to run chat/acme."
    driver.execute_script("document.querySelector('[name=why]').focus()")

    result = failed(started_at=ago(0), health_description=MARKUP)
    with under_way(home, result.run_id, result.started_at):
        tick(driver)
    assert text(driver, ".running").startswith("running for")
    watch(home, result)
    tick(driver)
    assert MARKUP in text(driver, ".lead") and driver.find_elements(By.CSS_SELECTOR, ".running, main script, img") == []

    driver.switch_to.active_element.send_keys("data")
    assert press(driver, "Acknowledge").startswith("Acknowledged by Sam: chat/acme.")
    assert acks_in_force(home)["chat/acme"].reason == "the database"
    assert press(driver, "Mute").startswith("Alerts for chat/acme are muted until")
    assert [(mute.until - mute.since).days for mute in in_force(home, ago(0))] == [7]
    assert press(driver, "Unmute chat/acme") == "The mute of chat/acme has ended."
    assert driver.current_url == url + CHECK
    assert_is_as_a_reload_would_show(driver)


def test_the_overview_keeps_the_search_the_focus_the_selection_and_the_scroll(tmp_path, home, url, driver):
    (tmp_path / "flows/many.yaml").write_text(f"profile: acme\nfor_each: {{n: {list(range(10, 40))}}}\nsteps: [chat]")
    watch(home, passed(started_at=ago(2)), failed(flow="many", vars={"n": "10"}, started_at=ago(2)))
    driver.get(url)
    find(driver, "[name=q]").send_keys("half a wo")
    Select(find(driver, "[name=state]")).select_by_visible_text("healthy")
    link = driver.find_element(By.LINK_TEXT, "many/acme[n=30]")
    driver.execute_script("arguments[0].focus(); getSelection().selectAllChildren(arguments[0])", link)
    top = "return Math.round(arguments[0].getBoundingClientRect().top)"
    before = driver.execute_script(top, link)

    watch(home, failed(started_at=ago(1)))  # which adds an incident above, and leaves no check healthy
    tick(driver)
    assert driver.title == "2 of 31 checks are not passing · synthmon"
    assert driver.execute_script(top, link) == pytest.approx(before, abs=2)
    watch(home, failed(flow="many", vars={"n": "30"}, started_at=ago(1)))  # which moves its row up
    tick(driver)
    assert driver.switch_to.active_element == link and driver.execute_script("return `${getSelection()}`") == link.text
    assert typed(driver, "q") + typed(driver, "state") == ["half a wo", "healthy"]
    driver.execute_script("document.getElementById('filters').reset()")
    tick(driver)
    assert_is_as_a_reload_would_show(driver)


def test_a_form_that_was_begun_for_one_incident_never_acts_on_the_next(home, url, driver):
    watch(home, failed(started_at=ago(600)))
    driver.get(url + CHECK)
    find(driver, "[name=by]").send_keys("Sam")
    find(driver, "[name=why]").send_keys("It is the disk")
    watch(home, *(passed(started_at=ago(500 - 10 * n)) for n in range(21)), failed(started_at=ago(1)))
    assert press(driver, "Acknowledge") == "That incident is over, so nothing was acknowledged."

    tick(driver)
    assert sorted(typed(driver, "why")) == ["", "It is the disk"] and "cannot be sent" in text(driver, ".retired")
    find(driver, "form:has(.retired) [name=why]").send_keys("\n")
    tick(driver)
    assert acks_in_force(home) == {}
    driver.find_element(By.XPATH, "//button[.='Discard']").click()
    assert_is_as_a_reload_would_show(driver)


def test_an_incident_page_follows_the_incident_to_its_end_and_keeps_the_text(home, url, driver):
    watch(home, failed(started_at=ago(2)))
    driver.get(url)
    driver.find_element(By.LINK_TEXT, "Timeline").click()
    find(driver, "[name=why]").send_keys("It is the disk")
    assert driver.title.startswith("Open incident")
    watch(home, passed(started_at=ago(1)))
    tick(driver)
    assert driver.title.startswith("Past incident") and "RECOVERED" in text(driver, "#timeline")
    assert typed(driver, "why") == ["It is the disk"] and driver.switch_to.active_element.get_attribute("name") == "why"


def test_a_page_says_when_it_is_cut_off_and_carries_on_after_a_restart(tmp_path, home, driver):
    watch(home, passed(started_at=ago(1)))
    with served(tmp_path, controls=True) as client:
        driver.get(client.url + CHECK)
        Select(find(driver, "[name=for]")).select_by_visible_text("1d")
    tick(driver)
    assert text(driver, "#connection").startswith("This page is out of date. The dashboard cannot be reached.")
    assert driver.title.startswith("Out of date") and "grayscale" in find(driver, "main").value_of_css_property(
        "filter"
    )
    assert "cannot be reached" in press(driver, "Mute")

    with served(tmp_path, socket.create_server(("127.0.0.1", urlsplit(client.url).port)), controls=True):
        assert "from before a restart" in press(driver, "Mute") and in_force(home, ago(0)) == []
        assert not find(driver, "#connection").is_displayed() and driver.title == "chat/acme is healthy · synthmon"
        assert "muted until" in press(driver, "Mute")
        assert [(mute.until - mute.since).days for mute in in_force(home, ago(0))] == [1]
        (tmp_path / "flows/chat.yaml").unlink()
        tick(driver)
        assert "The project has no check of that name" in text(driver, "#connection")


def test_a_hidden_tab_asks_for_nothing_and_catches_up_when_it_is_shown(home, url, driver):
    def set_hidden(hidden):
        change = "Object.defineProperty(document, 'hidden', {value: arguments[0], configurable: true});"
        driver.execute_script(change + "document.dispatchEvent(new Event('visibilitychange'))", hidden)

    watch(home, passed(started_at=ago(2)))
    driver.get(url)
    set_hidden(True)
    watch(home, failed(started_at=ago(1)))
    tick(driver)
    assert (
        driver.title.startswith("Paused")
        and driver.execute_script("return performance.getEntriesByType('resource')") == []
    )
    set_hidden(False)
    until(driver, lambda: driver.title == "1 of 1 check is not passing · synthmon")


def test_markup_that_got_into_a_page_could_run_nothing(url, driver):
    driver.get(url)
    plant = """
    const done = arguments[0], blocked = [];
    document.addEventListener('securitypolicyviolation', (event) => blocked.push(event) === 3 && done(window.ran));
    const markup = '<script>ran = 1</script><script src=/healthz></script><b onclick="ran = 1"></b>';
    document.body.append(document.createRange().createContextualFragment(markup));
    document.querySelector('b[onclick]').click();
    """
    assert driver.execute_async_script(plant) is None


def test_with_no_script_the_controls_work_and_no_form_is_reloaded_away(home, url, driver):
    watch(home, failed(started_at=ago(1)))
    driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        driver.get(url)
        assert find(driver, "[http-equiv=refresh]").get_attribute("content") == "30"
        driver.get(url + CHECK)
        assert driver.find_elements(By.CSS_SELECTOR, "[http-equiv]") == [] and "does not update itself" in text(driver)
        find(driver, "[name=by]").send_keys(" \n")
        until(driver, lambda: "give the name of the person" in text(driver, "#trouble"))
        driver.find_element(By.LINK_TEXT, "Back to the page").click()
        find(driver, "[name=by]").send_keys("Sam\n")
        until(driver, lambda: text(driver, "#done").startswith("Acknowledged by Sam"))
    finally:
        driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_the_chosen_range_and_an_opened_table_stay_while_the_table_changes(home, url, driver):
    watch(home, passed(started_at=ago(2000), duration_ms=1200))
    driver.get(f"{url}{CHECK}&range=7d")
    find(driver, "#trends-table summary").click()
    watch(home, passed(started_at=ago(1), duration_ms=3400))
    assert "muted until" in press(driver, "Mute")
    assert "1.2 s" in text(driver, "#trends-table") and "3.4 s" in text(driver, "#trends-table")
    assert_is_as_a_reload_would_show(driver)
