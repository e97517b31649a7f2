"""Playwright tests become flows. Nothing here opens their addresses."""

import sys

import pytest

from tests.support.bench import outcome

HEADINGS = "css=h1, h2, h3, h4, h5, h6, [role=heading]"
SECRET = "tr0ub4dor-horse"


def spec(*lines):
    """The first of the lines is the file's fourth."""
    start = "import { test, expect } from '@playwright/test';\ntest('shop', async ({ page, request }) => {\n"
    return start + "\n".join(["await page.goto('https://shop.example/');", *lines, "});"])


def module(*lines):
    start = ["import os, re", "def test_shop(page):", "    page.goto('https://shop.example/')"]
    return "\n".join([*start, *(f"    {line}" for line in lines)])


@pytest.mark.parametrize(
    ("code", "step"),
    [
        ("page.getByRole('link', { name: 'Cart' }).click()", {"click": {"text": "Cart", "role": "link"}}),
        ("page.getByText(/cart|basket/i).click()", {"click": {"any": ["cart", "basket"]}}),
        ("page.click('text=Cart')", {"click": "Cart"}),
        ("page.getByTestId('cart').hover()", {"hover": "testid=cart"}),
        ("page.locator('nav').locator('.a, .b').nth(1).click()", {"click": {"text": "css=nav :is(.a, .b)", "nth": 2}}),
        (
            "page.getByRole('row', { name: 'Oslo' }).getByText('Edit').click()",
            {"click": {"text": "Edit", "within": "Oslo"}},
        ),
        ("page.getByLabel('Terms').check()", {"tick": "Terms"}),
        ("page.locator('#size').selectOption({ label: 'Large' })", {"select": {"css=#size": "Large"}}),
        ("page.getByPlaceholder('City').fill(`Os${'lo'}`)", {"fill": {"City": "Oslo"}}),
        ("page.keyboard.press('ControlOrMeta+KeyK')", {"press": "Control+K"}),
        ("page.goto('https://shop.example/a?b=1')", {"goto": "/a?b=1"}),
        ("expect(page.getByText('Paid')).toBeVisible({ timeout: 9_000 })", {"expect": "Paid", "timeout": "9000ms"}),
        (
            "expect.soft(page.getByText('Paid', { exact: true })).toBeVisible()",
            {"expect": {"text": "Paid", "exact": True}},
        ),
        ("expect(page.getByText('Late')).not.toBeVisible()", {"expect": {"no_text": "Late"}}),
        ("expect(page.getByText('Late', { exact: true })).toBeHidden()", {"expect": {"no_text": "Late"}}),
        ("expect(page.getByText('Late')).not.toBeHidden()", {"expect": "Late"}),
        ("expect(page.getByText('Late')).toHaveCount(0)", {"expect": {"no_text": "Late"}}),
        (
            "expect(page.getByRole('heading', { name: 'Cart' })).toBeVisible()",
            {"expect": {"text": "Cart", "within": HEADINGS}},
        ),
        (
            "expect(page.getByTestId('n')).toHaveText('3')",
            {"expect": {"text": "3", "exact": True, "within": "testid=n"}},
        ),
        ("expect(page.locator('h1')).not.toContainText('Oops')", {"expect": {"no_text": "Oops", "within": "css=h1"}}),
        (
            r"expect(page.locator('b')).toHaveText(/^no\. \d+$/i)",
            {"expect": {"matches": r"(?i)\Ano\. \d+\Z", "within": "css=b"}},
        ),
        ("page.waitForSelector('.cart')", {"expect": {"within": "css=.cart"}}),
        ("expect(page).toHaveURL('https://shop.example/cart')", {"expect": {"url": "/cart", "exact": True}}),
        ("expect(page).toHaveURL(/.*cart/)", {"expect": {"url": "cart"}}),
        ("expect(await page.title()).toContain('Shop')", {"expect": {"title": "Shop"}}),
        ("expect(await page.getByText('Late').isVisible()).toBe(false)", {"expect": {"no_text": "Late"}}),
    ],
)
def test_a_line_becomes_a_step(imported, code, step):
    assert imported("a.spec.ts", spec(f"await {code};")).steps() == [step]


