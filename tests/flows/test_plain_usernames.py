import re

import pytest
from PIL import ImageChops

from monitor.domain.site import Site
from monitor.domain.vault import Vault
from tests.support.bench import outcome, pilots
from tests.support.ocr import needs_ocr, picture_of, read
from tests.support.pages import page


def shown(text, username, password="c0rrect-horse", **secrets):
    vault = Vault(Site(url="https://example.com", username=username, password=password, secrets=secrets))
    return vault.for_output(vault.scrub(text))


@pytest.mark.parametrize(
    ("username", "text"),
    [
        ("monitor", "Monitor your servers. We monitor them too, says THE MONITOR."),
        ("Admin", "Ask your admin, or open the Admin panel."),
        ("operator", "Our operators are busy."),
    ],
)
def test_a_generic_username_stays_in_sentences_as_it_was_spelled(username, text):
    assert shown(text, username) == text


@pytest.mark.parametrize(
    ("username", "text", "expected"),
    [
        ("admin", 'admin\n{"user": "admin"}', '{{ username }}\n{"user": "{{ username }}"}'),
        ("admin", "sent user=admin to /admin twice", "sent user={{ username }} to /{{ username }} twice"),
        ("admin", "sent YWRtaW4= twice", "sent {{ username }} twice"),
        ("admin", "the flow's {{ username }} stays", "the flow's {{ username }} stays"),
        ("jsmith", "Signed in as jsmith today", "Signed in as {{ username }} today"),
        ("admin@example.com", "Write to admin@example.com now", "Write to {{ username }} now"),
        ("admin2", "Signed in as admin2 today", "Signed in as {{ username }} today"),
    ],
)
def test_any_other_username_or_place_is_hidden(username, text, expected):
    assert shown(text, username) == expected


@pytest.mark.parametrize("secrets", [{"password": "admin"}, {"password": "ADMIN "}, {"role": "admin"}])
def test_a_word_that_is_another_secret_too_is_hidden_everywhere(secrets):
    assert "admin" not in shown("The password admin was refused", "admin", **secrets)


def test_a_password_that_holds_the_word_is_hidden_whole():
    assert shown("Your admin typed admin for me there", "admin", "admin for me") == (
        "Your admin typed {{ password }} there"
    )


def test_results_keep_sentences_and_scripts_keep_the_placeholder_that_earlier_ones_have(bench):
    bench.profile["username"] = "monitor"
    body = """<p>We monitor your servers.</p><button onclick="say('The Monitor is on')">Monitor now</button>"""
    steps = "- click: Monitor now\n- expect: The monitor is on"
    assert outcome(bench.run(steps, page(body))) == "healthy"
    assert "name: '{{ username }} now'" in bench.script().read_text()
    assert pilots(bench.run(steps))[0] == "replay"
    result = bench.run("expect: Sold out", step_timeout="1s")
    assert "We monitor your servers." in result.steps[0].seen
    assert "{{ username }}" not in (bench.root / result.evidence_dir / "report.html").read_text()


STYLE = (
    "<style>body { font: 24px sans-serif; margin: 8px } p { margin: 6px } .first::first-letter { color: red }</style>"
)
PLAIN = [
    "<p>Before WORD after</p>",
    "<p style='text-transform: uppercase'>Before WORD after</p>",
    "<p style='user-select: none' inert>Before WORD after</p>",
    "<p style='color: #000 !important; background: #fff !important'>Before WORD or WORD after</p>",
    "<p style='white-space: nowrap; overflow: hidden; text-overflow: ellipsis; width: 330px'>Before WORD after and so on and on</p>",
    "<p class=first>WORD before after</p>",
    "<button style='font: inherit'>Before WORD after</button>",
    "<div><template shadowrootmode=open><p>Before WORD after</p></template></div>",
    "<div><template shadowrootmode=open><p><slot></slot></p></template>Before WORD after</div>",
    "Before WORD after",
]
DRAWN_OTHERWISE = [
    "<p style='text-shadow: 300px 0 #000'>a WORD</p>",
    "<p style='-webkit-text-fill-color: #000; color: red'>a WORD</p>",
    "<p style='-webkit-text-stroke: 1px #000'>a WORD</p>",
    "<p style='background: #000 text; color: transparent'>a <b>WORD</b></p>",
    "<p id=chosen>a WORD</p>",
    "<p>moni<b>tor</b></p>",
    "<p>a WORD and marmalade</p>",
    "<input value=WORD style='font: inherit'>",
    "<svg width=220 height=40><text y=30>a WORD</text></svg>",
]


@needs_ocr
def test_a_username_that_is_a_word_masks_only_itself_where_that_hides_it(bench):
    bench.profile |= {"username": "monitor", "password": "marmalade"}
    body = STYLE + "".join(PLAIN + DRAWN_OTHERWISE).replace("WORD", "monitor") + "<p>Loaded</p>"
    result = bench.run("expect: Loaded", page(body, "getSelection().selectAllChildren($('#chosen'))"))
    [text] = read([picture_of(bench, result).point(lambda grey: 255 if abs(grey - 0x80) < 3 else grey)])
    assert not re.search("moni|nitor|marma", text, re.IGNORECASE), text
    assert len(re.findall("before.*after", text, re.IGNORECASE)) == len(PLAIN), text


def test_a_masked_word_leaves_no_trace_of_its_letters(bench):
    def picture(name):
        bench.profile["username"] = name
        body = STYLE + "<style>body { font-family: monospace }</style>" + "".join(PLAIN + DRAWN_OTHERWISE[:5])
        return picture_of(bench, bench.run("expect: Before", page(body.replace("WORD", name))))

    differences = ImageChops.difference(picture("monitor"), picture("jgwqphy")).histogram()
    assert sum(differences[1:]) < 10  # pixels, where the smoothed edge of a letter overhangs


def test_a_word_that_the_page_keeps_writing_again_still_gets_a_picture(bench):
    bench.profile["username"] = "monitor"
    script = "const draw = () => { $('p').textContent = 'Hello monitor'; requestAnimationFrame(draw); }; draw()"
    result = bench.run("expect: Hello", page("<p></p>", script))
    assert picture_of(bench, result).crop((24, 24, 200, 42)).getextrema() == (0x80, 0x80)
