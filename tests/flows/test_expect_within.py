"""`within` keeps an `expect` to one element, and `exact` to whole texts."""

import pytest

from monitor.config.errors import ConfigError
from monitor.domain.verdict import Cause

PAGE = """<title>Error | Shop</title><h1>Your orders</h1><p>Cart: <span data-testid=count>12</span> of 3</p>
<p>Paid in part</p><p class=old hidden>Saved</p><p>Saved</p><div class=empty style="height:9px" aria-label=Balance></div>
<div id=total>To<b>tal</b> <span style="opacity:0">42 euros</span><p>in
all</p><p style="height:0;overflow:hidden"><b id=clipped>Due</b></p></div> After
<button aria-label=Close style="width:20px;height:20px"></button><div id=note contenteditable>Dear Ann</div>
<svg width=20 height=20><rect width=9 height=9 /></svg>"""


def test_what_the_element_and_the_whole_texts_show_passes(bench):
    met = [
        {"text": "12", "within": "testid=count", "exact": True},
        {"no_text": "3", "within": "testid=count"},
        {"within": "css=.empty"},
        {"text": "Total in all", "within": "css=#total", "exact": True},
        {"text": "Close", "within": "css=button"},
        {"text": "Dear Ann", "within": "css=#note"},
        {"within": "css=rect"},
        {"text": "paid in part", "no_text": "Paid", "title": "Error | Shop", "url": "/", "exact": True},
    ]
    assert bench.run([{"expect": expect} for expect in met], PAGE).verdict == "healthy"


@pytest.mark.parametrize(
    "expect",
    [
        {"text": "3", "within": "testid=count"},
        {"text": "Saved", "within": "css=.old"},
        {"no_text": "Error", "within": "css=.gone"},
        {"text": "42 euros", "within": "css=#total"},
        {"text": "Balance", "within": "css=.empty"},
        {"within": "css=#clipped"},
        {"text": "Paid", "exact": True},
        {"text": "orders", "within": "css=h1", "exact": True},
        {"title": "Shop", "exact": True},
        {"url": "/orders", "exact": True},
    ],
    ids=str,
)
def test_a_text_elsewhere_or_a_part_of_one_fails(bench, expect):
    bench.site.routes["/orders/new"] = PAGE
    bench.profile["url"] += "/orders/new"
    assert bench.run([{"expect": expect, "timeout": "0.7s"}]).cause == Cause.EXPECTATION_FAILED


@pytest.mark.parametrize(("expect", "said"), [({"within": "Cart"}, "names no element"), ({"exact": True}, "nothing")])
def test_an_expect_that_could_check_nothing_is_refused(bench, expect, said):
    with pytest.raises(ConfigError, match=said):
        bench.run([{"expect": expect}])