@pytest.mark.parametrize(
    ("code", "step"),
    [
        ("page.get_by_role('tab', name='Cart').first.click()", {"click": {"text": "Cart", "role": "tab", "nth": 1}}),
        ("expect(page.get_by_text('Late')).not_to_be_visible()", {"expect": {"no_text": "Late"}}),
        ("expect(page.get_by_text(re.compile('a+', re.I))).to_be_visible()", {"expect": {"matches": "(?i)a+"}}),
        ("assert 'Shop' in page.title()", {"expect": {"title": "Shop"}}),
        ("assert not page.is_visible('text=Late')", {"expect": {"no_text": "Late"}}),
        ("assert page.inner_text('h1') != 'Oops'", {"expect": {"no_text": "Oops", "exact": True, "within": "css=h1"}}),
        ("with page.expect_download() as file: page.get_by_text('Receipt').click()", {"download": "Receipt"}),
    ],
)
def test_python_says_the_same(imported, code, step):
    assert imported("test_a.py", module(code)).steps() == [step]


@pytest.mark.parametrize(
    "code",
    [
        "await expect(page.locator('li')).toHaveCount(3);",
        "await expect(page.locator('.spinner')).toBeHidden();",
        "await expect(page.locator('li').first()).toHaveText('A');",
        "await expect(page.locator('li')).toHaveText(['A', 'B']);",
        "await expect(page.getByRole('row', { name: 'A' }).getByText('Paid')).toBeVisible();",
        "await expect(page.getByText('A')).toBeVisible({ visible: false });",
        "await expect(page.getByRole('tab', { selected: true })).toBeVisible();",
        "await expect(page.getByText(/a+/)).not.toBeVisible();",
        "await expect(page.getByLabel('Terms')).toBeChecked();",
        "await expect(page).not.toHaveTitle('Oops');",
        "await expect(page).toHaveScreenshot();",
        "await expect.poll(() => 1).toBe(2);",
        "await expect(async () => { await page.reload() }).toPass();",
        "await page.waitForResponse('**/api');",
        "await page.getByText('A').click({ button: 'right' });",
        "await page.locator('//a').click();",
        "await page.locator('a:right-of(b)').click();",
        "await page.getByLabel('Photo').setInputFiles('missing.png');",
        "await checkTheCart(page);",
        "console.log(await page.getByText('A').click());",
        "page.on('pageerror', (error) => { throw error });",
        "console.log(await checkTheCart(page));",
        "test.skip();",
        "const title = await page.title(); await page.reload(); expect(title).toBe('A');",
        "expect((await page.goto('https://shop.example/x')).status()).toBe(404);",
    ],
)
def test_what_a_flow_cannot_say_is_listed_and_disables_it(imported, code):
    assert imported("a.spec.ts", spec(code, "await page.getByText('Next').click();")).is_listed(4)
    assert imported.flow()["steps"][-1] == {"click": "Next"}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.ts", spec("for (const a of [1, 2]) {", "await expect(page.getByText('A')).toBeVisible();", "}")),
        ("a.ts", spec("try {", "await expect(page.getByText('A')).toBeVisible();", "} catch {}")),
        ("a.ts", spec("[1].forEach(() =>", "expect(page.getByText('A')).toBeVisible());")),
        ("a.py", module("if page.url:", "    assert page.title() == 'A'")),
    ],
)
def test_an_assertion_inside_other_code_is_listed_with_its_own_line(imported, name, code):
    assert imported(name, code).is_listed(4) and imported.is_listed(5)


def test_a_flow_with_a_line_missing_cannot_pass_or_go_past_it(imported, site):
    code = f"test('a', async ({{ request }}) => {{ await check(); await request.post('{site.url}/pay') }})"
    result = imported("a.ts", code).run()
    assert not result.verdict.ok and result.failed_step == "line 1 was not imported" and not site.hits


def test_hooks_helpers_and_constants_are_followed(imported):
    imported(
        "a.spec.js",
        """
        const { test, expect } = require('@playwright/test');
        const SITE = { url: 'https://shop.example' }, unused = new Date();
        async function sees(page, text) { await expect(page.getByText(text)).toBeVisible(); }
        test.afterEach(async ({ page }) => { await sees(page, 'Footer'); });
        test.describe('cart', () => {
          test.beforeEach(async ({ page }) => { await page.goto(SITE.url + '/cart'); });
          test('is empty', async ({ page }) => { await test.step('look', () => sees(page, 'Empty')); });
          test.skip('is full', async ({ page }) => { await sees(page, 'Full'); });
          test('for a member', async ({ page, member }) => { await sees(page, 'Gold'); });
          for (const a of [1, 2]) test('each', async ({ page }) => { await sees(page, 'Each'); });
        });
        """,
    )
    assert imported.steps("is-empty") == [{"expect": "Empty"}, {"expect": "Footer"}]
    assert imported.profile() == {"url": "https://shop.example/cart"}
    assert imported.is_listed(8, "is-full") and imported.is_listed(9, "for-a-member") and imported.is_listed(10, "each")


