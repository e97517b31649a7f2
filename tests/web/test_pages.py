"""Every page in Chromium, about a site whose words are all markup."""

import io
import json
import re
from datetime import UTC, datetime

import pytest
from bs4 import BeautifulSoup
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.browser.launch import Browser
from monitor.cli.demo import NoticeCollector
from monitor.store import signals
from monitor.store.home import Home
from tests.support.bench import LOOPBACK_ONLY, Bench, outcome
from tests.support.pages import LOGIN_FORM, chat, page, with_login
from tests.support.server import Server
from tests.web.serving import served

MARKUP = """"'></title></style><script>document.title='ran'</script><img src=/planted onerror=document.title='ran'>"""
BUTTON_COLOUR = (0, 200, 0)


def hostile(label, title):
    text = json.dumps(MARKUP).replace("<", "\\u003c")
    reply = f"document.title = '{title}' + {text}; console.error({text}); await fetch('/gone'); bubble().textContent = answer + ' ' + {text}"
    return chat(
        reply,
        f"<button id=go style='background: rgb{BUTTON_COLOUR}; border: 0; padding: 12px' onclick=submit()>{label}</button>",
    )


@pytest.fixture(scope="module")
def record(tmp_path_factory, pool):
    """A pass, a heal and a failure."""
    with Server() as site:
        bench = Bench(tmp_path_factory.mktemp("project"), site, pool)
        flow = {"description": MARKUP, "runbook": "javascript:document.title='ran'", "for_each": {"model": [MARKUP]}}
        pages = [hostile("Send", "Inbox "), hostile("Ask", "Inbox "), hostile("Ask", "")]
        results = [bench.run("- chat: {rounds: 1}\n- expect: {title: Inbox}", page, **flow) for page in pages]
    assert [outcome(result) for result in results] == ["healthy", "healthy", "expectation_failed"]
    home = Home(bench.home)
    Watcher(home, ProjectFiles(bench.root), NoticeCollector()).drain()
    with served(bench.root) as client:
        yield client.url, home, results


@pytest.fixture(scope="module")
def driver(record):
    browser = Browser(args=tuple(LOOPBACK_ONLY))
    yield browser._driver
    browser.close()


def text(driver, selector="body"):
    return driver.find_element(By.CSS_SELECTOR, selector).text


def colours_of(element):
    return [colour for _, colour in Image.open(io.BytesIO(element.screenshot_as_png)).convert("RGB").getcolors(10**6)]


def follow(driver, selector):
    driver.get(driver.find_element(By.CSS_SELECTOR, selector).get_attribute("href"))


def assert_inert_and_fits_a_phone(driver):
    assert driver.title.endswith("· synthmon")
    assert driver.find_elements(By.CSS_SELECTOR, "script:not([type=module]), img, [onerror], [href^=javascript]") == []
    fetched = driver.execute_script(
        "return performance.getEntriesByType('resource').map(one => [one.name, one.responseStatus])"
    )
    assert all(name == driver.current_url or ("/files/" in name and status == 200) for name, status in fetched)
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert driver.execute_script("return document.documentElement.scrollWidth") <= 390
    driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_overview_leads_to_the_check_and_its_runs(record, driver):
    url, home, (_, healed, failure) = record
    signals.beat(home, "daemon")
    driver.get(url)
    assert text(driver, "h1") == "1 of 1 check is not passing"
    assert "Daemon alive" in text(driver, "#processes")
    assert failure.health_description in text(driver, "#incidents")
    assert text(driver, "#checks small") == MARKUP
    assert re.fullmatch(r"\d+\.\d\d%\s+23h \d+m unobserved", text(driver, "[data-label='24h']"))
    strip = driver.find_elements(By.CSS_SELECTOR, ".strip a")
    signs = [driver.execute_script("return getComputedStyle(arguments[0], '::after').content", one) for one in strip]
    assert signs == ["none", "none", '"×"']
    assert_inert_and_fits_a_phone(driver)

    follow(driver, "#checks th a")
    assert text(driver, "h1") == failure.check
    assert "Run time" in text(driver) and "Time to first text" in text(driver)
    assert "expectation_failed" in text(driver, "#incidents")
    assert '"Send" is now "Ask"' in text(driver, "#heals")
    assert_inert_and_fits_a_phone(driver)

    follow(driver, "#heals a")
    assert healed.run_id in text(driver) and '"Send" is now "Ask"' in text(driver, "#healed")
    assert_inert_and_fits_a_phone(driver)


