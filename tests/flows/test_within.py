"""`within` keeps to the row, card or section that it names."""

from contextlib import closing

import pytest

from monitor.browser.launch import Browser
from monitor.browser.tab import Tab
from monitor.domain.page import Target
from monitor.domain.script import Purpose
from monitor.domain.scrub import Scrubber
from monitor.domain.site import Site
from monitor.pilots.eligible import eligible
from monitor.pilots.selector import Selector
from tests.support.bench import LOOPBACK_ONLY, outcome, pilots
from tests.support.pages import page

STYLE = """<style>.line { display: flex; gap: 12px; align-items: center } .card { border: 1px solid; padding: 8px }
.grid { display: grid; grid-template-columns: repeat(3, 150px) } .title { font-size: 20px }</style>"""
# OWN is the button of "Tea", and OTHER is any other with the same name.
LAYOUTS = {
    "table": "OTHER<table><tr><th>Name<th>OTHER<tr><td>Rice<td>Dry<td>OTHER<tr><td><b>Tea</b><td>Dry<td>OWN</table>OTHER",
    "table, named in a later cell": "<table><tr><td>OWN<td>7<td><div>Tea</div><div>Dry</div><tr><td>OTHER<td>8<td>Rice</table>",
    "table of one row": "<div>OTHER<table><tr><td>Tea<td>Dry OWN</table>OTHER</div>",
    "list": "<ul><li>Rice OTHER<li><div><div>Tea</div></div><div>Dry <span>OWN</span></div><li>Salt OTHER</ul>",
    "list of actions in a row": "<ul><li>Tea<ul><li><a href=/e>Edit</a><li>OWN</ul><li>Rice<ul><li>OTHER</ul></ul>",
    "tree": "<ul><li>Tea OWN<ul><li>Green OTHER<li><a href=/b>Black</a> OTHER</ul></ul>",
    "roles": "<div role=list><div role=listitem><div>Tea</div><div>OWN</div></div></div><div>OTHER</div>",
    "page header": "<header>OTHER</header><main><h1>Shop</h1><div><div><span>Tea</span> OWN</div><div>Rice</div></div></main>",
    "page footer": "<div><div>Tea OWN</div></div><footer>OTHER</footer>",
    "divs": "<div>OTHER<div><div>Rice OTHER</div><div>Tea OWN</div><div>Salt OTHER</div></div>OTHER</div>",
    "divs, first of two": "<div><div>Tea OWN</div><div>Rice OTHER</div></div>",
    "divs unlike each other": "<div><div class=new><b>Tea</b> OWN</div><div class=old><a href=/r>Rice</a> OTHER</div></div>",
    "divs, a button below all": "<div><div>Rice</div><div>Tea OWN</div><div>OTHER</div></div>",
    "cells": "<div><div class=line><div>Tea</div><div>Dry</div><div>OWN</div></div><div class=line><div>Rice</div><div>Dry</div><div>OTHER</div></div></div>",
    "cell shared with a status": "<div><div class=line><div>Tea</div><div>Dry OWN</div></div><div class=line><div>Rice</div><div>Dry OTHER</div></div></div>",
    "cell of two lines": "<div>OTHER<div class=line><div><div>Tea</div><small>Dry</small><p>Loose</p></div><div><div>OWN</div></div></div></div>",
    "wrappers": "<div><div><div><div>Tea</div></div><div><div>OWN</div></div></div><div><div><div>Rice</div></div><div><div>OTHER</div></div></div></div>",
    "wrappers, one row": "<div><h1>Shop</h1><div>OTHER</div><div><div><div><span>Tea</span></div><div><div>OWN</div></div></div></div></div>",
    "toolbar above one row": "<div><div>OTHER</div><div><div>Tea OWN</div></div></div>",
    "toolbar below one row": "<section><h2>Shop</h2><div><div>Tea OWN</div></div><div>OTHER</div></section>",
    "toolbar below one row of cells": "<div><div class=line><div>Tea</div><i>Dry</i>OWN</div><div>OTHER</div></div>",
    "toolbar below a row with buttons": "<div><div>Tea <button>Edit</button> OWN</div>OTHER</div>",
    "two panels": "<div><div><h2>New</h2>OTHER<div>Tea OWN</div></div><div><h2>Old</h2>OTHER<div>Rice OTHER</div></div></div>",
    "two lists": "<div><div><div>Tea OWN</div><div>Rice OTHER</div></div><div><div>Salt OTHER</div><div>Oil OTHER</div></div></div>",
    "side panel": "<div class=line><div><div>Tea OWN</div><div>Rice</div></div><div>OTHER</div></div>",
    "grid": "<div class=grid><div>Rice</div><div>Dry</div><div>OTHER</div><div>Tea</div><div>Dry</div><div>OWN</div><div>Salt</div><div>Dry</div><div>OTHER</div></div>",
    "grid, button first": "<div class=grid><div>OWN</div><span>Tea</span><span>Dry</span><div>OTHER</div><span>Rice</span><span>Dry</span></div>",
    "grid of rows without boxes": "<div class=grid><div style='display: contents'><p>Tea<p>Dry<p>OWN</div><div style='display: contents'><p>Rice<p>Dry<p>OTHER</div></div>",
    "chips": "<div class=line><span class=chip>Rice OTHER</span><span class=chip>Tea OWN</span><span class=chip>Salt OTHER</span></div>",
    "cards": "<div class=grid><div><h3>Rice</h3>OTHER</div><div><h3>Tea</h3><p>Dry</p>OWN</div><div><h3>Salt</h3>OTHER</div></div>OTHER",
    "cards, the last": "<div><div><h3>Rice</h3>OTHER</div><div><h3>Tea</h3>OWN</div><div>OTHER</div></div>",
    "cards, the last, a bare button below": "<div><div><h3>Rice</h3>OTHER</div><div><h3>Tea</h3>OWN</div>OTHER</div>",
    "cards with the button on top": "<div class=grid><div>OWN<h3>Tea</h3></div><div>OTHER<h3>Rice</h3></div></div>",
    "cards with plain titles": "<div class=grid><div><div>Tea</div><div>$2 OWN</div></div><div><div>Rice</div><div>$3 OTHER</div></div></div>",
    "cards named by their text": "<div><div><h3>One</h3><p>Tea</p>OWN</div><div><h3>Two</h3><p>Rice</p>OTHER</div></div>",
    "cards named by a detail": "<div><div class=card><h3>One</h3><div>Tea</div>OWN</div><div class=card><h3>Two</h3><div>Rice</div>OTHER</div></div>",
    "cards with lines of detail": "<div><div><h3>One</h3><p>Tea<p>Dry</p>OWN</div><div><h3>Two</h3><p>Rice<p>Dry</p>OTHER</div></div>",
    "drawn panel of one row": "<div class=card><h2>Shop</h2>OTHER<div><div>Tea OWN</div></div><div>OTHER</div></div>",
    "drawn panel of prose rows": "<div class=card><div><p>Tea OWN</p></div><div><p>Rice OTHER</p></div></div>",
    "rows in an article": "<article><h1>Shop</h1>OTHER<div><div>Tea OWN</div><div>Rice OTHER</div></div></article>",
    "rows in a list item": "<ul><li><div>Tea OWN</div><div>Rice OTHER</div><div>Salt OTHER</div></ul>",
    "rows in a table that lays out the page": "<table><tr><td>OTHER<td><h1>Shop</h1><div>Tea OWN</div><div>Rice OTHER</div></table>",
    "one card": "<h1>Shop</h1><div><div><header><h3>Tea</h3><p>Dry</p></header><footer>OWN</footer></div></div><div>OTHER</div>",
    "one drawn card": "<div><div class=card><div class=title>Tea</div><div>$2 OWN</div></div>OTHER</div>",
    "run": "<div><p>Rice</p>OTHER<p>Tea</p>OWN<p>Salt</p>OTHER</div>",
    "run, the last": "<h1>Shop</h1>OTHER<div>Rice</div>OTHER<div>Tea</div>OWN",
    "run of lines": "<div>Rice OTHER<br>Tea OWN<br>Salt OTHER</div>",
    "run of lines, button first": "<div>OWN Tea<br>OTHER Rice</div>",
    "run on one line": "<div>Rice OTHER Salt OTHER <span style='display: inline-block'>Tea OWN</span></div>",
    "terms": "<dl><dt>Tea<dd>Dry<dd>OWN<dt>Rice<dd>Dry<dd>OTHER</dl>",
    "headings": "OTHER<h2>Rice</h2>OTHER<h2>Tea</h2><p>Dry</p><h3>More</h3>OWN<h2>Salt</h2>OTHER",
    "headings in wrappers": "<div><div class=top><h2>Tea</h2></div><div class=body>OWN</div><div class=top><h2>Rice</h2></div><div class=body>OTHER</div></div>",
    "heading over a list": "<section><h2>Tea</h2><ul><li>Green OWN</ul></section><section>OTHER</section>",
    "heading, then the page's foot": "<h2>Tea</h2><p>OWN</p><footer>OTHER</footer>",
    "heading that repeats a row": "<h1>Tea</h1><ul><li>Tea OWN<li>Rice OTHER</ul>",
    "heading and toolbar over the row": "<h1>Tea</h1>OTHER<table><tr><td>Tea<td>OWN<tr><td>Rice<td>OTHER</table>",
    "heading and toolbar over divs": "<div><h1>Tea</h1>OTHER<div><div>Tea OWN</div><div>Rice OTHER</div></div></div>",
    "heading that a label repeats": "<section><h2>Tea</h2><label>Tea <input></label><label>Milk <input></label>OWN</section>OTHER",
    "heading that a tab repeats": "<h2>Tea</h2><ul><li><a href=/t>Tea</a><li><a href=/m>Milk</a></ul>OWN<h2>Rice</h2>OTHER",
    "title bar over the row": "<div class=line><h1>Shop</h1>OTHER</div><div class=line><a href=/t>Tea</a><i>Dry</i>OWN</div>",
    "legend": "<form><fieldset><legend>Tea</legend><p>Dry OWN</fieldset>OTHER</form>",
    "summary": "<details open><summary>Tea</summary><p>Dry</p>OWN</details>OTHER",
    "dialog elsewhere": "<div><h2>Tea</h2>OWN<div role=dialog>OTHER</div><div style='position: fixed; bottom: 0'>OTHER</div></div>",
    "named dialog": "OTHER<dialog open><h2>Sure?</h2><div>This removes Tea for good.</div><div>OWN</div></dialog>",
    "notice about the row": "<div><p role=status>Added Tea</p>OTHER</div><ul><li>Tea (new) OWN</ul>",
    "long list": "<div>" + "<div>Rice OTHER</div>" * 30 + "<div>Tea OWN</div>" + "<div>Salt OTHER</div>" * 900 + "</div>",
}  # fmt: skip


