"""Lists that have to be scrolled, and what the pointer reveals or holds open."""

import pytest

from tests.support.bench import outcome
from tests.support.pages import page

PICKER = """<button id=face aria-haspopup=listbox aria-label=Room>None</button>
<div id=list hidden style='position: absolute; width: 200px; height: 200px; overflow: auto; background: #fff'><div id=rows style='position: relative'></div></div>"""
LIST = """
const names = Array.from({ length: 90 }, (_, n) => `Room ${n + 1}`);
names[2] = 'Attic east'; names[50] = 'Attic'; names[20] = 'Cellar north'; names[4] = 'Hall one'; names[70] = 'Hall two';
const row = (role = 'role=option') => add(`<div ${role} style='position: absolute; height: 25px; width: 100%; cursor: pointer'></div>`, rows);
const put = (one, n) => { one.textContent = names[n] ?? ''; one.style.top = Math.min(n, 89) * 25 + 'px'; one.hidden = n > 89; };
const first = () => Math.floor(list.scrollTop / 25);
let start = 0, draw = () => { rows.replaceChildren(); for (let n = 0; n < 12; n++) put(row(), first() + n); };
rows.style.height = '2250px';
list.onscroll = () => draw();
face.onclick = () => { list.hidden = !list.hidden; list.scrollTop = start; draw(); };
rows.onclick = ({ target }) => { did(face.textContent = target.textContent); list.hidden = true; };
"""
RECYCLED = "start = 1500; const pool = Array.from({ length: 12 }, () => row('')); draw = () => pool.forEach((one, n) => put(one, first() + n));"
GROWING = """let count = 0; draw = async () => { if (list.scrollTop + 210 < count * 25) return; await pause(100);
  for (const end = Math.min(count + 30, 90); count < end; ) put(row(), count++); rows.style.height = count * 25 + 'px'; };
  rows.style.height = 0;"""
STUCK = "list.style.overflow = 'hidden';"
BY_WHEEL = STUCK + "list.onwheel = (event) => { event.preventDefault(); list.scrollTop += event.deltaY; };"


@pytest.mark.parametrize(
    ("kind", "option", "chosen"),
    [
        ("", "Attic", "Attic"),
        ("", "Cellar", "Cellar north"),
        (RECYCLED, "Room 11", "Room 11"),
        (GROWING, "Room 88", "Room 88"),
        (BY_WHEEL, "Room 40", "Room 40"),
    ],
    ids=["exact after partial", "partial", "recycled, from the middle", "growing", "custom scrolling"],
)
@pytest.mark.slow
def test_a_long_list_is_scrolled_to_its_option(bench, site, kind, option, chosen):
    result = bench.run(f"select: {{Room: {option}}}", page(PICKER, LIST + kind), step_timeout="10s")
    assert (outcome(result), site.posted("/did")) == ("healthy", [chosen])


@pytest.mark.parametrize(
    ("kind", "option", "cause"),
    [("", "Room 91", "control_missing"), ("", "Hall", "ambiguous_target"), (STUCK, "Room 40", "control_missing")],
    ids=["not there", "two far apart", "does not scroll"],
)
def test_a_list_without_the_option_fails_promptly(bench, site, kind, option, cause):
    result = bench.run(f"select: {{Room: {option}}}", page(PICKER, LIST + kind), step_timeout="15s")
    assert (outcome(result), site.posted("/did")) == (cause, [])


def files(action, names=("Plan", "Budget", "Minutes")):
    cells = "".join(f"<tr data-name={name}><td>{name}<td width=90>{action}" for name in names)
    return f"<table>{cells}</table>"


REMOVE = "<button onclick=did(this.closest('tr').dataset.name)>Remove</button>"
BY_STYLE = "<style>td button { display: none } tr:hover button { display: inline }</style>"
BY_SCRIPT = f"""for (const row of document.querySelectorAll('tr')) {{
  row.onmouseenter = () => row.cells[1].innerHTML = `{REMOVE}`;
  row.onmouseleave = () => row.cells[1].innerHTML = '';
}}"""
ITEM = "<button onclick=did('item')>Yearly</button>"
MENUS = "<style>ul ul { visibility: hidden; position: absolute; left: 90px; top: 0 } li { position: relative; width: 90px } li:hover > ul { visibility: visible }</style>"
BAR = "<nav style='display: flex; gap: 20px'><div><a href=/a>Home</a></div><div id=one><span>Charts</span></div><div id=two><span>Help</span></div></nav>"
OPENS = f"""const opens = (menu) => {{
  menu.onmouseenter = () => add(`<div style='position: absolute'>{ITEM}</div>`, menu);
  menu.onmouseleave = () => menu.lastChild.remove();
}};"""