@pytest.mark.parametrize("where", ["dashboard", "file"])
def test_a_failure_is_told_in_full_and_the_sites_markup_stays_text(record, driver, where):
    url, home, (*_, failure) = record
    driver.get(
        f"{url}/runs/{failure.run_id}"
        if where == "dashboard"
        else (home.run_dir(failure.run_id) / "report.html").as_uri()
    )
    assert "unhealthy" in text(driver, ".verdict") and "expectation_failed" in text(driver, ".verdict")
    assert failure.steps[1].expected in text(driver, "#comparison") and "</title></style><script>" in text(
        driver, "#comparison"
    )
    assert len(driver.find_elements(By.CSS_SELECTOR, "#comparison figure svg")) == 2
    assert MARKUP in text(driver, "#conversation") and "first text after" in text(driver, "#conversation")
    assert MARKUP in text(driver, ".console")
    assert "/gone" in text(driver, ".requests")
    sources = driver.execute_script("return [...document.querySelectorAll('image')].map(one => one.href.baseVal)")
    assert {source[:6] for source in sources} == {"/runs/" if where == "dashboard" else "data:i"}
    assert_inert_and_fits_a_phone(driver)


def test_the_outline_is_around_the_control_that_was_used(record, driver):
    _, home, (learned, healed, failure) = record
    folder, [step, _] = home.run_dir(healed.run_id), healed.steps
    left, top, right, bottom = step.box
    picture = Image.open(folder / step.screenshot).convert("RGB")
    inside, outside = [(left + 3, top + 3), (right - 3, bottom - 3)], [(left - 3, top - 3), (right + 3, bottom + 3)]
    assert [picture.getpixel(point) == BUTTON_COLOUR for point in inside + outside] == [True, True, False, False]
    assert step.found_box == step.box and failure.steps[0].found_screenshot is None  # a replay takes no extra picture

    driver.get((folder / "report.html").as_uri())
    captions = driver.find_elements(By.CSS_SELECTOR, "#healed figcaption")
    assert [one.text for one in captions] == ["Before: button “Send”", "Now: button “Ask”"]
    assert f"synthmon heals revert {healed.run_id}" in text(driver, "#review")
    for ring in (rings := driver.find_elements(By.CSS_SELECTOR, "#healed figure .outline")):
        assert BUTTON_COLOUR in colours_of(ring)
    assert len(rings) == 2
    assert not (home.run_dir(learned.run_id) / "report.html").exists()


def test_the_failure_comes_first_and_its_picture_is_the_one_that_is_enlarged(record, driver):
    url, _, (*_, failure) = record
    driver.get(f"{url}/runs/{failure.run_id}")
    first = driver.find_element(By.CSS_SELECTOR, "#comparison figure")
    caption, picture = (first.find_element(By.TAG_NAME, tag) for tag in ("figcaption", "svg"))
    assert caption.text == "This run" and caption.location["y"] < picture.location["y"]
    picture.click()
    in_the_middle = "return document.elementFromPoint(innerWidth / 2, innerHeight / 2).closest('.large')?.innerText"
    assert driver.execute_script(in_the_middle).startswith("This run")
    ActionChains(driver).send_keys(Keys.ESCAPE).perform()
    assert driver.execute_script(in_the_middle) is None
    ActionChains(driver).send_keys(Keys.TAB, Keys.ENTER).perform()
    assert driver.execute_script(in_the_middle).startswith("The last pass")


