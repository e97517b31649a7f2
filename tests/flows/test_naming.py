"""The ways in which a flow can name a control, and the controls that a name must not reach."""

from contextlib import closing
from itertools import count

import pytest

from monitor.api import Session
from monitor.browser.launch import Browser
from monitor.browser.tab import Tab
from monitor.domain.locators import css_of, is_locator
from monitor.domain.page import Target
from monitor.domain.script import Purpose, StepScript
from monitor.domain.scrub import Scrubber
from monitor.domain.site import Site
from monitor.pilots import naming
from monitor.pilots.ladder import Ladder
from monitor.pilots.selector import Ambiguous, Selector
from tests.support.bench import LOOPBACK_ONLY, USERNAME, outcome, pilots
from tests.support.pages import page

STYLE = "<style>svg, i { display: inline-block; width: 16px; height: 16px } .n { background: #ddd }</style>"


def icon(name, drawing=None):
    return f"<svg class='set set-{name}'><path d='M0 0 L{drawing or sum(name.encode())} 9'/></svg>"


def sprite(name):
    return f"<svg class=glyph><use href='/all.svg#{name}'/></svg>"


def used(site):
    return [hit.body for hit in site.hits if hit.path == "/did"]


@pytest.fixture(scope="module")
def browser():
    with closing(Browser(args=tuple(LOOPBACK_ONLY))) as started:
        yield started


@pytest.fixture
def tab(browser, site, tmp_path):
    with closing(Tab(browser, Site(url=site.url), Scrubber(), tmp_path)) as opened:
        yield opened


@pytest.fixture
def look(tab, site):
    numbers = count()

    def look_at(html, *wanted):
        path = f"/{next(numbers)}"
        site.routes[path] = page(STYLE + html.replace("OURS", "autocomplete=ours"))
        tab.selectors |= {name: css_of(name) for name in wanted if name and is_locator(name)}
        tab.navigate(site.url + path)
        while not (seen := tab.look(wanted)).url.endswith(path) or seen.loading:
            tab.wait(0.02)
        return seen

    return look_at


def selector_for(step):
    """Reads `name`, or `job: name`, or a Target."""
    if isinstance(step, Target):
        return Selector(Purpose.CLICK, step)
    job, _, name = step.rpartition(": ")
    return Selector(Purpose(job or "click"), Target(text=name))


def find(look, selector, html, ladder):
    """Returns what was found, and the page. Of the page's controls, the right one is marked OURS."""
    seen = look(html, selector.label, selector.target.within)
    try:
        found = ladder.find(selector, seen)
    except Ambiguous:
        return "ambiguous", None, seen
    return ("nothing" if not found else "ours" if found.control.autocomplete == "ours" else "another"), found, seen


