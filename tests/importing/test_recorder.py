"""Chrome's recordings become flows. Nothing here opens their addresses."""

import json

import pytest

SECRET = "tr0ub4dor-horse"
SHOP = "https://shop.example"


def recording(*steps):
    """Each step has a line, and the first of these is on the third."""
    lines = map(json.dumps, [{"type": "navigate", "url": f"{SHOP}/"}, *steps])
    return '{"title": "Shop", "steps": [\n' + ",\n".join(lines) + "]}"


def step(kind, *selectors, **keys):
    return {"type": kind, "selectors": list(selectors), **keys}


def keys(*names):
    return [{"type": "keyDown", "key": name} for name in names] + [{"type": "keyUp", "key": name} for name in names]


def leads_to(url, title=""):
    return step("click", "aria/Go", assertedEvents=[{"type": "navigation", "url": url, "title": title}])


@pytest.mark.parametrize(
    ("recorded", "steps"),
    [
        ([step("click", ["#a"], ["aria/Cart", 'aria/[role="image"]'])], [{"click": "Cart"}]),
        ([step("click", ["#a"], ["[data-testid='cart']"], ["text/Car"])], [{"click": "testid=cart"}]),
        (
            [step("hover", ["my-menu", "#a"], timeout=9000)],
            [{"hover": {"text": "css=#a", "within": "css=my-menu"}, "timeout": "9000ms"}],
        ),
        (
            [step("click", "#q"), step("change", "#q", value="a"), *keys("Backspace"), step("change", "#q", value="b")],
            [{"fill": {"css=#q": "b"}}],
        ),
        ([step("change", "form > select", value="Large")], [{"select": {"css=form > select": "Large"}}]),
        ([*keys("Control", "k"), *keys("Escape")], [{"press": "Control+k"}, {"press": "Escape"}]),
        ([leads_to(f"{SHOP}/orders", "Orders (17)")], [{"click": "Go"}, {"expect": {"url": "/orders", "exact": True}}]),
        ([step("waitForElement", "aria/Paid", "#a", "text/Paid")], [{"expect": {"text": "Paid", "exact": True}}]),
        ([step("waitForElement", "text/Thanks for yo", "#a")], [{"expect": {"matches": "Thanks for yo"}}]),
        ([step("waitForElement", "#a")], [{"expect": {"within": "css=#a"}}]),
        ([step("waitForElement", "text/Row", count=3)], [{"expect": {"text": "Row", "at_least": 3}}]),
        ([step("waitForElement", "aria/Late", visible=False)], [{"expect": {"no_text": "Late"}}]),
        (
            [step("waitForElement", "#n", properties={"innerText": "3"})],
            [{"expect": {"text": "3", "within": "css=#n", "exact": True}}],
        ),
    ],
)
def test_a_recorded_step_becomes_a_flows(imported, recorded, steps):
    assert imported("a.json", recording(*recorded)).steps() == steps


@pytest.mark.parametrize(
    "recorded",
    [
        step("waitForElement", "#a", properties={"disabled": False}),
        step("waitForElement", "#a", attributes={"class": "on"}),
        step("waitForElement", "#a", count=3),
        step("waitForElement", "text/Row", count=1, operator="=="),
        step("waitForElement", "#a", visible=False),
        {"type": "waitForExpression", "expression": f"token == '{SECRET}'"},
        {"type": "customStep", "name": "signIn", "parameters": {"password": SECRET}},
        step("doubleClick", "#a"),
        step("click", "#a", button="secondary"),
        step("change", "xpath///input", f"text/{SECRET}", value=SECRET),
        step("click", "#a", assertedEvents=[{"type": "navigation"}]),
        step("click", "#a", assertedEvents={"type": "navigation"}),
        step("click", "#a", assertedEvents=1),
        {"type": "click"},
    ],
    ids=str,
)
def test_what_a_flow_cannot_say_is_listed_and_disables_it(imported, recorded):
    assert imported("a.json", recording(recorded)).is_listed(3) and SECRET not in imported.public


def test_a_sign_in_over_two_pages_with_unnamed_boxes(imported):
    steps = [step("change", "#user", value="ann"), step("click", "aria/Next"), step("change", "#pwd", value="abc")]
    assert imported("a.json", recording(*steps, *keys("Enter"))).steps() == ["login"]
    assert imported.env == {"SHOP_USERNAME": "ann", "SHOP_PASSWORD": "abc"}


def test_a_one_time_code_is_not_replayed(imported):
    steps = [
        step("change", "aria/Email", value="ann"),
        step("change", "aria/Password", value="abc"),
        *keys("Enter")[:1],
    ]
    imported("a.json", recording(*steps, step("change", "aria/Verification code", value="481516")))
    assert imported.is_listed(6) and "481516" not in imported.public


def test_a_phone_and_a_token_in_the_address_go_to_the_profile(imported):
    screen = {"type": "setViewport", "width": 390, "isMobile": True}
    imported("a.json", recording(screen, step("click", "#a")).replace(f"{SHOP}/", f"{SHOP}/?token={SECRET}"))
    assert (imported.profile()["url"], imported.profile()["device"]) == (SHOP + "/?token=${SHOP_TOKEN}", "phone")
    assert imported.steps() == [{"click": "css=#a"}] and imported.env == {"SHOP_TOKEN": SECRET}