def test_a_control_in_a_pop_up_is_outlined_where_it_is(bench, site, driver):
    def window(label):
        button = f"<button style='background: rgb{BUTTON_COLOUR}; border: 0; margin: 150px'>{label}</button>"
        done = "event.preventDefault(); document.cookie = 'in=yes'; opener.location.reload(); close()"
        return page(LOGIN_FORM.replace("<button>Sign in</button>", button), f"onsubmit = (event) => {{ {done} }}")

    with_login(site, "<button onclick=\"open('/id', 'id', 'width=500,height=600')\">Sign in</button>")
    for label in ("Sign in", "Log in"):
        site.routes["/id"] = window(label)
        result = bench.run("login")
    assert result.healed, result.health_description
    driver.get((Home(bench.home).run_dir(result.run_id) / "report.html").as_uri())
    rings = driver.find_elements(By.CSS_SELECTOR, "figure .outline")
    assert [BUTTON_COLOUR in colours_of(ring) for ring in rings] == [True] * 3


@pytest.mark.slow
def test_a_flaky_run_shows_its_failed_attempt_with_the_cause_first(bench, site):
    statuses = iter([500, 200])
    site.routes |= {"/ask": lambda request: request.answer(next(statuses)), "/track": 503}
    site.routes["/hangs"] = lambda request: site.closing.wait()
    noise = "<img src=/hangs hidden><script>for (let n = 0; n < 60; n++) console.error('Tracker is off'), new Image().src = `/track?n=${n}`</script>"
    reply = (
        "await pause(1100); if ((await fetch('/ask', {method: 'POST', body: text})).ok) await write(bubble(), answer)"
    )
    result = bench.run("chat: {rounds: 1}", chat(reply, extra=noise), retries=1)
    [failed] = result.other_attempts
    report = BeautifulSoup((Home(bench.home).run_dir(result.run_id) / "report.html").read_text(), "html.parser")
    [attempt] = report.select(".attempt")
    assert outcome(result) == "flaky" and attempt.h2.text == "Attempt 1 failed in “chat”"
    assert attempt.select("figure svg") and failed.steps[0].rounds[0].message in attempt.text
    cause, *others = [" ".join(row.stripped_strings) for row in report.select(".requests")[0].select("li")]
    assert cause.startswith("500 POST") and cause.endswith("the cause")
    assert [(row[:9], row.endswith("60 times")) for row in others] == [("no answer", False), ("503 GET h", True)]
    assert [row.text.split()[-2] for row in report.select(".console")[0].select("li") if "Tracker" in row.text] == [
        "60"
    ]


def test_a_control_that_has_gone_is_not_outlined(bench):
    [step] = bench.run("click: Open", "<button onclick='this.outerHTML = `<p>Opened</p>`'>Open</button>").steps
    assert step.screenshot and step.box is None and step.found_box


def test_captured_html_is_shown_as_text(record, driver):
    url, _, (*_, failure) = record
    driver.get(f"{url}/runs/{failure.run_id}")
    follow(driver, "#files [href$='page.html.txt']")
    assert "<textarea" in text(driver) and driver.find_elements(By.TAG_NAME, "textarea") == []


def test_dark_mode_follows_the_reader(record, driver):
    driver.get(record[0])
    backgrounds = []
    for scheme in ("dark", "light"):
        driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )
        backgrounds.append(Image.open(io.BytesIO(driver.get_screenshot_as_png())).convert("L").getpixel((2, 300)))
    assert backgrounds[0] < 50 and backgrounds[1] > 200


def test_an_empty_project_says_what_to_do_and_notices_its_first_flow(tmp_path, driver, site, pool):
    with served(tmp_path) as client:
        driver.get(client.url)
        assert "synthmon init" in text(driver, "#next")
        assert_inert_and_fits_a_phone(driver)
        Bench(tmp_path, site, pool).write("chat")
        (tmp_path / "flows/broken.yaml").write_text("steps: [")
        driver.refresh()
        assert "synthmon init" not in text(driver, "#next") and "not run yet" in text(driver, "#checks")
        assert "flows/broken.yaml" in text(driver, "#problems")
        follow(driver, "#checks th a")
        assert "synthmon run check" in text(driver)
        driver.get(f"{client.url}/runs/{datetime.now(UTC):%Y%m%d}")
        assert text(driver, "h1") == "Not found"
        assert_inert_and_fits_a_phone(driver)