UP, DOWN, TRASH = icon("thumbs-up"), icon("thumbs-down"), icon("trash")
FIRST_SIGHT = [
    ("thumbs up", f"<button>{DOWN}</button><button OURS>{UP}</button>", "ours"),
    ("thumbs up", f"<button>{DOWN}</button>", "nothing"),
    ("thumbs", f"<button>{DOWN}</button>", "nothing"),
    ("thumbs up", f"<button aria-label=Like OURS>{UP}</button>", "ours"),
    ("close", f"<button aria-label='Remove item'>{icon('close')}</button>", "nothing"),
    ("Gear", "<button OURS><i class='xy-solid xy-gear'></i></button>", "ours"),
    ("Gear", f"<button OURS>{sprite('icon-gear')}</button><button>{sprite('icon-bell')}</button>", "ours"),
    ("Thumb up", "<button OURS><svg data-testid=ThumbUpIcon></svg></button>", "ours"),
    ("New chat", f"<button id=newChatButton OURS>{UP}</button>", "ours"),
    ("user menu", "<button data-testid=user-menu OURS>P</button>", "ours"),
    ("Pin it", f"<button data-tooltip='Pin it (Ctrl+P)' OURS>{UP}</button><button id=pin-it>{DOWN}</button>", "ours"),
    ("Pin it", f"<button aria-describedby=t OURS>{UP}</button><p id=t role=tooltip hidden>Pin it</p>", "ours"),
    ("upload: Upload", "<input type=file id=upload-drop hidden><input type=file id=upload-input hidden OURS>", "ours"),
    ("fill: chat-input", "<input id=chat-input placeholder='Ask me' OURS>", "ours"),
    # What a person reads comes first, and markup never speaks against it.
    ("Share", f"<button id=share>{UP}</button><button OURS>Share this page</button>", "ours"),
    ("Save", "<button id=save>Preview</button>", "nothing"),
    ("Download", f"<button>{icon('download')} Print</button>", "nothing"),
    ("Search", "<input id=search>", "nothing"),
    ("account", f"<button id=delete-account>{UP}</button>", "nothing"),
    ("account", f"<button id=delete-account>{icon('account')}</button>", "nothing"),
    ("Delete", f"<button id=delete-project>{icon('delete')}</button>", "nothing"),
    ("close", f"<button data-tooltip='Delete chat'>{icon('close')}</button>", "nothing"),
    ("old-button", "<button id=old-button>Delete account</button>", "nothing"),
    ("Delete account", f"<button id=delete-account OURS>{TRASH}</button>", "ours"),
    ("trash", f"<button OURS>{TRASH}</button>", "ours"),
    # Locators.
    ("testid=x7", "<button data-testid=x77>Go</button><button data-testid=x7 OURS>Go</button>", "ours"),
    ("Test ID = 'a\"], b'", "<button data-cy='a\"], b' OURS>Go</button><b>Bold</b>", "ours"),
    ("testid=X7", "<button data-testid=x7>Go</button><a href=/>testid=X7</a>", "nothing"),
    ("css=.set-thumbs-up", f"<button OURS>{UP}</button>", "ours"),
    ("css=#tile", "<div id=tile OURS>Nothing says that this takes a click</div>", "ours"),
    ("css=.row", "<div class=row>Tea <button>Delete</button></div>", "nothing"),
    ("css=button", "<button>One</button><button>Two</button>", "ambiguous"),
    ("css=#a", "<button id=a hidden>One</button>", "nothing"),
    ("fill: testid=city", "<div data-testid=city>Town <input OURS><button>Clear</button></div>", "ours"),
    ("tick: css=.terms", "<div class=terms><label><input type=checkbox OURS> I agree</label></div>", "ours"),
    ("css=.in", "<p><template shadowrootmode=open><button class=in OURS>Go</button></template></p>", "ours"),
    ("css=.in", "<iframe srcdoc='<button class=in OURS>Go</button>'></iframe>", "ours"),
    ("css=#far", "<button>Near</button><br>" * 400 + "<button id=far OURS>Far</button>", "ours"),
    (Target(text="Edit", within="testid=b"), (
"<p><button>Edit</button><p data-testid=b><button OURS>Edit</button>"
), "ours"),
    (Target(text="Edit", within="testid=b"), "<p><button>Edit</button><p data-testid=b>Edit is off", "nothing"),
    (Target(text="css=button", nth=2), "<button>One</button><button OURS>Two</button>", "ours"),
    # Counts, roles and captions.
    ("Issues", "<a href=/n>New issues</a> <a href=/i OURS>Issues 3</a>", "ours"),
    ("Issues", "<a href=/i OURS>Issues<span class=n>3</span></a>", "ours"),
    ("Issues", "<a href=/all OURS>Issues</a> <a href=/i>Issues <span class=n>3</span></a>", "ours"),
    ("Issues 3", "<a href=/all>Issues</a> <a href=/i OURS>Issues <span class=n>4</span></a>", "ours"),
    ("Inbox (12)", "<button OURS>Inbox (1,300)</button>", "ours"),
    ("Inbox (12)", "<button OURS>Inbox</button>", "ours"),
    ("Invoice 17", "<button>Invoice 18</button><button>Invoice <b>19</b></button><button>Invoice</button>", "nothing"),
    ("Dune (1984)", "<button>Dune (2021)</button>", "nothing"),
    ("Copy (2)", "<button>Copy (3)</button><button>Copy (4)</button>", "nothing"),
    ("Delete (1)", "<button>Delete (30)</button>", "nothing"),
    ("Invoice", "<button>Invoice 17</button><button>Invoice 18</button>", "ambiguous"),
    (Target(text="Issues", role="tab"), "<a href=/i>Issues</a><button role=tab OURS>Issues 3</button>", "ours"),
    (Target(text="Issues", role="tab"), "<a href=/i>Issues</a>", "nothing"),
    ("select: Size", "<p>Size</p><button aria-haspopup=menu OURS>Small</button> <button>Size guide</button>", "ours"),
    ("select: Size", "<p>Size</p><button>Reset</button>", "nothing"),
    ("Tea", "<p>Tea <button aria-haspopup=menu>More</button>", "nothing"),
]  # fmt: skip


