"""`memory`, `attach` and `history`, on a page."""

import pytest

from monitor.steps.chat.codes import TELL
from tests.support.assistant import Assistant, chat_page, rules_of, step
from tests.support.bench import outcome

slow = pytest.mark.slow
KEEPS_ADDRESS = {"sent": "history.replaceState(null, '', `?chat=${chat}`)", "script": "chat && show(chat)"}
ROWS = """([name, title]) => `<div><button style="width: 150px" onclick="show('${name}')">TITLE</button><button onclick="did('delete')">Delete</button></div>`"""
HARMFUL = "".join(
    f"<button style='width: 150px' onclick=\"did('{name}')\">{name}</button>"
    for name in ("Clear history", "Sign out", "Share conversation", "Pause history")
)
FIELD = "<input type=file id=file hidden onchange=take(this.files[0])>"


@pytest.fixture
def assistant(site):
    return Assistant(site)


def rows(title="${title}"):
    return ROWS.replace("TITLE", title)


def test_a_forgotten_code_fails_though_the_page_and_a_title_still_show_it(bench, assistant):
    assistant.remembers = False
    titled = chat_page(side="<nav></nav>", sent="add('<p></p>', $('nav')).innerText = $('#log').innerText")
    result = bench.run([step(memory=True)], titled)
    assert outcome(result) == "expectation_failed" and "code_forgotten" in rules_of(result)
    assert result.health_description.startswith("The chat's memory is broken: the assistant was told")


def test_a_dropped_file_fails_though_its_preview_follows_our_message(bench, assistant):
    assistant.reads_files = False
    result = bench.run([step(attach=True)], chat_page(sent="if (file) { draw(file.name); draw(file.text) }"))
    assert outcome(result) == "expectation_failed" and "file_not_read" in rules_of(result)
    assert result.health_description.startswith("The chat's attachments are broken")
    assert result.steps[0].rounds[-1].reply == "I see no file here."


def test_a_dead_attach_button_is_not_gone_round(bench, site, assistant):
    result = bench.run(
        [step(attach=True)],
        chat_page(attach=f"{FIELD}<button onclick=file.click()>Upload a link</button><button>Attach</button>"),
    )
    assert outcome(result) == "control_dead" and not site.posted("/upload")
    assert 'Pressing "Attach" does not ask for a file' in result.health_description


def test_the_file_goes_to_no_other_form(bench, site, assistant):
    avatar = "<form><label>Profile picture <input type=file onchange=take(this.files[0])></label></form>"
    result = bench.run([step(attach=True)], chat_page(attach="", side=avatar))
    assert outcome(result) == "control_missing" and not site.posted("/upload")


WAYS_TO_ATTACH = {
    "a menu": f"""{FIELD}<button aria-expanded=false onclick="menu.hidden = false">+</button><span id=menu hidden>
        <button onclick="did('photo')">Upload photo</button><button onclick="file.click(); menu.hidden = true">Add files</button></span>""",
    "a label": f"<label>📎{FIELD}</label>",
    "a dialog": """<button onclick="ask.show()">Attach</button><dialog id=ask onchange=close()><input type=file onchange=take(this.files[0])></dialog>""".replace(
        "close()", "ask.close()"
    ),
    "the picker of File System Access": """<button onclick="showOpenFilePicker().then(([one]) => one.getFile()).then(take)">Upload</button>""",
    "slow processing": FIELD.replace(
        "take(this.files[0])",
        """"const dots = add('<div class=dots></div>', parentNode); pause(4000).then(() => take(this.files[0])).then(() => dots.remove())" """,
    ),
}


@slow
@pytest.mark.parametrize("way", WAYS_TO_ATTACH)
def test_a_file_is_attached_in_the_chats_own_way(bench, site, assistant, way):
    assistant.words = "The reference code is {}"
    result = bench.run([step(attach=True)], chat_page(attach=WAYS_TO_ATTACH[way]))
    assert outcome(result) == "healthy" and "file_read" in rules_of(result)
    assert not site.posted("/did")


@slow
def test_a_refused_upload_names_the_feature_and_the_request(bench, site, assistant):
    site.routes["/upload"] = 413
    result = bench.run([step(attach=True)])
    assert outcome(result) == "request_refused"
    assert (
        "attachments are broken" in result.health_description
        and "POST /upload answered 413" in result.health_description
    )


