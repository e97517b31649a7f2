"""The controls and the incident page in Chromium, used by keyboard alone."""

import io
from datetime import UTC, datetime

import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import any_of, staleness_of, visibility_of_element_located
from selenium.webdriver.support.wait import WebDriverWait

from monitor.browser.launch import Browser
from monitor.domain.script import Action, Fingerprint, Purpose, StepScript
from monitor.store import signals
from monitor.store.alert_tables import acks_in_force
from monitor.store.mutes import in_force
from monitor.store.scripts import ScriptFolder, keep_pass
from monitor.store.signals import take_requests
from tests.store.results import failed, passed
from tests.support.bench import LOOPBACK_ONLY
from tests.web.serving import served
from tests.web.test_on_call import ago, watch
from tests.web.test_pages import MARKUP, text


@pytest.fixture(scope="module")
def driver():
    browser = Browser(args=tuple(LOOPBACK_ONLY))
    yield browser._driver
    browser.close()


def tab_to(driver, name):
    focused = "const one = document.activeElement; return one === document.body ? '' : one.name + one.innerText"
    for _ in range(150):
        ActionChains(driver).send_keys(Keys.TAB).perform()
        if name in driver.execute_script(focused.replace("one.name", "(one.name || '')")):
            return
    pytest.fail(f"Tab never reaches {name}")


def use(driver, name, *keys):
    page = driver.find_element(By.TAG_NAME, "html")
    ActionChains(driver).send_keys(Keys.ESCAPE).perform()  # puts away what the last control said
    tab_to(driver, name)
    ActionChains(driver).send_keys(*keys, Keys.ENTER).perform()
    has_answered = any_of(staleness_of(page), visibility_of_element_located((By.ID, "outcome")))
    WebDriverWait(driver, 30, 0.05, [Exception]).until(has_answered)


def assert_fits_and_follows_the_theme(driver):
    for width, scheme in ((390, "dark"), (1280, "light")):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        theme = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia", theme)
        assert driver.execute_script("return document.documentElement.scrollWidth") <= width
        lightness = Image.open(io.BytesIO(driver.get_screenshot_as_png())).convert("L").getpixel((2, 400))
        assert (lightness < 50) == (scheme == "dark")


def pending_heal(home):
    def script(name):
        return [
            StepScript(
                step="chat", key="k", actions=[Action(job=Purpose.SEND, control=Fingerprint(role="button", name=name))]
            )
        ]

    healed = passed(started_at=ago(9), healed=True, steps=[{"name": "chat", "verdict": "healthy", "heals": ["Ask"]}])
    folder = ScriptFolder(home.scripts, healed.check, healed.site)
    keep_pass(folder, script("Send"), "first", review=False)
    keep_pass(folder, script("Ask"), healed.run_id, review=True)
    return healed, folder


def test_every_control_works_by_keyboard(tmp_path, home, driver):
    (tmp_path / "flows/other.yaml").write_text("profile: acme\nsteps: [chat]")
    healed, folder = pending_heal(home)
    watch(home, healed, failed(started_at=ago(1)))
    with served(tmp_path, controls=True) as client:
        driver.get(client.url)
        use(driver, "q", "customers")
        assert "other/acme" not in text(driver, "#checks")
        assert_fits_and_follows_the_theme(driver)

        use(driver, "Timeline")
        use(driver, "by", "Sam", Keys.TAB, MARKUP)
        assert [(ack.by, ack.reason) for ack in acks_in_force(home).values()] == [("Sam", MARKUP)]
        assert "Reminders stop" in text(driver, "[role=status]") and MARKUP in text(driver, "#timeline")
        assert_fits_and_follows_the_theme(driver)

        use(driver, "chat/acme")
        assert_fits_and_follows_the_theme(driver)
        use(driver, "Mute")
        assert [(one.kind, one.name) for one in in_force(home, datetime.now(UTC))] == [("check", "chat/acme")]
        signals.beat(home, "daemon")
        use(driver, "Unmute")
        use(driver, "Run now")
        assert in_force(home, datetime.now(UTC)) == [] and list(take_requests(home, ago(0))) == ["chat/acme"]

        driver.get(f"{client.url}/runs/{healed.run_id}")
        assert_fits_and_follows_the_theme(driver)
        for button, status, name in (
            ("Reject", "rejected", "Send"),
            ("Approve", "applied", "Ask"),
            ("Revert", "reverted", "Send"),
        ):
            use(driver, button)
            assert (text(driver, "#review .tag"), folder.steps()[0].actions[0].control.name) == (status, name)