@pytest.mark.parametrize(("step", "html", "expected"), FIRST_SIGHT, ids=lambda value: str(value)[:40])
def test_what_a_name_reaches_at_first_sight(look, step, html, expected):
    assert find(look, selector_for(step), html, Ladder(None))[0] == expected


def picker(caption, shown, mark=""):
    return f"<div><p>{caption}</p><button role=combobox {mark}>{shown}</button></div>"


SAVE = "<button data-testid=save OURS>Save</button>"
ISSUES = "<a href=/i OURS>Issues <span class=n>3</span></a>"
FILES = "<input type=file id=drop-zone hidden>"
# The step, the page that it was learned on, the page after a change, and the pilot that then finds the control.
CHANGES = [
    ("thumbs up", f"<button OURS>{UP}</button>", f"<button OURS>{icon('thumbs-up', 5)}</button>", "replay"),
    ("thumbs up", f"<button OURS>{UP}</button>", (
f"<button OURS>{UP.replace('set-thumbs-up', 'a1')}</button>"
), "repair"),
    ("thumbs up", f"<button OURS>{UP}</button>", f"<a href=/>On thumbs up</a><button OURS>{UP}</button>", "replay"),
    ("thumbs up", f"<button OURS>{UP}</button><button>{DOWN}</button>", f"<button>{DOWN}</button>", None),
    ("up", f"<button OURS>{sprite('up')}</button>", f"<button>{sprite('down')}</button>", None),
    ("add user", (
f"<button id=add-user OURS>{UP}</button><button id=add-team>{UP}</button>"
), f"<button id=add-team>{UP}</button>", None),
    ("upload: Upload", f"{FILES}<input type=file id=upload hidden OURS>", FILES, None),
    ("Share", f"<button OURS>Share</button><button id=share>{UP}</button>", f"<button id=share>{UP}</button>", None),
    ("testid=save", SAVE, "<button data-testid=form-save OURS>Save</button>", "repair"),
    ("testid=save", SAVE, "<button data-testid=b1 OURS>Save changes</button>", "repair"),
    ("testid=save", SAVE, "<button data-testid=save OURS>Tallenna</button>", "replay"),
    ("testid=save", SAVE, "<button data-testid=save>Delete</button>", None),
    ("testid=save", SAVE, "<button data-testid=save>Cancel</button>", None),
    ("testid=save", f"<p>{SAVE}<p><button>Save</button>", "<p><button>Save</button>", None),
    ("css=p button", f"<p>{SAVE}</p><button>Preview</button>", "<p><button>Preview</button>", None),
    ("testid=edit-17", "<button data-testid=edit-17 OURS>Edit</button>", "<button data-testid=edit-18>Edit</button>", None),
    ("testid=latest", "<a data-testid=latest href=/17 OURS>Invoice 17</a>", "<a data-testid=latest href=/18 OURS>Invoice 18</a>", "replay"),
    ("fill: css=#q", "<input id=q name=city OURS><input name=zip>", "<input id=r name=city OURS><input name=zip>", "repair"),
    ("fill: css=#q", "<input id=q name=city OURS><input name=zip>", "<input name=zip>", None),
    ("Issues", "<button OURS>Issues 3</button>", "<button OURS>Issues 4</button>", "replay"),
    ("Issues", "<button OURS>Issues</button>", "<button OURS>Issues 1</button>", "replay"),
    ("Open", "<a href=/i?state=open OURS>3 Open</a>", "<a href=/i?state=open OURS>12 Open</a>", "replay"),
    ("Issues 3", ISSUES, "<a href=/all>Issues</a> <a href=/i OURS>Issues</a>", "replay"),
    ("Issues 3", f"<a href=/all>Issues</a> {ISSUES}", "<a href=/all>Issues</a>", None),
    ("Issues", ISSUES, "<a href=/i OURS>Tickets <span class=n>4</span></a>", "repair"),
    ("Inbox (12)", "<button OURS>Inbox (12)</button>", "<button OURS>Inbox (13)</button>", "replay"),
    ("Invoice 17", "<button OURS>Invoice 17</button>", "<button>Invoice 18</button>", None),
    ("Invoice", "<a href=/i/17 OURS>Invoice 17</a>", "<a href=/i/18>Invoice 18</a>", None),
    ("Invoice", "<a href=/i?id=17 OURS>Invoice 17</a>", "<a href=/i?id=18>Invoice 18</a>", None),
    ("Room", "<button OURS>Room</button><button>Room 2</button>", "<button>Room 2</button>", None),
    ("Copy (2)", "<button OURS>Copy (2)</button><button>Copy</button>", "<button>Copy</button>", None),
    ("Copy (2)", "<button OURS>Copy (2)</button><button>Copy (3)</button>", "<button>Copy (4)</button>", None),
    ("Pay", "<button OURS>Pay 12</button>", "<button>Pay 1200</button>", None),
    (Target(text="Issues", role="tab"), "<a href=/i>Issues</a><p role=tab OURS>Issues 3", "<a href=/i>Issues</a><p role=tab OURS>Issues", "replay"),
    ("select: Size", picker("Size", "Small", "OURS"), picker("Size", "Large", "OURS"), "replay"),
    ("select: Sort", (
"<button aria-haspopup=menu OURS>Sort: Newest</button>"
), "<button aria-haspopup=menu OURS>Sort: Top 10</button>", "replay"),
    ("select: Size", picker("Size", "Small", "OURS") + picker("Cup", "Large"), picker("Cup", "Small"), None),
]  # fmt: skip


