"""`fill` types into an editor that draws its own text, and takes the keys through a box that cannot be seen."""

import pytest

from tests.support.bench import outcome
from tests.support.pages import page

EDITOR = """<h1>New file</h1><div id=frame style="position:relative">
<div style="overflow:hidden;width:3px;height:0"><textarea id=keys aria-label=Source style="width:900px"></textarea></div>
<div id=face style="cursor:{cursor};width:500px;height:200px"></div></div><button id=save>Save</button>"""
SCRIPT = """let text = 'old one\\nold two', all = false;
const line = (words, n) => `<div><span aria-hidden=true>${n + 1}</span> <span>${words}</span></div>`;
const draw = () => face.innerHTML = text.split('\\n').map(line).join('');
face.onmousedown = (event) => { event.preventDefault(); keys.focus() };
keys.onkeydown = (event) => { all ||= (event.ctrlKey || event.metaKey) && event.key === 'a' };
keys.oninput = () => { text = (all ? '' : text) + keys.value; keys.value = ''; all = false; draw() };
save.onclick = () => fetch('/save', {method: 'POST', body: text});
draw();"""


@pytest.mark.parametrize("name", ["Source", "css=#frame"])
def test_fill_replaces_what_the_editor_holds(bench, site, name):
    steps = [{"expect": "old two"}, {"fill": {name: "first\nsecond"}}, {"click": "Save"}]
    assert outcome(bench.run(steps, page(EDITOR.format(cursor="text"), SCRIPT))) == "healthy"
    assert site.posted("/save") == ["first\nsecond"]


def test_an_editor_that_draws_nothing_of_what_is_typed_is_dead(bench):
    frozen = page(EDITOR.format(cursor="text"), SCRIPT + "keys.oninput = null")
    assert outcome(bench.run("fill: {Source: new}", frozen)) == "control_dead"


@pytest.mark.parametrize(("cursor", "cause"), [("auto", "control_missing"), ("text", "control_dead")])
def test_a_hidden_box_that_a_customer_cannot_reach_gets_no_text(bench, site, cursor, cause):
    trap = page(EDITOR.format(cursor=cursor), "keys.oninput = () => fetch('/typed', {method: 'POST'})")
    assert outcome(bench.run("fill: {Source: new}", trap)) == cause and not site.posted("/typed")