@pytest.mark.parametrize(
    ("target", "html", "clicked"),
    [
        ("{text: Remove, within: Budget}", page(BY_STYLE + files(REMOVE)), "Budget"),
        ("{text: Remove, within: Minutes}", page("<p style='height: 2000px'></p>" + files(""), BY_SCRIPT), "Minutes"),
        ("Yearly", page(f"{MENUS}<ul><li>Charts<ul><li>Costs<li>Sales<ul><li>{ITEM}</ul></ul></ul>"), "item"),
        ("Yearly", page(BAR, OPENS + "opens(one)"), "item"),
    ],
    ids=["row by style", "row by script", "nested menu", "menu by script"],
)
def test_hover_reveals_a_control(bench, site, target, html, clicked):
    assert (outcome(bench.run(f"click: {target}", html, step_timeout="6s")), site.posted("/did")) == (
        "healthy",
        [clicked],
    )


@pytest.mark.parametrize(
    ("target", "html"),
    [
        ("Remove", page(BY_STYLE + files(REMOVE))),
        ("{text: Remove, within: Plan}", page(files("", ("Plan", "Budget", "Plan")), BY_SCRIPT)),
        ("Yearly", page(BAR, OPENS + "opens(one); opens(two)")),
        ("Yearly", page(f"<div onclick=did('menu')>Charts<div hidden>{ITEM}</div></div>")),
    ],
    ids=["any row", "two rows alike", "two menus", "never opens"],
)
def test_hover_does_not_pick_for_the_flow(bench, site, target, html):
    result = bench.run(f"click: {target}", html, step_timeout="2500ms")
    assert (outcome(result), site.posted("/did")) == ("control_missing", [])


TOAST = """function toast(attributes, left = 600) {
  const one = add(`<div ${attributes} style='position: fixed; left: 0; top: 0; width: 400px; height: 120px; background: #ddd'>Stored</div>`);
  setInterval(() => one.matches(':hover') || (left -= 50) > 0 || one.remove(), 50);
}"""
PUBLISH = "<button onclick=did('next')>Next</button>"


@pytest.mark.parametrize(
    ("shows", "then", "expected"),
    [
        ("toast('role=status')", "click: Next", "healthy"),
        ("toast(''); this.remove()", "expect: {no_text: Stored}", "healthy"),
        ("location = '/after'", "expect: {no_text: Stored}", "healthy"),
        ("toast('', 1e9)", "expect: {no_text: Stored}", "expectation_failed"),
    ],
    ids=["covers", "stays", "on the next page", "never goes"],
)
def test_the_pointer_does_not_hold_a_toast_open(bench, site, shows, then, expected):
    site.routes["/after"] = page("<p>Notes</p>", TOAST + "toast('')")
    html = page(f'<button onclick="{shows}">Keep</button>{PUBLISH}', TOAST)
    patience = "5s" if expected == "healthy" else "1500ms"
    assert outcome(bench.run(f"- click: Keep\n- {then}", html, step_timeout=patience)) == expected


@pytest.mark.parametrize("place", ["top: 100%", "top: 0"], ids=["below its button", "over its button"])
def test_a_hover_menu_in_use_stays_open(bench, site, place):
    body = f"<div id=menu style='position: relative; width: 200px'><button id=opener>Charts</button><div id=items hidden style='position: absolute; {place}; padding: 30px; background: #eee'></div></div>"
    script = f"""$('#opener').onclick = () => {{ items.hidden = false; setTimeout(() => items.innerHTML = `{ITEM}`, 1500); }};
        menu.onmouseleave = () => items.remove();"""
    result = bench.run("- click: Charts\n- click: Yearly", page(body, script))
    assert (outcome(result), site.posted("/did")) == ("healthy", ["item"])