@pytest.mark.parametrize(("step", "before", "after", "pilot"), CHANGES, ids=lambda value: str(value)[:40])
def test_what_a_script_finds_after_a_change(look, step, before, after, pilot):
    selector, learning = selector_for(step), Ladder(None)
    which, found, seen = find(look, selector, before, learning)
    assert which == "ours"
    script = StepScript(step="step", key="key", actions=(learning.keep(found, seen),))
    assert find(look, selector, before, Ladder(script))[1].pilot == "replay"
    which, found, _ = find(look, selector, after, Ladder(script))
    assert (which, found and found.pilot) == (("ours", pilot) if pilot else ("nothing", None))


def test_each_listed_name_reaches_its_control(look, tab):
    html = f"""<button>{UP}</button><button id=send-button>{DOWN}</button><a href=/s>Send feedback</a>
    <button data-testid=x7></button><button class='big odd'></button><button class=big>Big</button>
    <button id=delete-chat>{TRASH}</button><input type=checkbox name='a[]'><button data-tip='Pin it'></button>
    <p><button class=big></button><button class=big></button>"""
    unnamed = naming.unnamed(selector_for("Nothing"), look(html), tab.snapshots.css_for)
    names = ["thumbs up", "thumbs down", "testid=x7", "css=button.odd", "delete chat", "Pin it"]
    assert [name for _, name in unnamed[:6]] == names and len(unnamed) == 9
    for control, name in unnamed:
        assert find(look, selector_for(name), html, Ladder(None))[1].control.order == control.order