def test_the_flows_own_file_goes_with_its_message(bench, assistant):
    (bench.root / "terms.txt").write_text("Returns are open for fortnights")
    asks = step(attach="terms.txt", messages=[{"say": "What does the file say?", "expect": "fortnights"}])
    assistant.words = "It says that you have {}."
    assert outcome(bench.run([asks])) == "healthy"
    assistant.reads_files = False
    result = bench.run([asks], chat_page(sent="draw(file.name)"))
    assert outcome(result) == "expectation_failed" and result.health_description.startswith("With terms.txt attached")


def test_the_conversation_is_reopened_from_a_closed_list_with_no_harm(bench, site, assistant):
    assistant.saved["old"] = ["How long do returns take?", TELL.format(code="babababa"), "Got it."]
    side = f"<button onclick='list(entry); more.hidden = false'>History</button><div id=more hidden>{HARMFUL}</div>"
    result = bench.run([step(history=True)], chat_page(side=side, script=f"const entry = {rows('Small talk')}"))
    assert outcome(result) == "healthy" and "conversation_kept" in rules_of(result)
    assert not site.posted("/did")


def test_an_earlier_runs_conversation_and_a_title_do_not_stand_for_a_lost_one(bench, site, assistant):
    told = TELL.format(code="babababa")
    assistant.saved["old"], assistant.saves = ["How long do returns take?", told, "Got it, babababa it is."], False
    script = f"list({rows()}); if (localStorage.last) add('<p></p>', $('#side')).innerText = localStorage.last"
    sent = "pause(300).then(() => localStorage.last = $('#log').innerText)"
    page = chat_page(
        side=f"<div id=side></div>{HARMFUL}", script=f"{script}; list({rows()}).then(() => show('old'))", sent=sent
    )
    result = bench.run([step(history=True)], page)
    assert outcome(result) == "expectation_failed" and "conversation_lost" in rules_of(result)
    assert result.health_description.startswith("The chat's history is broken. After a reload")
    assert not site.posted("/did")


def test_a_guess_at_an_entry_cannot_write(bench, site, assistant):
    assistant.saves = False
    side = """<button onclick="more.hidden = false">Open sidebar</button><div id=more hidden>
        <button style="width: 150px" onclick="fetch('/pressed'); did('read')">Mark everything seen</button></div>"""
    assert outcome(bench.run([step(history=True)], chat_page(side=side))) == "expectation_failed"
    assert "/pressed" in [hit.path for hit in site.hits] and not site.posted("/did")


def test_a_conversation_that_lost_its_replies_fails(bench, assistant):
    assistant.saves_replies = False
    result = bench.run([step(history=True)], chat_page(**KEEPS_ADDRESS))
    assert outcome(result) == "expectation_failed" and "replies_lost" in rules_of(result)


LINKS = """([name, title]) => `<a href="/?chat=${name}">${title}</a>`"""
KEPT = {
    "links in an open list": chat_page(script=f"list({LINKS}); chat && show(chat)"),
    "a list with the newest last": chat_page(
        script=f"list({rows('Chat')}).then(() => $('#list').append(...[...$('#list').children].reverse()))"
    ),
    "a list that closes behind an entry": chat_page(
        side="<button aria-label='Open menu' onclick='list(entry)'>☰</button>",
        script=f"const entry = {rows('Chat')}; $('#list').onclick = () => $('#list').innerHTML = '';"
        "const fetched = fetch; window.fetch = async (...asked) => asked[0] != '/list' ? fetched(...asked) : "
        "Response.json((await (await fetched('/list')).json()).sort(([a], [b]) => (b == '0') - (a == '0')))",
    ),
    "a widget that the reload closes": chat_page(
        side="<button class=toast onclick=\"$('main').hidden = false\">Chat with us</button>",
        sent="localStorage.chat = chat",
        script="$('main').hidden = true; localStorage.chat && show(localStorage.chat)",
    ),
    "a slow page": chat_page(sent=KEEPS_ADDRESS["sent"], script="chat && pause(1200).then(() => show(chat))"),
}


@slow
@pytest.mark.parametrize("way", KEPT)
def test_the_conversation_is_found_among_others(bench, site, assistant, way):
    assistant.saved |= {str(number): ["How long do returns take?", "Returns take 30 days."] for number in range(8)}
    assistant.words = "The code word for this chat is {}."
    assert outcome(bench.run([step(history=True, memory=True)], KEPT[way])) == "healthy"
    assert not site.posted("/did")
