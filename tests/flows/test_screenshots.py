import json

import pytest
from rapidfuzz import fuzz

from tests.support.bench import outcome
from tests.support.ocr import needs_ocr, picture_of, read
from tests.support.pages import page

WORD = "marmalade"
WIDTH, HEIGHT, COLUMNS = 256, 120, 5
STYLE = f"""<style>body {{ margin: 0; display: grid; grid: auto-flow {HEIGHT}px / repeat({COLUMNS}, {WIDTH}px) }}
body, input, select, textarea {{ font: 26px sans-serif }} section {{ padding: 16px }} p {{ margin: 0 }}
input, select, textarea, iframe, object {{ width: 210px; border: 0; background: none; resize: none; overflow: hidden }}
iframe, object {{ height: 80px }} ::placeholder {{ color: #000 }}
.before::before {{ content: "marma" "lade" }} .after::after {{ content: attr(data-text) }} .marker::marker {{ content: "marmalade" }}
.swapped {{ visibility: hidden }} .swapped::after {{ visibility: visible }} .pinned::after {{ position: fixed; translate: 0 -5000px }}</style>"""
PAINTED = {
    "text": "<p>WORD</p>",
    "submit button": "<input type=submit value=WORD>",
    "placeholder": "<input placeholder=WORD>",
    "text area": "<textarea>WORD</textarea>",
    "list box": "<select size=2><option>WORD<option>Other</select>",
    "option group": "<select size=2><optgroup label=WORD><option>Other</select>",
    "broken image": "<img src=/missing alt=WORD>",
    "image from its address": """<img src='data:image/svg+xml,<svg xmlns="http://www.w3.org/2000/svg" width="200" height="50"><text y="30" font-size="26" font-family="sans-serif">WORD</text></svg>'>""",
    "svg": "<svg width=220 height=60><text y=30>marma<tspan>lade</tspan></text></svg>",
    "content": "<p class=before></p>",
    "content from an attribute": "<p class=after data-text=WORD></p>",
    "content of a hidden element": "<p class='after swapped' data-text=WORD></p>",
    "content of a far element": "<p class='after pinned' data-text=WORD style='position: relative; top: 5000px'></p>",
    "marker": "<li class=marker style='list-style-position: inside'></li>",
    "overflow": "<p style='width: 4px; height: 4px'>WORD</p>",
    "overflow from afar": "<p style='position: relative; left: -9000px; width: 9px; text-indent: 9000px'>WORD</p>",
    "shadow of text": "<p style='color: transparent; text-shadow: 0 40px #000'>WORD</p>",
    "transforms": "<p style='transform: translate(20px, 30px) scale(1.1); text-transform: uppercase'>WORD</p>",
    "background cut to text": "<p style='background: #000 text; color: transparent'><span>WORD</span></p>",
    "important styles": "<p style='filter: none !important; background: #fff !important'>WORD</p>",
    "no box": "<p><span style='display: contents'>WORD</span></p>",
    "two lines": "<p style='width: 100px'><span>marma lade</span></p>",
    "reordered": "<p style='display: flex'><span style='order: 2'>lade</span><span>marma</span></p>",
    "editable": "<p contenteditable>WORD</p>",
    "icon font": "<p style='font-family: icons, sans-serif'>WORD</p>",
    "open shadow root": "<div><template shadowrootmode=open><p>WORD</p></template></div>",
    "closed shadow root": "<div><template shadowrootmode=closed><p>WORD</p></template></div>",
    "closed custom element": "<x-card><template shadowrootmode=closed>WORD<slot></slot></template>.</x-card>",
    "frame": "<iframe src=/inner></iframe>",
    "frame of another origin": "<iframe src=ELSEWHERE/inner></iframe>",
    "body of a frame": "<iframe srcdoc='<body style=\"font: 26px sans-serif\">WORD'></iframe>",
    "object": "<object data=/inner></object>",
}


@needs_ocr
def test_a_password_cannot_be_read_however_it_is_painted(bench, site, elsewhere):
    site.routes["/inner"] = elsewhere.routes["/inner"] = (
        f"<input type=button value={WORD} style='all: unset; font: 26px sans-serif'>"
    )
    cells = PAINTED | {"no secret": "<p>marmalad</p>"}
    body = (
        "".join(f"<section>{html}</section>" for html in cells.values())
        .replace("WORD", WORD)
        .replace("ELSEWHERE", elsewhere.url)
    )

    def legible(password):
        bench.profile["password"] = password
        result = bench.run("expect: Loaded", page(STYLE + body, "onload = () => say('Loaded')"), step_timeout="20s")
        picture = picture_of(bench, result)
        corners = [(n % COLUMNS * WIDTH, n // COLUMNS * HEIGHT) for n in range(len(cells))]
        texts = read([picture.crop((left, top, left + WIDTH, top + HEIGHT)) for left, top in corners])
        scores = [fuzz.ratio(WORD, "".join(filter(str.isalpha, text.lower().replace("other", "")))) for text in texts]
        return {name for name, score in zip(cells, scores, strict=True) if score > 60}

    unreadable_anyway = {"closed shadow root", "closed custom element", "object"}
    assert legible("something else") == cells.keys() - unreadable_anyway
    assert legible(WORD) == {"no secret"}


@pytest.mark.parametrize(
    "html",
    [
        "<p style='opacity: 1 !important; filter: none !important'>WORD</p>",
        "<svg><defs><text id=t y=20>WORD</text></defs><use href=#t /></svg>",
        "<input type=email value=WORD><script>$('input').reportValidity()</script>",
    ],
    ids=["important styles", "reused drawing", "validation message"],
)
def test_a_picture_that_cannot_be_masked_is_left_out_and_the_report_says_why(bench, html):
    bench.profile["password"] = WORD
    result = bench.run("expect: Goodbye", page(f"<h1>Hello</h1>{html.replace('WORD', WORD)}"), step_timeout="0.5s")
    folder, reason = bench.root / result.evidence_dir, "a secret is painted where it cannot be masked"
    assert (outcome(result), result.steps[0].screenshot, list(folder.rglob("*.png"))) == (
        "expectation_failed",
        None,
        [],
    )
    trace = map(json.loads, (folder / "attempt-1/trace.jsonl").read_text().splitlines())
    assert [one["reason"] for one in trace if one["event"] == "screenshot left out"] == [reason]
    assert f"The screenshot was left out: {reason}." in (folder / "report.html").read_text()


def test_a_qr_code_is_masked_beside_its_key_and_the_mask_comes_off(bench, site):
    bench.profile["totp_secret"] = "KRUGS4ZANFZSAYJA"
    square = "<svg width=99 height=99 style='position: fixed; top: 300px; left: 0'><rect width=99 height=99 /></svg>"
    body = f"{square}<p id=key>krug s4za nfzs ayja</p><button onclick=\"$('#key').remove()\">Hide</button>"
    result = bench.run("- expect: Hide\n- click: Hide", page(body))
    assert [picture_of(bench, result, step).getpixel((50, 350)) for step in (0, 1)] == [255, 0]
