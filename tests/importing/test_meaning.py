"""Whatever changes what a step does, or what an assertion proves, is translated or listed."""

import pytest

from tests.importing.test_on_the_demo import click, recorded
from tests.importing.test_playwright import SECRET, module, spec
from tests.importing.test_recorder import SHOP, keys, leads_to, recording, step
from tests.support.bench import outcome

HIDDEN = "await expect(page.getByText('Crashed')).toBeHidden();"
SHOWN = "await expect(page.getByText('Saved')).toBeVisible();"
FILL = "await page.getByLabel('Title').fill('Hello');"
FILLED = {"fill": {"Title": "Hello"}}


def pressing(*names):
    return "".join(f"await page.getByLabel('Title').press('{name}');" for name in names)


@pytest.mark.parametrize(
    "code",
    [
        f"await page.waitForTimeout(6000);\n{HIDDEN}",
        f"await page.waitForTimeout(6000);\n{SHOWN} await page.reload(); {HIDDEN}",
        f"{SHOWN} await page.waitForTimeout(6000);\n{SHOWN}",
        "await page.waitForTimeout(6000);\nawait expect(page).not.toHaveURL(/login/);",
        "await page.waitForTimeout(6000);\nawait expect(page.locator('#error')).toHaveText('');",
        f"await page.waitForLoadState('networkidle');\n{HIDDEN}",
        f"await page.waitForNavigation();\n{HIDDEN}",
        "await page.locator('#newsletter').getByLabel('Email').fill('a@b.example');",
        "await page.locator('#billing').getByLabel('Country').selectOption('Norway');",
        "await page.getByLabel('Name', { exact: true }).fill('Ann');",
        "await page.frameLocator('#sandbox').getByRole('button', { name: 'Pay' }).click();",
        "await page.locator('#sandbox').contentFrame().locator('#card').fill('1');",
        "await page.locator('#drafts').getByRole('row', { name: 'Tea' }).getByText('Delete').click();",
        "await page.locator('.draft').filter({ hasText: 'Tea' }).getByText('Delete').click();",
        "await page.getByRole('row', { name: 'Tea', exact: true }).getByText('Delete').click();",
        "await page.getByText('Menu').press('Tab');\nawait page.keyboard.press('Enter');",
        FILL + pressing("Home") + "await page.getByLabel('Title').pressSequentially('Oh ');",
    ],
)
def test_a_line_that_would_lose_its_meaning_is_listed(imported, code):
    assert imported("a.ts", spec(code)).is_listed(4)


def test_pythons_sleep_is_a_pause_too(imported):
    assert imported("a.py", module("time.sleep(6)", "assert not page.is_visible('text=Crashed')")).is_listed(4)


@pytest.mark.parametrize(
    ("code", "steps"),
    [
        (
            f"{HIDDEN} await page.waitForTimeout(500); {SHOWN}",
            [{"expect": {"no_text": "Crashed"}}, {"expect": "Saved"}],
        ),
        (
            FILL + pressing("Tab") + "await page.keyboard.press('Enter');",
            [FILLED, {"press": "Tab"}, {"press": "Enter"}],
        ),
        (FILL + pressing("Tab") + SHOWN, [FILLED, {"press": "Tab"}, {"expect": "Saved"}]),
        (FILL + pressing("Tab", "Enter"), [FILLED, {"press": "Enter"}]),
        (FILL + pressing("Control+a", "Delete"), [FILLED, {"press": "Control+a"}, {"press": "Delete"}]),
        (
            FILL + pressing("ControlOrMeta+a") + "await page.getByLabel('Title').type('Hi');",
            [{"fill": {"Title": "Hi"}}],
        ),
        ("await page.getByText('Menu').press('Tab');" + FILL, [FILLED]),
        (
            "await page.getByRole('button', { name: 'Title' }).click();" + FILL,
            [{"click": {"text": "Title", "role": "button"}}, FILLED],
        ),
        ("await page.getByText(/^Send$/).click();", [{"click": {"text": "Send", "exact": True}}]),
        (
            "await page.locator('#news').getByPlaceholder('City').fill('Oslo');",
            [{"fill": {'css=#news [placeholder*="City" i]': "Oslo"}}],
        ),
        (
            "await page.locator('#drafts').locator('tr', { hasText: 'Tea' }).locator('.del').click();",
            [{"click": {"text": "css=#drafts tr .del", "within": "Tea"}}],
        ),
        (f"expect(page.url()).toContain('{SHOP}');", [{"expect": {"url": f"{SHOP}/"}}]),
        ("await page.getByLabel('Postal code').fill('0150');", [{"fill": {"Postal code": "0150"}}]),
    ],
)
def test_lines_keep_their_meaning(imported, code, steps):
    assert imported("a.ts", spec(code)).steps() == steps


