import time

import pytest
from PIL import Image

from monitor.store import scripts
from tests.support.bench import outcome
from tests.support.pages import page

BLUE = (0, 0, 255)
BUTTON = """<button id=save style="background: blue; border: 0; color: white; padding: 12px"
    onclick="did('save'); say('Saved')">NAME</button>"""
FAR_DOWN = {
    "page": "<div style='height: 3000px'></div>BUTTON<div style='height: 900px'></div>",
    "box": "<div style='height: 200px; overflow: auto'><div style='height: 400px'></div>BUTTON</div>",
    "frame": "<div style='height: 3000px'></div><iframe src=/inner></iframe>",
}


def report_of(bench, result):
    return (bench.root / result.evidence_dir / "report.html").read_text()


@pytest.mark.parametrize("place", FAR_DOWN)
def test_a_healed_control_out_of_view_is_outlined_in_its_picture(bench, site, place):
    def run(name):
        button = BUTTON.replace("NAME", name)
        site.routes["/inner"] = page(button)
        return bench.run("click: Save", page("<h1>Notes</h1>" + FAR_DOWN[place].replace("BUTTON", button)))

    for result in (run("Save"), run("Save changes")):
        [step] = result.steps
        assert outcome(result) == "healthy" and step.found_box
        picture = Image.open(bench.root / result.evidence_dir / step.found_screenshot).convert("RGB")
        left, top, right, bottom = step.found_box
        assert picture.getpixel((left + 3, top + 3)) == picture.getpixel((right - 3, bottom - 3)) == BLUE
    assert result.healed and site.posted("/did") == ["save", "save"]


def test_a_row_that_is_given_to_another_record_by_the_scrolling_is_not_used(bench, site):
    row = "<li><span>{}</span> <button onclick='did(this.previousElementSibling.textContent); say(`Done`)'>Archive</button>"
    body = f"<div style='height: 3000px'></div><ul>{row.format('Apples')}{row.format('Pears')}</ul>"
    script = """addEventListener("scroll", () => {
        const [first, second] = document.querySelectorAll("span");
        [first.textContent, second.textContent] = ["Pears", "Apples"];
    })"""
    assert outcome(bench.run("click: {text: Archive, within: Apples}", page(body, script))) == "healthy"
    assert site.posted("/did") == ["Apples"]


def test_the_runs_after_a_revert_mention_it_while_it_matters(bench):
    def run(name):
        return bench.run("click: Save", page("<h1>Notes</h1>" + BUTTON.replace("NAME", name)), step_timeout="1s")

    def review(action):
        scripts.review_heal(*scripts.find_heal(bench.home / "scripts", healed.run_id), scripts.REVIEWS[action])

    _, healed = run("Save"), run("Save changes")
    review("revert")
    note = f'The heal {healed.run_id} ("Save" is now "Save changes") was reverted'
    for failed in (run("Save changes"), run("Save changes")):
        assert outcome(failed) == "control_missing" and note in failed.health_description
        assert f"synthmon heals approve {healed.run_id}" in report_of(bench, failed)
    review("approve")
    review("revert")
    first, second = run("Save"), run("Save")
    assert outcome(first) == "healthy" and note in first.health_description
    assert "reverted" not in second.health_description


def test_a_run_that_is_flaky_and_slow_names_both(bench, site):
    statuses = iter([500, 200])
    site.routes["/api"] = lambda request: (time.sleep(0.2), request.answer(next(statuses), "ok"))
    result = bench.run("request: {url: /api, slow_after: 50ms}", retries=1)
    assert outcome(result) == "flaky"
    assert "answered 500" in result.health_description and "over the 50 ms allowed" in result.health_description
    assert "<code>flaky</code><code>slow</code>" in report_of(bench, result)


def test_a_step_that_is_degraded_in_two_ways_names_both(bench, site):
    statuses = iter([503, 200])
    site.routes["/api"] = lambda request: (time.sleep(0.2), request.answer(next(statuses), "ok"))
    result = bench.run([{"request": "/api", "slow_after": "50ms", "poll": "10s"}])
    assert outcome(result) == "flaky" and "over the 50 ms allowed" in result.health_description