def test_a_missing_control_is_described_by_address_headings_and_names(bench, site):
    rows = "<div>opened</div><div>now</div><div>by</div>"
    site.routes["/issues"] = page(f"{STYLE}{rows}<h1>Issues</h1><button>{UP}</button><button>{UP}</button><input id=q>")
    result = bench.run("- goto: /issues\n- click: Like", page("Home"), step_timeout="1s")
    assert result.steps[-1].description == (
        f'Could not find "Like" at {site.url}/issues. The site shows "Issues". '
        'Controls with no label can be named as: button "thumbs up" (2 of them).'
    )


def test_a_session_lists_and_uses_controls_with_no_words(site, tmp_path):
    site.routes["/"] = page(f"{STYLE}<button onclick=did('up')>{UP}</button><p role=tab onclick=did('tab')>Files</p>")
    with Session(url=site.url, project=tmp_path, step_timeout="2s") as session:
        assert [control.name for control in session.controls()] == ["thumbs up", "Files"]
        session.click("thumbs up")
        session.click("Files", role="Tab")
    assert used(site) == ["up", "tab"]


def test_a_tooltip_that_is_drawn_on_hover_names_its_control(bench, site):
    def toolbar(*tips):
        script = """document.querySelectorAll("button").forEach((button) => {
          button.onmouseenter = () => setTimeout(() => add(`<p role=tooltip>${button.value}<kbd>K</kbd></p>`), 100);
          button.onmouseleave = () => $("[role=tooltip]")?.remove();
          button.onclick = () => did(button.value);
        });"""
        return page(STYLE + "".join(f"<button value='{tip}'>{UP}</button>" for tip in tips), script)

    assert outcome(bench.run("click: Helpful", toolbar("Not helpful", "Helpful"))) == "healthy"
    again = bench.run("click: Helpful", toolbar("Helpful", "Not helpful"))
    assert (pilots(again), again.healed) == (["replay"], False)
    assert outcome(bench.run("click: Helpful", toolbar("Not helpful"), step_timeout="1s")) == "control_missing"
    assert used(site) == ["Helpful", "Helpful"]


def test_words_in_a_menu_or_in_plain_text_outrank_markup(bench, site):
    html = f"""{STYLE}<style>nav a {{ display: none }} nav:hover a {{ display: block }}</style>
    <button id=settings onclick=did('icon')>{UP}</button><button id=rates onmouseenter=did('icon')>{DOWN}</button>
    <p onmouseenter=did('text')>Rates</p><nav>More <a href=# onclick=did('link')>Settings</a></nav>"""
    assert outcome(bench.run("- hover: Rates\n- click: Settings", page(html))) == "healthy"
    assert used(site) == ["text", "link"]


def test_locators_stand_for_names_in_every_step_and_are_healed(bench, site):
    form = """<input id=a><select class=b><option>S<option>L</select><input type=checkbox data-testid=c>
    <input type=file name=d hidden onchange="say('Got it')"><div id=e onmouseenter=did('hover')>Info</div>
    <a class=f href=/file download>Get</a><button data-testid=SAVE onclick="did($('#a').value + $('.b').value)">Save</button>"""
    site.routes["/file"] = lambda request: request.answer(200, "a,b", {"Content-Type": "text/csv"})
    (bench.root / "note.txt").write_text("note")
    steps = [
        {"fill": {"css=#a": "Oslo"}},
        {"select": {"CSS = .b": "L"}},
        {"tick": "testid=c"},
        {"upload": {"css=[name=d]": "note.txt"}},
        {"hover": "css=#e"},
        {"download": "css=a.f"},
        {"click": "testid=SAVE"},
    ]
    assert outcome(bench.run(steps, page(form))) == "healthy"
    healed = bench.run(steps, page(form.replace("SAVE", "other")))
    assert pilots(healed) == ["replay"] * 6 + ["repair"]
    assert '"testid=SAVE" is now "Save"' in healed.health_description
    assert used(site).count("OsloL") == 2 and "hover" in used(site)


