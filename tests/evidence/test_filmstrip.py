"""A retry films the step that fails, and the report plays that with no script."""

import os

import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from monitor.browser.launch import Browser
from monitor.domain.result import Outcome
from monitor.engine import film
from monitor.runner.remote import wire
from tests.evidence.reading import folder_of, report_of
from tests.support.bench import LOOPBACK_ONLY, outcome
from tests.support.ocr import needs_ocr, read
from tests.support.pages import page
from tests.web.serving import served

SECRET = "Wk3Xn7Ry4Hz6"
BIG = "<style>body { font-size: 28px }</style>"


def frames_of(bench, result):
    return sorted(folder_of(bench, result).glob("*/*-frame_*.png"))


def showing(*moments):
    """A page that shows each of these for a while, over and over."""
    script = f"""(async () => {{ for (let n = 0; ; n++) {{
        $("#now").innerHTML = `<p>Stage ${{n}}</p>` + {list(moments)}[n % {len(moments)}]; await pause(700); }} }})()"""
    return page(f"{BIG}<h1>Working</h1><div id=now></div>", script)


@needs_ocr
def test_each_frame_is_masked_and_the_report_plays_them(bench):
    bench.profile["password"] = SECRET
    moments = (
        f"<p>Key {SECRET}</p>",
        f"<p>Writing {SECRET[:7]}</p>",
        f"<input size=20 style=font-size:28px value={SECRET}>",
    )
    result = bench.run("- expect: Working\n- expect: Done", showing(*moments), retries=1, step_timeout="5s")
    frames = frames_of(bench, result)
    assert outcome(result) == "expectation_failed"
    assert frames and {(path.parent.name, path.name[:2]) for path in frames} == {("attempt-2", "02")}
    for text in read([Image.open(path).convert("L") for path in frames]):
        assert "Working" in text and not any(SECRET[at : at + 4].lower() in text.lower() for at in range(9))

    browser = Browser(args=tuple(LOOPBACK_ONLY))
    try:
        with served(bench.root) as client:
            file = (folder_of(bench, result) / "report.html").as_uri()
            for address in (file, f"{client.url}/runs/{result.run_id}"):
                plays_and_steps(browser._driver, address, len(frames) + 2)
    finally:
        browser.close()


def plays_and_steps(driver, address, count):
    def stages():
        return [stage.text for stage in driver.find_elements(By.CSS_SELECTOR, "figure.stage") if stage.is_displayed()]

    driver.get(address)
    reel = driver.find_element(By.CLASS_NAME, "reel")
    start = reel.value_of_css_property("transform")
    WebDriverWait(driver, 30, 0.05).until(lambda _: reel.value_of_css_property("transform") != start)
    driver.find_element(By.CSS_SELECTOR, "[for=frame-1]").click()
    assert stages() == [f"1 of {count} · Before"] and not reel.is_displayed()
    ActionChains(driver).send_keys(Keys.ARROW_RIGHT).perform()
    assert [stage.partition(" · ")[0] for stage in stages()] == [f"2 of {count}"]


def test_a_frame_that_cannot_be_masked_is_dropped(bench):
    bench.profile["password"] = SECRET
    result = bench.run("expect: Done", f"<body>{SECRET}", retries=1)
    assert (result.attempts, frames_of(bench, result)) == (2, [])


def test_a_first_attempt_is_not_filmed_and_the_report_says_so(bench):
    result = bench.run("expect: Done", showing("<p>Waiting</p>"))
    assert not frames_of(bench, result) and "only a retry is filmed" in report_of(bench, result).text


def test_a_retry_that_passes_keeps_no_frames(bench, site):
    answers = iter([500, 200])
    slow = page("<p>Waiting", "setTimeout(() => say('Done'), 1500)")
    site.routes["/"] = lambda handler: handler.answer(next(answers), slow)
    result = bench.run("expect: Done", retries=1, step_timeout="20s")
    assert (outcome(result), frames_of(bench, result)) == ("flaky", [])
    assert "Answered 500" in report_of(bench, result).select_one(".attempt .exchange").text


@pytest.mark.parametrize("size", [100, 400_000])
def test_a_long_film_is_thinned_out_over_its_whole_length(size):
    reel = film.Film(None)
    for ms in range(40):
        reel._add(film.Frame(ms, os.urandom(size), "", ""))
        assert len(reel._frames) <= film.MOST_FRAMES and len(reel._frames) * size <= film.MOST_BYTES
    assert reel._frames[0].ms == 0 and reel._frames[-1].ms > 35


def test_frames_give_way_to_other_evidence_on_the_way_from_a_location(tmp_path):
    names = ["01-frame_000100.png", "01-frame_000900.png", "02-step.png", "requests.har", "failed_requests.jsonl"]
    for name in names:
        (tmp_path / name).write_bytes(os.urandom(450_000))
    _, files = wire._unzip(wire.pack_outcome(Outcome(), tmp_path))
    assert {f"evidence/{name}" for name in names} - files.keys() == {"evidence/01-frame_000900.png"}