def drawn(layout, own="Delete", tag="button"):
    def control(name, whose):
        return f"<{tag} href=#{whose} name={whose} onclick=\"did('{whose}')\">{name}</{tag}>" if name else ""

    return page(
        STYLE + LAYOUTS[layout].replace("OWN", control(own, "own")).replace("OTHER", control("Delete", "other"))
    )


@pytest.fixture(scope="module")
def browser():
    with closing(Browser(args=tuple(LOOPBACK_ONLY))) as started:
        yield started


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_named_rows_own_button_may_be_used(browser, site, tmp_path, layout):
    selector = Selector(Purpose.CLICK, Target(text="Delete", within="Tea"))
    with closing(Tab(browser, Site(url=site.url), Scrubber(), tmp_path)) as tab:

        def offered(own):
            site.routes[f"/{own}"] = drawn(layout, own)
            tab.navigate(f"{site.url}/{own}")
            while not (seen := tab.look(["Delete", "Tea"])).url.endswith(f"/{own}") or seen.loading:
                tab.wait(0.05)
            return [one.field_name for one in eligible(selector, seen) if one.name == "Delete"]

        assert (offered("Delete"), offered("")) == (["own"], [])


@pytest.mark.parametrize(("own", "expected"), [("", "control_missing"), ("Open", "healthy")], ids=["gone", "there"])
def test_a_learned_step_does_not_leave_its_row(bench, site, own, expected):
    def shop(own):
        return drawn("page header", own).replace(">Delete<", ">Open<")

    step = "click: {text: Open, within: Tea}"
    assert outcome(bench.run(step, shop("Open"))) == "healthy"
    result = bench.run(step, shop(own), step_timeout="2s")
    assert (outcome(result), set(site.posted("/did"))) == (expected, {"own"})
    assert not own or pilots(result) == ["replay"]


def test_a_heal_does_not_leave_its_row(bench, site):
    step = "click: {text: Save, within: Tea}"
    bench.run(step, drawn("page header", "Save"))
    result = bench.run(step, drawn("page header", "").replace(">Delete<", ">Save changes<"), step_timeout="2s")
    assert (outcome(result), site.posted("/did")) == ("control_missing", ["own"])


@pytest.mark.parametrize(("own", "pointed_at"), [("<p onmouseenter=did('own')>Late</p>", ["own"]), ("", [])])
def test_hover_keeps_to_the_row_too(bench, site, own, pointed_at):
    body = f"<table><tr><td>Rice<td><p onmouseenter=did('other')>Late</p><tr><td>Tea<td>{own}</table>"
    result = bench.run("hover: {text: Late, within: Tea}", page(body), step_timeout="2s")
    assert (result.health == "OK", site.posted("/did")) == (bool(own), pointed_at)
