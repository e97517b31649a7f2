import time

import pytest

from tests.support.bench import PASSWORD, outcome
from tests.support.pages import page, with_login

PICTURE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="600" height="400"><rect width="600" height="400"/><!--FILL--></svg>'
)
# In a window of 1280 by 860, each move of 86 pixels touches half of it, and so scores 0.5 × 86 / 1280.
MOVING = (
    "<div id=box style='position: absolute; left: 0; top: 0; width: 1280px; height: 344px; background: tan'>Box</div>"
)
ONE_MOVE = 0.5 * 86 / 1280


def loads_of(result):
    assert outcome(result) == "healthy"
    return [load for step in result.steps for load in step.page_loads]


def test_a_load_has_its_first_byte_its_largest_paint_and_its_bytes(bench, site, elsewhere):
    def late(seconds, body, headers=None):
        return lambda request: (time.sleep(seconds), request.answer(200, body, headers))

    picture = PICTURE.replace("FILL", "x" * 200_000)
    elsewhere.routes["/hero.svg"] = late(0.5, picture, {"Content-Type": "image/svg+xml"})
    site.routes["/inner"] = "x" * 50_000
    body = f"<h1>Shop</h1><iframe src=/inner></iframe><img src={elsewhere.url}/hero.svg onload=\"say('Shown')\">"
    [load] = loads_of(bench.run("expect: Shown", late(0.3, page(body))))
    assert load.address == "/" and load.ttfb_ms >= 300 and load.lcp_ms >= load.ttfb_ms + 500
    assert 250_000 < load.bytes < 254_000


@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_a_still_page_has_no_layout_shift(bench, device):
    bench.profile["device"] = device
    [load] = loads_of(bench.run("expect: Shop", page("<meta name=viewport content='width=device-width'><h1>Shop</h1>")))
    assert load.cls == 0


def test_layout_shift_is_that_of_the_worst_session_window(bench):
    script = """
        const frame = () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        const move = async (top) => { $("#box").style.top = `${top}px`; await frame(); };
        (async () => { await frame(); await pause(200); await move(86); await pause(1200); await move(0); await move(86); say("Still"); })();"""
    result = bench.run("- goto: /\n- expect: Still", page(MOVING, script), step_timeout="10s")
    assert result.steps[0].page_loads[-1].cls == pytest.approx(2 * ONE_MOVE, abs=0.001)
    assert result.steps[1].page_loads == []


def test_the_monitors_own_masks_and_scrolling_are_not_measured(bench, site):
    site.routes["/more"] = "x" * 100_000
    body = f"""<h1>Shop</h1><p style="margin: 300px">{PASSWORD.replace("<", "&lt;")}
        <span style="position: fixed; left: 0; top: 60px; width: 400px; height: 200px; background: tan"></span></p>
        <div id=gap style="height: 3000px"></div><button onclick="say('Saved')">Save</button>
        <p style="font-size: 90px">The largest text of all is far down</p>"""
    script = "addEventListener('scroll', () => { $('button').style.marginLeft = '600px'; fetch('/more').then((answer) => answer.text()); })"
    for _ in ("learned", "replayed"):
        [load] = loads_of(bench.run("- expect: Shop\n- click: Save\n- expect: Saved", page(body, script)))
        assert load.cls == 0 and load.bytes < 10_000


def test_each_load_is_on_the_step_that_made_it_and_its_address_is_scrubbed(bench, site):
    address = "/for/probe@example.org/tk8Qz3LmV0xR7bNw2Yc5Hd1J"
    inside = f"""<h1>Overview</h1><a href=/logout>Sign out</a> <a href="{address}?q=private#part">Orders</a>
        <button onclick="history.pushState(null, '', '/tab'); say('Tab')">More</button>"""
    with_login(site, inside=inside)
    site.routes[address] = page("<h1>Your orders</h1>")
    result = bench.run("- login\n- click: More\n- click: Orders\n- expect: Your orders")
    addresses = [[load.address for load in step.page_loads] for step in result.steps]
    assert addresses == [["/", "/"], [], ["/for/{{ username }}/…"], []]
    assert all(load.ttfb_ms is not None and load.bytes for load in loads_of(result))


def test_what_was_not_measured_is_absent(bench, site):
    [load] = bench.run("expect: Shop", "<title>Blank</title>", step_timeout="1s").steps[0].page_loads
    assert (load.lcp_ms, load.cls) == (None, None) and load.bytes
    site.routes["/"] = lambda request: request.connection.close()
    assert bench.run("expect: Shop", step_timeout="1s").steps[0].page_loads == []