def test_pytests_fixtures_classes_and_marks(imported):
    imported(
        "test_a.py",
        """
        @pytest.fixture(autouse=True)
        def around(page):
            page.goto("/cart")
            yield
            expect(page.get_by_text("Footer")).to_be_visible()

        class TestCart:
            @pytest.mark.smoke
            def test_empty(self, page):
                assert page.url == "https://shop.example/cart"

            @pytest.mark.parametrize("size", [1, 2])
            def test_sizes(self, page):
                page.reload()
        """,
        "--url",
        "https://shop.example",
    )
    assert imported.steps("empty") == [{"expect": {"url": "/cart", "exact": True}}, {"expect": "Footer"}]
    assert imported.is_listed(12, "sizes")


def test_what_is_awaited_together_comes_in_the_order_of_a_flow(imported):
    code = spec(
        "const [popup] = await Promise.all([page.waitForEvent('popup'), page.click('text=Help')]);",
        "await Promise.all([popup.waitForURL('/faq'), popup.click('text=FAQ')]);",
        "await expect(page.getByText('Back here')).toBeVisible();",
    )
    assert imported("a.ts", code).is_listed(6)
    assert imported.flow()["steps"][:3] == [
        {"click": "Help"},
        {"click": "FAQ"},
        {"expect": {"url": "/faq", "exact": True}},
    ]


def test_an_address_from_another_file_costs_only_its_own_line(imported):
    code = "test('a', async ({ page }) => {\nawait page.goto(defaults.url);\nawait page.click('#a') })"
    assert imported("a.ts", code).is_listed(2) and imported.flow()["steps"][-1] == {"click": "css=#a"}


def test_a_script_with_no_test_is_one_flow(imported):
    imported(
        "home.check.js",
        """
        const { chromium } = require('playwright')
        async function run () {
          const browser = await chromium.launch()
          const page = await browser.newPage()
          const response = await page.goto(process.env.SITE || 'https://shop.example')
          if (response.status() > 399) { throw new Error(`${response.status()}`) }
          await page.screenshot({ path: `${Date.now()}.jpg` })
          await browser.close()
        }
        run()
        """,
    )
    assert imported.steps("home") == [{"goto": "{{ site }}"}]
    assert imported.profile()["url"] == "${SITE:-https://shop.example}"


def test_codegens_python_signs_in_with_login(imported):
    imported(
        "recorded.py",
        f"""
        def run(playwright):
            browser = playwright.chromium.launch(headless=False)
            context = browser.new_context()
            page = context.new_page()
            page.goto("https://shop.example/login")
            page.get_by_role("textbox", name="Email").click()
            page.get_by_role("textbox", name="Email").fill("ann@shop.example")
            page.get_by_role("textbox", name="Email").press("Tab")
            page.get_by_role("textbox", name="Passwort").fill("{SECRET}")
            page.get_by_label("Remember me").check()
            page.get_by_role("button", name="Anmelden").click()
            expect(page.get_by_text("Hello")).to_be_visible()
            context.close()

        with sync_playwright() as playwright:
            run(playwright)
        """,
    )
    assert imported.steps() == ["login", {"expect": "Hello"}]
    assert imported.env == {"SHOP_USERNAME": "ann@shop.example", "SHOP_PASSWORD": SECRET}
    assert imported.profile()["password"] == "${SHOP_PASSWORD}"


def test_the_environment_stays_a_reference(imported):
    code = spec(
        "const { EMAIL } = process.env;",
        "await page.fill('#a', EMAIL); await page.fill('#b', process.env['SHOP_PASS']!); await page.click('#go');",
        f"await page.getByLabel('Key').fill(process.env.KEY ?? '{SECRET}');",
    )
    assert imported("a.ts", code).steps() == ["login", {"fill": {"Key": "{{ key }}"}}]
    keys = {"username": "${EMAIL}", "password": "${SHOP_PASS}", "secrets": {"key": "${KEY}"}}
    assert imported.profile() == {"url": "https://shop.example/", **keys}
    assert imported.env == {"KEY": SECRET} and "Set EMAIL and SHOP_PASS in .env." in imported.output


