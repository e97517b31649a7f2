"""A secret is put into pages in generated ways, and looked for in everything that a failed run puts out."""

import random
import re

import pytest

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.store.home import Home
from tests.support.bench import outcome
from tests.support.model_server import ERROR
from tests.support.ocr import needs_ocr, picture_of, read
from tests.support.pages import page

# Any four characters in a row are in no word, and in no hexadecimal id.
SECRETS = {"totp_secret": "KX4WH7MZ3TRY6NPK7XHW4ZMT", "password": "Wk3Xn7Ry4Hz6"}
SEPARATORS = [" ", "-", " - ", "\xa0", "\u2009", ".", " / ", "\u200b", "\n"]
# What is around the groups, and each group. With no markup for a group, a separator goes between them.
LAYOUTS = [
    ("<p role=alert>Failed for {}</p>", None),
    ("<pre>{}</pre>", None),
    ("<button>{}</button>", None),
    ("<input size=50 value='{}'>", None),
    ("<input size=50 placeholder='{}'>", None),
    ("<textarea cols=50>{}</textarea>", None),
    ("<img src=/missing alt='{}'>", None),
    ("<script>document.title = `{0}`; console.error(`{0}`); fetch('/x?q=' + encodeURIComponent(`{0}`))</script>", None),
    ("<p>Key{}</p>", "<span style='margin: 4px'>{}</span>"),
    ("<p role=alert>{}</p>", "{}<br>"),
    ("<div style='display: flex; gap: 9px'>{}</div>", "<div>{}</div>"),
    ("<table><tr>{}</table>", "<td>{}"),
    ("<ul>{}</ul>", "<li>{}"),
    ("<p>{}</p>", "<input size=8 value={}>"),
    ("<p>{}</p>", "<input size=8 readonly value={}> - "),
    ("<p>{}</p>", "<input size=8 aria-label=Part placeholder={}>"),
    ("<p>{}</p>", "<input type=button value={}>"),
    ("<p>{}</p>", "<a href=/>{}</a> "),
    ("<select size=6>{}</select>", "<option>{}"),
    ("<svg height=30><text y=20>{}</text></svg>", "<tspan dx=4>{}</tspan>"),
    ("<div><template shadowrootmode=open>{}</template></div>", "<div>{}</div>"),
    ('<iframe srcdoc="{}"></iframe>', "<div>{}</div>"),
]
PAGES = 4


def shown(chance, layout):
    around, each = layout
    secret = chance.choice([str.upper, str.lower])(chance.choice(list(SECRETS.values())))
    size = chance.choice([4, 5, 6, 8])
    groups = [secret[at : at + size] for at in range(0, len(secret), size)]
    inside = "".join(map(each.format, groups)) if each else chance.choice(SEPARATORS).join(groups)
    return f"<section>{around.format(inside)}</section>"


def generated(seed):
    """Between them, the pages have every layout."""
    chance = random.Random(seed)
    layouts = random.Random(0).sample(LAYOUTS, len(LAYOUTS))[seed % PAGES :: PAGES]
    style = "<style>body, input, select, textarea, button { font: 22px sans-serif }</style>"
    return page(f"{style}<h1>Set up</h1>{''.join(shown(chance, layout) for layout in layouts)}")


def leaked(text):
    text = re.sub(r"[A-Za-z0-9+/]{200,}", "", text).lower()  # a picture in base64 spells anything
    parts = {secret[at : at + 4].lower() for secret in SECRETS.values() for at in range(len(secret) - 3)}
    return {part for part in parts if part in text}


@pytest.mark.parametrize("seed", range(PAGES))
def test_a_secret_on_a_page_reaches_no_output(bench, model, elsewhere, seed):
    bench.profile |= SECRETS
    bench.settings["alerts"] = {"apprise": [f"{elsewhere.url.replace('http', 'json')}/hook"]}
    model.answers = [ERROR]
    result = bench.run("- do: Finish the set-up\n- expect: Done", generated(seed))
    Watcher(Home(bench.home), ProjectFiles(bench.root)).drain()

    files = [path for path in bench.home.rglob("*") if path.is_file() and path.suffix != ".png"]
    outputs = {path.name: path.read_text(errors="replace") for path in files}
    outputs["model"] = "".join(hit.body for hit in model.hits)
    outputs["notice"] = "".join(elsewhere.posted("/hook"))
    assert outputs.keys() >= {"result.json", "trace.jsonl", "page.html.txt", "report.html", "history.db"}
    assert "Set up" in outputs["model"] and "DOWN" in outputs["notice"], outcome(result)
    assert {name: leaked(text) for name, text in outputs.items() if leaked(text)} == {}


@needs_ocr
@pytest.mark.parametrize("seed", range(PAGES))
def test_a_secret_on_a_page_cannot_be_read_in_its_screenshot(bench, seed):
    unknown = picture_of(bench, bench.run("expect: Set up", generated(seed)))
    bench.profile |= SECRETS
    known = picture_of(bench, bench.run("expect: Set up", generated(seed)))
    control, masked = read([unknown, known])
    assert leaked(control) and not leaked(masked)
