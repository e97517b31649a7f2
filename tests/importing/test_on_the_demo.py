"""What is imported passes on the demo site, and catches its outage.

`recording.json` is what the Recorder of Chromium 156 wrote there, but for the address and the password.
"""

from pathlib import Path

import pytest

from monitor.web.demo_site import DemoSite
from tests.support.bench import outcome

RECORDING = Path(__file__).with_name("recording.json").read_text(encoding="utf-8")
SPEC = """
    import { test, expect } from '@playwright/test';

    test('the assistant adds', async ({ page }) => {
      const response = await page.goto('https://lumen.example/');
      expect(response?.status()).toBeLessThan(400);
      await page.getByLabel('Email').fill('monitor@example.com');
      await page.getByLabel('Password').fill('its password');
      await page.getByRole('button', { name: 'Sign in' }).click();
      await expect(page).toHaveURL('https://lumen.example/');
      await page.locator('#lm-message').fill('What is 20 plus 22?');
      await page.locator('form .lm-primary').click();
      await expect(page.getByRole('log')).toContainText('42');
      await page.locator('nav a').nth(2).click();
      await expect(page.getByRole('heading', { name: 'Invoices' })).toBeVisible();
    });
"""


@pytest.fixture
def demo():
    with DemoSite() as site:
        yield site


def on(demo, text):
    return text.replace("https://lumen.example", demo.url).replace("its password", demo.password)


def test_a_recording_passes_and_catches_the_outage(imported, demo):
    assert imported("recording.json", on(demo, RECORDING)).steps() == [
        {"expect": {"url": "/login", "exact": True}},
        "login",
        {"expect": {"url": "/", "title": "New chat · Lumen", "exact": True}},
        {"fill": {"Message": "What is 20 plus 22?"}},
        {"click": "Send"},
        {"click": "css=#lm-account b"},
        {"click": "Plan and invoices"},
        {"expect": {"url": "/billing", "exact": True}},
    ]
    assert demo.password not in imported.public and "the title is not expected" in imported.text()
    assert outcome(imported.run()) == "healthy"
    demo.set_state("outage")
    assert outcome(result := imported.run()) == "server_error" and result.failed_step == "click: Send"


def test_a_playwright_test_learns_names_passes_and_catches_the_outage(imported, demo):
    steps = imported("chat.spec.ts", on(demo, SPEC), "--learn").steps()
    assert [steps[2], steps[3], steps[5]] == [
        {"fill": {"Message": "What is 20 plus 22?"}},
        {"click": "Send"},
        {"click": "Billing"},
    ]
    assert outcome(imported.run()) == "healthy"
    demo.set_state("outage")
    assert outcome(result := imported.run()) == "server_error" and result.failed_step == "click: Send"


def recorded(url, *steps):
    return {"title": "Shop", "steps": [{"type": "navigate", "url": url}, *steps]}


def click(css):
    return {"type": "click", "selectors": [[css]]}


PAGE = """<h1>Shop</h1><label>Size <select id=size><option>Small<option>Large</select></label>
<p>Oslo <button id=a onclick="out.append('a')">Edit</button></p><p>Rome <button id=b onclick="out.append('b')">Edit</button></p>
<button id=c onclick="out.append('c')">Apply 3</button><button id=down onclick="fetch('/down')">Send</button><p id=out></p>"""  # noqa: E501


def test_learning_keeps_a_selector_unless_a_name_finds_the_same_control(imported, site):
    site.routes["/"] = PAGE
    change = {"type": "change", "selectors": [["#size"]], "value": "Large"}
    steps = imported("a.json", recorded(site.url, change, click("#b"), click("#c")), "--learn").steps()
    assert steps == [{"select": {"Size": "Large"}}, {"click": "css=#b"}, {"click": "Apply"}]


@pytest.mark.parametrize(("path", "verdict"), [("/orders/18?c=d", "healthy"), ("/orders/new", "expectation_failed")])
def test_a_recorded_navigation_allows_another_number_and_no_other_page(imported, site, path, verdict):
    site.routes |= {"/": f"<h1>Shop</h1><a href='{path}'>Order</a>", path.partition("?")[0]: PAGE}
    step = click("a") | {"assertedEvents": [{"type": "navigation", "url": f"{site.url}/orders/17?a=b", "title": ""}]}
    assert outcome(imported("a.json", recorded(site.url, step)).run(step_timeout=2)) == verdict


def test_a_failed_replay_leaves_every_selector(imported, site):
    site.routes |= {"/": PAGE, "/down": 500}
    steps = imported("a.json", recorded(site.url, click("#c"), click("#down")), "--learn").steps()
    assert steps == [{"click": "css=#c"}, {"click": "css=#down"}] and "The replay failed" in imported.output


def test_a_flow_with_a_line_missing_is_not_replayed(imported, site):
    imported("a.json", recorded(site.url, {"type": "customStep"}, click("#c")), "--learn")
    assert "Not replayed" in imported.output and not site.hits


def test_a_page_with_an_error_status_fails_as_the_tests_assertion_did(imported, site):
    site.routes["/"] = lambda request: request.answer(404, PAGE + "<nav>" + "<a href=/a>Something to read</a> " * 30)
    code = f"test('a', async ({{ page }}) => expect((await page.goto('{site.url}')).status()).toBeLessThan(400))"
    assert imported("a.ts", code).run(step_timeout=2).verdict == "unhealthy"