@pytest.mark.parametrize(
    "code",
    [
        "await page.fill('#mail', 'a@b.example'); await page.fill('#password', 'S'); await page.fill('#again', 'S');",
        "await page.fill('#u', 'ann'); await page.fill('#f2', 'S'); await page.click('text=Log in');",
        "await page.locator('//input[2]').fill('S');",
        "await page.keyboard.type('S');",
        "await signIn(page, 'ann', 'S'); // S",
        "if (a) { await page.fill('#password', 'S'); expect(token).toBe('S') }",
        "await expect(page.locator('#password')).toHaveValue('S');",
        "await page.getByLabel('API token').fill('S'); await expect(page.getByText('Key S')).toBeVisible();",
        "await page.goto('https://ann:S@shop.example/');",
        "await page.goto('https://shop.example/in?token=S');",
        "await page.setExtraHTTPHeaders({ Authorization: 'Bearer S' });",
        "await request.post('https://shop.example/in', { data: { password: 'S' }, headers: { 'X-Tenant': 'S' } });",
    ],
)
def test_a_secret_is_never_written_or_printed(imported, code):
    assert SECRET not in imported("a.ts", spec(code.replace("S'", f"{SECRET}'").replace("S@", f"{SECRET}@"))).public


def test_signing_up_and_a_wrong_password_are_no_login(imported):
    typing = "await page.fill('#mail', 'a@b.example'); await page.fill('#password', 'guess');"
    imported("up.ts", spec(typing, "await page.click('text=Create account');"))
    imported("no.ts", spec(typing, "await page.click('text=Log in'); await page.waitForSelector('text=Login failed');"))
    imported("blank.ts", spec(typing.replace("a@b.example", " "), "await page.click('text=Log in');"))
    assert "login" not in imported.steps("shop") + imported.steps("shop-2") + imported.steps("shop-3")
    assert "guess" not in imported.public


def test_requests_keep_their_assertions(imported, site):
    site.routes["/api"] = lambda request: request.answer_json(201, {"items": [{"id": 7}]})
    code = f"""test('api', async ({{ request }}) => {{
      const headers = {{ Authorization: 'Bearer t0k' }};
      const response = await request.post('{site.url}/api', {{ data: {{ n: 0 }}, headers }});
      expect(response.status()).toBe(201);
      const body = await response.json();
      expect(body.items.length).toBeGreaterThan(0);
      expect(body.items[0].id).toEqual(7);
    }})"""
    assert outcome(imported("a.ts", code).run()) == "healthy"
    assert (site.hits[0].body, site.hits[0].headers["Authorization"]) == ('{"n": 0}', "Bearer t0k")
    site.routes["/api"] = lambda request: request.answer_json(201, {"items": [{"id": 8}]})
    assert outcome(imported.run()) == "expectation_failed"


def test_a_value_from_one_answer_is_captured_for_the_next(imported, site):
    site.routes["/in"] = lambda request: request.answer_json(200, {"token": SECRET, "user": {"id": 7}})
    site.routes["/users/7"] = lambda request: request.answer_json(200, {"id": 7})
    code = f"""
        def test_api(page):
            first = page.request.post("{site.url}/in").json()
            headers = {{"Authorization": "Bearer " + first["token"]}}
            second = page.request.get(f"{site.url}/users/{{first['user']['id']}}", headers=headers)
            assert second.json()["id"] == first["user"]["id"]
    """
    assert imported("a.py", code).steps()[0]["request"]["capture"]["token"] == {"json": "token", "secret": True}
    assert outcome(imported.run()) == "healthy" and site.hits[1].headers["Authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize(
    ("code", "passes_at", "fails_at"),
    [
        ("page.waitForURL('**/orders')", "/orders", "/orders/new"),
        ("expect(page).not.toHaveURL(/login/)", "/orders", "/login"),
    ],
)
def test_a_pattern_for_the_address_keeps_its_meaning(imported, site, code, passes_at, fails_at):
    site.routes |= dict.fromkeys((passes_at, fails_at), "<h1>Shop</h1><p>Some words.</p>")
    imported("a.ts", spec(f"await {code};").replace("https://shop.example", site.url))
    for path, verdict in ((passes_at, "healthy"), (fails_at, "expectation_failed")):
        site.routes["/"] = lambda request, path=path: request.answer(302, "", {"Location": path})
        assert outcome(imported.run(step_timeout=2)) == verdict


def test_without_the_extra_it_says_what_to_install(imported, monkeypatch):
    monkeypatch.delitem(sys.modules, "monitor.authoring.importing.typescript", raising=False)
    monkeypatch.delattr("monitor.authoring.importing.typescript", raising=False)
    monkeypatch.setitem(sys.modules, "tree_sitter", None)
    assert "its `import` extra" in imported("a.ts", spec(), exit_code=2).output
