"""A control that has moved into a closed menu or tab."""

import pytest

from tests.support.bench import outcome, pilots
from tests.support.model_server import ERROR, OK, call
from tests.support.pages import LOGIN_FORM, page, with_login

STEPS = "- click: Billing\n- expect: Invoices"
LINK = "<a href=/billing>Billing</a>"
HOME = "<a href=/>Home</a> "
UNDER_MORE = ['"Billing" is now under "More"']
SCRIPT = """
function draw(opener, html) { opener.ariaExpanded = true; add(`<div role=menu>${html}</div>`); }
const unhide = (opener) => opener.nextElementSibling.hidden = false;
"""
MORE = call("click", 'button "More"')


def drawn(name, html, attributes="aria-expanded=false"):
    """A menu whose items do not exist until it is opened."""
    return f'<button {attributes} onclick="draw(this, `{html}`)">{name}</button>'


def folded(name, html, attributes="aria-expanded=false", does=""):
    return f'<button {attributes} onclick="unhide(this); {does}">{name}</button><div hidden>{html}</div>'


def tab(name, html):
    return f'<button role=tab onclick="pane.innerHTML = `{html}`">{name}</button>'


@pytest.fixture
def learned(bench, site):
    site.routes["/billing"] = page("<h1>Invoices</h1>")
    assert outcome(bench.run(STEPS, page(HOME + LINK))) == "healthy"


@pytest.mark.parametrize(
    ("html", "under"),
    [
        (folded("Team", "<a href=/team>People</a>") + folded("More", LINK, attributes=""), ["More"]),
        (drawn("Team", "<a href=/team>People</a>") + drawn("More", LINK), ["More"]),
        (f"<details><summary>More</summary>{folded('Money', LINK)}</details>", ["More", "Money"]),
        (tab("Team", "People") + tab("Money", LINK) + "<div id=pane></div>", ["Money"]),
    ],
    ids=["hidden", "drawn on opening", "nested", "a tab"],
)
@pytest.mark.slow
def test_opening_the_menu_is_a_heal_that_is_replayed(bench, learned, html, under):
    healed = bench.run(STEPS, page(HOME + html, SCRIPT))
    assert (outcome(healed), healed.steps[0].heals) == ("healthy", [f'"Billing" is now under "{one}"' for one in under])
    again = bench.run(STEPS)
    assert (outcome(again), pilots(again), again.healed) == ("healthy", ["replay", None], False)
    back = bench.run(STEPS, page(HOME + LINK))
    assert (outcome(back), back.healed) == ("healthy", False)


def test_when_the_control_is_gone_the_search_sends_nothing_and_fails(bench, site, learned):
    html = (
        "<button aria-expanded=false onclick=\"did('harm'); location = '/harm'\">Tools</button>"
        "<button onclick=\"say('Pressed')\">More</button>"
        + folded("Team", "<a href=/team>People</a>", does="say('Pressed')")
        + folded("Delete account", LINK, does="say('Pressed')")
    )
    result = bench.run(STEPS, page(html, SCRIPT), step_timeout="2s")
    assert (outcome(result), [hit for hit in site.hits if hit.path in ("/did", "/harm")]) == ("control_missing", [])
    assert "Tools" in result.health_description and "Pressed" not in result.health_description


def test_with_healing_off_no_menu_is_opened(bench, learned):
    result = bench.run(STEPS, page(folded("More", LINK), SCRIPT), heal="off", step_timeout="2s")
    assert outcome(result) == "control_missing"


@pytest.mark.parametrize(("path", "expected"), [("/save", "healthy"), ("/harm", "control_missing")])
def test_a_button_behind_a_tab_must_send_what_its_namesake_did(bench, site, path, expected):
    def save(path):
        return f"<button onclick=post('{path}')>Save</button>"

    script = "const post = (path) => fetch(path, {method: 'POST'}).then(() => say('Saved'))"
    bench.run("click: Save", page(save("/save"), script))
    result = bench.run("click: Save", page(tab("Other", save(path)) + "<div id=pane></div>", script))
    assert (outcome(result), site.posted("/harm")) == (expected, [])


def test_only_the_named_rows_menu_is_opened(bench, site):
    def rows(cell):
        return page("<table>" + "".join(f"<tr><td>{name}<td>{cell(name)}" for name in ("Ann", "Bo")), SCRIPT)

    def item(name):
        return f"<button role=menuitem onclick=did('{name}')>Remove</button>"

    step = "click: {text: Remove, within: Bo}"
    bench.run(step, rows(lambda name: f"<button onclick=did('{name}')>Remove</button>"))
    healed = bench.run(step, rows(lambda name: drawn("Actions", item(name))))
    assert (outcome(healed), healed.steps[0].heals) == ("healthy", ['"Remove" is now under "Actions"'])
    assert (pilots(bench.run(step)), site.posted("/did")) == (["replay"], ["Bo"] * 3)


@pytest.mark.slow
def test_the_way_to_the_sign_in_form_may_move_into_a_menu(bench, site):
    link = "<a href=/in>Sign in</a>"
    site.routes["/in"] = page(LOGIN_FORM)
    with_login(site, form=link)
    assert outcome(bench.run("login")) == "healthy"
    with_login(site, form=HOME + folded("Menu", link), script=SCRIPT)
    result = bench.run("login", step_timeout="5s")
    assert (outcome(result), result.steps[0].heals) == ("healthy", ['"Sign in" is now under "Menu"'])