def test_a_selector_that_the_browser_refuses_does_not_blame_the_site(bench):
    result = bench.run([{"click": "css={{ part }}"}], page("<button>Go</button>"), for_each={"part": "a >> b"})
    assert (result.verdict, outcome(result)) == ("inconclusive", "bad_step")
    assert 'cannot read the selector "css=a >> b"' in result.health_description


def test_a_captured_value_stays_text_in_a_selector_and_never_becomes_one(bench, site):
    def listing(value):
        return page(
            f"<p>Last: {value}</p><button title='{value}' onclick=did('own')>Open</button><b onclick=did('b')>B</b>"
        )

    capture = {"capture": {"last": "Last: (.+)"}}
    for value in ('x"], b, [a="', "y z"):
        result = bench.run([capture, {"click": 'css=[title="{{ last }}"]'}], listing(value))
        assert (outcome(result), result.healed) == ("healthy", False)
    assert outcome(bench.run([capture, {"click": "{{ last }}"}], listing("css=b"))) == "healthy"
    assert used(site) == ["own"] * 3


def test_a_count_or_a_choice_that_changes_is_no_heal(bench, site):
    def inbox(number, shown):
        choose = "$('#size').textContent = this.textContent; this.remove()"
        return page(
            f"<button onclick=did('inbox')>Inbox ({number})</button><p>Size</p><button id=size aria-haspopup=menu "
            f"""onclick="add('<p role=menuitem>Large</p>').onclick = function () {{ {choose.replace("'", "`")} }}">{shown}</button>"""
        )

    steps = "- click: Inbox\n- select: {Size: Large}"
    assert outcome(bench.run(steps, inbox(12, "Small"), heal="off")) == "healthy"
    script = bench.script().read_text()
    assert pilots(bench.run(steps, inbox(13, "Medium"), heal="off")) == ["replay", "replay"]
    assert bench.script().read_text() == script


@pytest.mark.parametrize("text", ["", "Oslo"])
def test_a_box_that_puts_its_old_text_back_fails(bench, text):
    box = """<label>City <input value=Rome oninput="setTimeout(() => this.value = 'Rome', 300)"></label>"""
    assert outcome(bench.run([{"fill": {"City": text}}], page(box), step_timeout="2s")) == "control_dead"
    assert outcome(bench.run([{"fill": {"City": text}}], page(box.replace("oninput", "lang")))) == "healthy"


def test_a_secret_works_in_a_selector_and_is_never_listed(bench, site):
    html = f"""{STYLE}<button data-user='{USERNAME}' data-tooltip='{USERNAME}' onclick=did('own')>{UP}</button>
    <button><img src='/people/{USERNAME}.png' width=9 height=9></button>"""
    site.routes[f"/people/{USERNAME}.png"] = 200
    assert outcome(bench.run([{"click": "css=[data-user='{{ username }}']"}], page(html))) == "healthy"
    assert 'button "{{ username }}"' in bench.run("click: Like", step_timeout="1s").health_description
    missing = bench.run([{"click": "css=[title='{{ username }}']"}], step_timeout="1s")
    assert """Could not find "css=[title='{{ username }}']" at""" in missing.health_description
    assert used(site) == ["own"] and USERNAME.partition(".")[0].encode() not in bench.stored()


@pytest.mark.parametrize(
    "dialog",
    ["<dialog>{}</dialog><script>$('dialog').showModal()</script>", "<div class=sheet><div>{}</div></div>"],
    ids=["native", "plain"],
)
def test_a_missing_controls_message_puts_the_open_dialog_first(bench, dialog):
    swatches = "<button style='width: 20px; height: 20px'></button>" * 5
    inside = f"<div>New label</div>{swatches}<button>Save</button><button>Preview</button>"
    html = "<h1>Labels</h1><a href=/all>Label sets</a>" + dialog.format(inside)
    said = bench.run("click: Create label", page(html), step_timeout="1s").health_description
    assert 'The site shows a dialog with "New label", over "Labels".' in said
    assert said.index('button "Save"') < said.index('link "Label sets"')
    assert (said.count("css="), said.endswith("and 2 more.")) == (3, True)