def test_an_address_that_loses_its_host_has_a_note(imported):
    imported("a.ts", spec(f"await expect(page).toHaveURL('{SHOP}/cart');"))
    assert "# Note, line 4: " in imported.text() and "check its host" in imported.text()


def test_an_exact_name_never_presses_a_longer_one(imported, site):
    page = """<h1>Mail</h1><button onclick="fetch('/all', {method: 'POST'})">Send to all customers</button>"""
    site.routes |= {"/": page, "/all": "ok"}
    code = spec("await page.getByRole('button', { name: 'Send', exact: true }).click();").replace(SHOP, site.url)
    assert not imported("a.ts", code).run(step_timeout=2).verdict.ok and not site.posted("/all")
    site.routes["/"] = page + """<button onclick="this.after('Sent')">Send</button>"""
    assert outcome(imported.run()) == "healthy" and not site.posted("/all")


def test_tab_and_enter_press_the_button_that_they_did(imported, site):
    site.routes["/"] = """<h1>Post</h1><form method=post action=/published><label>Title <input></label>
    <button type=button onclick="this.after('Saved')">Keep</button> <button>Publish</button></form>"""
    code = spec(FILL, pressing("Tab"), "await page.keyboard.press('Enter');", SHOWN).replace(SHOP, site.url)
    assert outcome(imported("a.ts", code).run()) == "healthy" and not site.posted("/published")


@pytest.mark.parametrize(("item", "verdict"), [("<b>Tea</b> 3 €", "healthy"), ("Green Tea", "expectation_failed")])
def test_an_exact_text_is_that_of_any_element_in_its_scope(imported, site, item, verdict):
    site.routes["/"] = f"<h1>Tea</h1><ul id=cart><li>{item}<li>Milk</ul>"
    code = spec("await expect(page.locator('#cart').getByText('Tea', { exact: true })).toBeVisible();")
    assert outcome(imported("a.ts", code.replace(SHOP, site.url)).run(step_timeout=2)) == verdict


@pytest.mark.parametrize(
    ("first", "second", "end", "is_login"),
    [
        ("SMTP host", "SMTP password", "click('text=Test connection')", False),
        ("Username", "Password", "click('text=Test connection')", False),
        ("SMTP username", "SMTP password", "keyboard.press('Enter')", False),
        ("Title", "Password", "click('text=Continue')", False),
        ("Email", "Password", "click('#test')", False),
        ("Email", "Password", "click('text=Continue')", True),
        ("Badge number", "Password", "click('text=Sign in')", True),
    ],
)
def test_only_a_form_that_signs_in_becomes_login(imported, first, second, end, is_login):
    boxes = [f"await page.getByLabel('{first}').fill('ann');", f"await page.getByLabel('{second}').fill('{SECRET}');"]
    steps = imported("a.ts", spec(*boxes, f"await page.{end};")).steps()
    assert (steps == ["login"] if is_login else len(steps) == 3) and SECRET not in imported.public


def test_login_takes_the_place_of_steps_that_could_not_say_their_form(imported):
    form = "await page.locator('#form').getByLabel"
    code = spec(f"{form}('Email').fill('ann');", f"{form}('Password').fill('x');", "await page.click('text=Log in');")
    assert imported("a.ts", code).steps() == ["login"]


@pytest.mark.parametrize(
    "code",
    [
        "await request.post('/a', { data: { credentials: { all: [{ value: 'sunshine' }] } } });",
        "await request.get('/a?access_code=sunshine');",
        "await request.get('/a?user[password]=sunshine');",
        "await request.get('/a', { headers: { Referer: 'https://ann:sunshine@shop.example/' } });",
        "const body = await (await request.get('/a')).json(); expect(body.auth.value).toBe('sunshine');",
        "await page.getByLabel('Access code').fill('sunshine');",
        "await page.goto('/a;jsessionid=sunshine?b=1');",
    ],
)
def test_a_secret_is_known_by_what_it_is_under(imported, code):
    assert imported("a.ts", spec(code), "--url", SHOP).steps() and "sunshine" not in imported.public