SIGN_IN = "<a href=/in>Sign in</a>"
BAR = f"""<nav><div><button onclick="did('harm')">Subscribe</button>
    <button aria-label=Navigation onclick="rest.hidden = false">☰</button></div>{HOME}
    <div id=rest hidden>{SIGN_IN}</div></nav>"""


@pytest.mark.parametrize(
    "html",
    [BAR, HOME + folded("Account", SIGN_IN), f"<nav>{drawn('Menu', SIGN_IN)}</nav>"],
    ids=["a bar with plain markup", "hidden", "drawn on opening"],
)
@pytest.mark.slow
def test_at_first_sight_login_opens_the_menu_that_has_the_way_in(bench, site, html):
    site.routes["/in"] = page(LOGIN_FORM)
    with_login(site, form=html, script=SCRIPT)
    first = bench.run("login", session=False)
    assert (outcome(first), pilots(first), first.healed) == ("healthy", ["builtin"], False)
    again = bench.run("login", session=False)
    assert (outcome(again), pilots(again), site.posted("/did")) == ("healthy", ["replay"], [])


def test_the_search_for_a_sign_in_form_sends_nothing_and_ends_in_advice(bench, site):
    html = f"""<nav><button onclick="did('harm')">Tools</button><button onclick="say('Pressed')">Delete account</button>
        {HOME}<div hidden>{SIGN_IN}</div></nav>"""
    result = bench.run("login", page(html + drawn("Questions", "Pressed"), SCRIPT), step_timeout="2s")
    assert (outcome(result), site.posted("/did")) == ("control_missing", [])
    assert "set the profile's `url` to the sign-in page" in result.health_description
    assert "Pressed" not in result.health_description


def test_the_models_click_on_a_menu_is_not_the_heal_itself(bench, site, model, learned):
    model.answers = [MORE, ERROR]
    healed = bench.run(STEPS, page(HOME + drawn("More", LINK, attributes=""), SCRIPT), step_timeout="2s")
    assert (outcome(healed), healed.steps[0].heals, healed.model.calls) == ("healthy", UNDER_MORE, 1)
    again = bench.run(STEPS)
    assert (outcome(again), pilots(again), again.model.calls) == ("healthy", ["replay", None], 0)


@pytest.mark.parametrize("attributes", ["aria-expanded=false", ""], ids=["declared", "plain"])
@pytest.mark.parametrize(("inside", "expected"), [(LINK, "healthy"), ("<a href=/team>People</a>", "control_missing")])
def test_at_first_sight_a_menu_is_not_taken_for_the_control(bench, site, model, inside, expected, attributes):
    site.routes["/billing"], model.answers = page("<h1>Invoices</h1>"), [MORE, ERROR]
    result = bench.run("click: Billing", page(drawn("More", inside, attributes), SCRIPT), step_timeout="1s")
    assert (outcome(result), any(hit.path == "/billing" for hit in site.hits)) == (expected, expected == "healthy")


@pytest.mark.parametrize(
    ("then", "has_left"), [(call("click", 'link "Ledger"'), True), (OK, False)], ids=["a menu", "the control itself"]
)
def test_the_model_says_what_its_click_was_when_that_only_showed_more(bench, site, model, then, has_left):
    site.routes["/billing"], model.answers = page("<h1>Invoices</h1>"), [MORE, then, ERROR]
    html = page(drawn("More", "<a href=/billing>Ledger</a>", attributes=""), SCRIPT)
    learned = bench.run("click: Billing", html, step_timeout="2s")
    again = bench.run("click: Billing")
    assert (outcome(learned), learned.model.calls, outcome(again), pilots(again)) == (
        "healthy",
        2,
        "healthy",
        ["replay"],
    )
    assert sum(hit.path == "/billing" for hit in site.hits) == 2 * has_left


def test_a_do_may_end_on_a_page_with_no_controls(bench, site, model):
    site.routes["/billing"], model.answers = page("<h1>Invoices</h1>"), [call("click", 'link "Billing"'), OK]
    assert outcome(bench.run("- do: Open the invoices\n- expect: Invoices", page(LINK))) == "healthy"


@pytest.mark.parametrize(
    ("first", "rescue", "heals"),
    [
        (drawn("More", "<button onclick=list()>Billing</button>", ""), MORE, ['"More" is new']),
        ("<button onclick=list()>Ledger</button>", call("click", 'button "Ledger"'), ['"Billing" is now "Ledger"']),
    ],
    ids=["moved", "renamed"],
)
@pytest.mark.slow
def test_after_the_models_rescue_a_do_is_replayed(bench, site, model, first, rescue, heals):
    steps = "- do: Open the latest invoice\n- expect: Amount due"
    script = SCRIPT + """const list = () => add(`<button onclick="say('Amount due')">Latest</button>`)"""
    model.answers = [call("click", 'button "Billing"'), call("click", 'button "Latest"'), OK, rescue, ERROR]
    assert outcome(bench.run(steps, page("<button onclick=list()>Billing</button>", script))) == "healthy"
    healed = bench.run(steps, page(first, script), step_timeout="2s")
    assert (outcome(healed), healed.steps[0].heals, healed.model.calls) == ("healthy", heals, 1)
    assert pilots(bench.run(steps)) == ["replay", None]