@pytest.mark.parametrize(
    "body",
    [
        '{"auth": {"a": ["}", {"value": "sunshine"}], "on": true}, "city": "Oslo"}',
        '{"passwords": ["sunshine"], "city": "Oslo"}',
        r'{"data": "{\"auth\": {\"value\": \"sunshine\"}, \"city\": \"Oslo\"}"}',
        "<a><auth><value>sunshine</value></auth><city>Oslo</city></a>",
    ],
)
def test_a_body_is_sent_as_it_was_with_its_nested_secrets_out_of_the_flow(imported, site, body):
    site.routes["/"] = "ok"
    endpoint = {"name": "a", "url": site.url, "method": "POST", "body": body, "conditions": ["[STATUS] == 200"]}
    imported("a.yaml", {"endpoints": [endpoint]})
    assert "sunshine" not in imported.public and "Oslo" in imported.text()
    assert outcome(imported.run()) == "healthy" and site.hits[0].body == body


@pytest.mark.parametrize("folder", ["", "project/"])
def test_files_of_one_name_are_told_apart(imported, folder):
    for stage in ("prod", "staging", "prod"):
        (imported.folder / folder / stage).mkdir(exist_ok=True)
        imported(f"{folder}{stage}/config.yaml", {"endpoints": [{"name": "api", "url": f"https://{stage}.example"}]})
    assert sorted(path.stem for path in imported.root.glob("flows/*")) == ["api", "api-2"]
    assert "imported before" in imported.output and str(imported.folder) not in imported.text("api")


CHANGE = step("change", "aria/Title", value="Hello")
OPENS = {"type": "navigation", "url": f"{SHOP}/cart", "title": "Cart"}


@pytest.mark.parametrize(
    ("recorded", "steps"),
    [
        (
            [{"type": "navigate", "url": f"{SHOP}/cart", "assertedEvents": [OPENS]}],
            [{"goto": "/cart"}, {"expect": {"url": "/cart", "title": "Cart", "exact": True}}],
        ),
        (
            [leads_to("https://pay.example")],
            [{"click": "Go"}, {"expect": {"url": "https://pay.example/", "exact": True}}],
        ),
        ([CHANGE, *keys("Tab"), *keys("Enter")], [FILLED, {"press": "Tab"}, {"press": "Enter"}]),
        ([*keys("Tab"), *keys("Shift", "H"), CHANGE], [FILLED]),
        ([step("click", "aria/Tea"), *keys("Delete")], [{"click": "Tea"}, {"press": "Delete"}]),
        ([step("click", ["aria/Drafts", "aria/Delete"], "#drafts .del")], [{"click": "css=#drafts .del"}]),
    ],
)
def test_recorded_steps_keep_their_meaning(imported, recorded, steps):
    assert imported("a.json", recording(*recorded)).steps() == steps


@pytest.mark.parametrize(
    "recorded",
    [
        step("click", "aria/Pay", frame=[0]),
        step("click", ["aria/Drafts", "aria/Delete"]),
        step("change", ["news-form", "input"], value="a"),
        {"type": "keyDown", "key": "j"},
    ],
    ids=str,
)
def test_a_recorded_step_that_would_lose_its_meaning_is_listed(imported, recorded):
    assert imported("a.json", recording(recorded)).is_listed(3)


@pytest.mark.parametrize(
    ("address", "verdict"), [("/home;jsessionid=new#/mail", "healthy"), ("/home#/denied", "expectation_failed")]
)
def test_a_recorded_address_takes_any_session_and_only_its_own_route(imported, site, address, verdict):
    site.routes["/"] = f"""<h1>Shop</h1><button onclick="history.pushState(0, '', '{address}'); this.after('Hi')">Go"""
    imported("a.json", recorded(site.url, leads_to(f"{site.url}/home;jsessionid=sunshine#/mail")))
    assert "sunshine" not in imported.public and outcome(imported.run(step_timeout=2)) == verdict


def test_learning_writes_no_name_of_a_person_or_a_record(imported, site):
    names = {"a": "jane.doe@corp.example", "b": "Jane Doe", "usermenu": "Jane", "c": "jane42", "d": "Export"}
    buttons = (f"<p><button id={id} onclick=\"this.after('Opened')\">{name}</button>" for id, name in names.items())
    site.routes["/"] = "<h1>Shop</h1>" + "".join(buttons)
    steps = imported("a.json", recorded(site.url, *(click(f"#{id}") for id in names)), "--learn").steps()
    assert [step["click"] for step in steps] == ["css=#a", "css=#b", "css=#usermenu", "css=#c", "Export"]
