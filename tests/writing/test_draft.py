"""The draft behind `try` and `mcp`, with a real worker and browser."""

import threading
from contextlib import contextmanager

import pytest

from monitor.api import Session
from monitor.authoring.writing import report
from monitor.authoring.writing.draft import Draft, WouldRepeat
from monitor.authoring.writing.draft_file import FileTaken
from monitor.authoring.writing.report import Refusal
from monitor.config.errors import ConfigError
from monitor.domain.placeholders import fresh_code
from tests.support.bench import PASSWORD, USERNAME, outcome
from tests.support.pages import page


@contextmanager
def opened(bench, flow=None):
    said = []
    draft = Draft(bench.root, "site", flow, lambda line: said.append(line.text))
    try:
        draft.open()
        yield draft, said
    finally:
        draft.close()


def steps_of(draft):
    return [kept.entry.text for kept in draft.kept]


def writes(site):
    return [hit.body for hit in site.hits if hit.path == "/did"]


def test_only_steps_that_pass_are_saved_and_the_flow_runs_while_the_browser_is_open(shop, site):
    with opened(shop) as (draft, said):
        assert draft.take("login") and not draft.take("click: Nodes")
        assert 'The nearest controls: link "Notes"' in said[-2] and "a run waits for up to 20 s" in said[-1]
        assert draft.take("click: Notes")
        assert draft.take("expect") and draft.take('fill: {Title: "Test {{ code }}"}') and draft.take("click: Add")
        assert 'It used the button "Add note".' in said and draft.take("expect")
        assert draft.take("cleanup:") and draft.take("goto: /notes")
        with pytest.raises(FileTaken, match="flows/check.yaml exists already"):
            draft.save("CHECK")
        draft.save("check", replace=True)
        # A draft has the account only during a step, or this would wait for ever.
        assert [outcome(result) for result in shop.run_as_written()] == ["healthy"]
    assert (shop.root / "flows/check.yaml").read_text() == (
        "profile: site\n# schedule: every 5m\nsteps:\n  - login\n  - click: Notes\n  - expect: Your notes\n"
        '  - fill: {Title: "Test {{ code }}"}\n  - click: Add\n  - expect: "Test {{ code }}"\n'
        "cleanup:\n  - goto: /notes\n"
    )
    assert writes(site) == ["add", "add"] and not list(shop.home.glob("drafts/*"))


def test_an_offer_is_new_and_would_hold_in_any_run_and_a_toast_can_be_expected_after_it_has_faded(shop, site):
    changing = ["Order 1234 made", "Updated just now", f"Sent to {USERNAME}", "Hi Probe", "Send", "Good morning"]
    changing.append(f"Test {fresh_code()}")
    site.routes["/"] = page(
        "<button onclick=send()>Send</button><button onclick=\"add('<p role=alert>Could not save it.</p>')\">Fail"
        "</button><button onclick=\"$('.toast').remove(); did('gone')\" hidden></button>"
        "<p>Tea <button onclick=did(1)>Edit</button></p><p>Jam <button onclick=did(2)>Edit</button></p>",
        f"""function send() {{ {changing}.forEach(say); add('<table><tr><td>Green tea</td><td>Paid</td></table>');
          add('<p class=toast role=status>Thank you. You have 3 orders.</p>');
          new EventSource('/fade').onmessage = () => $('[hidden]').click(); }}""",
    )
    fade, gone = threading.Event(), threading.Event()
    stream = {"Content-Type": "text/event-stream"}
    site.routes["/fade"] = lambda request: request.answer(200, f"retry: 100\n{'data: x' * fade.is_set()}\n\n", stream)
    site.routes["/did"] = lambda request: gone.set() or request.answer(200)
    with opened(shop) as (draft, said):
        assert draft.take("click: Send") and draft.offers == ["expect: Thank you"]
        fade.set()
        assert gone.wait(30) and draft.take("expect")
        assert draft.take("click: Fail") and not draft.offers and 'The page says "Could not save it."' in said
        *_, listed = report.of_controls(draft.view(), "jam")
        assert listed.text == 'click: {text: Edit, nth: 2}  # button, near "Jam"' and draft.take(listed.text)
    assert writes(site)[-1] == "2"


def test_undo_and_restart_never_send_anything_again_unasked(shop, site):
    with opened(shop) as (draft, said):
        assert draft.take("login") and draft.take("click: Notes")
        draft.undo()
        assert draft.view().url == f"{site.url}/" and "The browser went back" in said[-2]
        assert all(map(draft.take, ["click: Notes", "fill: {Title: Milk}", "click: Add note"]))
        with pytest.raises(WouldRepeat, match="`click: Add note` sent data"):
            draft.restart(may_repeat_changes=False)
        draft.undo()
        assert "not taken back" in said[-1] and "Milk" in draft.view().texts
        assert draft.restart(may_repeat_changes=False) and "Milk" not in draft.view().texts
    assert steps_of(draft) == ["login", "click: Notes", "fill: {Title: Milk}"] and writes(site) == ["add"]


def test_a_flow_is_mended_where_it_fails_and_the_rest_of_its_file_is_kept(shop, site):
    path = shop.root / "flows/check.yaml"
    text = (
        "# Notes.\nprofile: site\nstep_timeout: 1s\nsteps:\n- login  # first\n- click: Memos\n# Proof.\n"
        "- expect: Your notes\n- use: other\n- expect: Title\ncleanup:\n- request: POST /did\nschedule: every 5m\n"
    )
    path.write_text(text)
    (shop.root / "flows/other.yaml").write_text("profile: site\nsteps: [back]\ncleanup: [clik: x]")
    with pytest.raises(ConfigError, match="flows/other.yaml:3: cleanup.clik: unknown step"):
        Draft(shop.root, "site", "other", print)
    with opened(shop, "flows/check.yaml") as (draft, said):
        assert steps_of(draft) == ["login  # first"] and draft.is_stuck
        assert draft.take("click: Notes")
        draft.undo()
        assert draft.text == text and draft.take("click: Notes") and not draft.go_on()
        assert said[-3].startswith("✗ flows/other.yaml:")
        draft.drop()
        path.write_text(text + "tags: edited\n")
        with pytest.raises(FileTaken, match="edited meanwhile"):
            draft.save(None)
        path.write_text(text)
        draft.save(None)
    assert path.read_text() == text.replace("Memos", "Notes").replace("- use: other\n", "") and writes(site) == [""]


def test_a_typed_step_is_not_healed_though_the_flows_own_is(shop, site):
    button = "<h1>Shop</h1><button id=go onclick=\"did('go'); say('Thanks')\">{}</button>"
    assert outcome(shop.run("- click: Send\n- expect: Thanks", page(button.format("Send")))) == "healthy"
    site.routes["/"] = page(button.format("Submit"))
    with opened(shop, "check") as (draft, said):
        assert 'Healed: "Send" is now "Submit"' in said and len(draft.kept) == 2
        draft.undo(), draft.undo()
        assert draft.restart(may_repeat_changes=False) and not draft.take("click: Send")
    assert writes(site) == ["go", "go"]


def test_time_to_think_is_free_and_a_slow_answer_is_waited_for(shop, site):
    site.routes["/"] = page("<button onclick=\"did().then(() => say('Made'))\">Make</button>")
    site.routes["/did"] = lambda request: threading.Event().wait(3) or request.answer(200)
    shop.write("expect: Make", timeout="5s", step_timeout="5s")
    with opened(shop, "check") as (draft, said):
        threading.Event().wait(3)
        assert draft.take("click: Make") and draft.take("expect: Made"), said


@pytest.mark.parametrize(
    "step", ["fill: {Pw: hunter2}", "fill: {Gate: gate-password}", "request: {url: /, headers: {X-Key: key-1234567}}"]
)
def test_no_secret_of_the_profile_is_kept_in_a_step(shop, monkeypatch, step):
    monkeypatch.setenv("T_KEY", "key-1234567")
    shop.profile |= {"password": "hunter2", "headers": {"X-Key": "${T_KEY}"}}
    shop.profile["basic_auth"] = {"username": "gate", "password": "gate-password"}
    shop.write("login")
    with opened(shop) as (draft, _), pytest.raises(Refusal, match="holds a secret"):
        draft.take(step)


def test_a_secret_is_neither_saved_nor_sent_elsewhere_and_no_file_leaves_its_place(shop, site, elsewhere):
    (shop.root / ".env").write_text("A=b\n")
    (shop.root / "link.txt").symlink_to(".env")
    with opened(shop) as (draft, said):
        with pytest.raises(Refusal, match=r'Write "\{\{ password \}\}"'):
            draft.take(f"fill: {{Password: '{PASSWORD}'}}")
        for file in (".env", "link.txt", "../x", "profiles/site.yaml", "files/../synthmon.yaml", "{{ code }}"):
            with pytest.raises(Refusal, match="is not sent"):
                draft.take(f'upload: {{Email: "{file}"}}')
        with pytest.raises(ConfigError, match="never goes in a URL"):
            draft.take('goto: "/{{ password }}"')
        assert not draft.take('fill: {Email: "{{ password }}"}') and not draft.take(f"goto: {elsewhere.url}")
        assert not draft.take(f'request: {{url: "{elsewhere.url}", body: "{{{{ password }}}}"}}')
        assert draft.take('fill: {Password: "{{ password }}"}')
        for name in ("../x", "/x", "a/b", ".hidden", "a b"):
            with pytest.raises(Refusal, match="one word"):
                draft.save(name)
        said += [line.text for line in report.of_controls(draft.view(), "")]
        assert not draft.take("capture: {key: {matches: 'sk-\\w+', secret: true}}")
        for look in (draft.view, draft.screenshot):
            with pytest.raises(Refusal, match=r"may hold \{\{ key \}\}"):
                look()
    assert not elsewhere.hits and PASSWORD not in "".join(said) and PASSWORD.encode() not in shop.stored()


def test_each_listed_step_reaches_its_own_control_and_not_a_namesake(shop, site):
    badge = "<span class=badge style='background: #ccc; border-radius: 8px; padding: 0 4px'>3</span>"
    links = (
        f"<a href=#all>Issues</a> <a href=#all>Issues</a> <a href=#own>Issues {badge}</a> <a href=#in>Inbox (12)</a>"
    )
    site.routes["/"] = page(links)
    with opened(shop) as (draft, said):
        _, *listed = (line.text.partition("  #")[0] for line in report.of_controls(draft.view(), ""))
        assert listed == ["click: Issues", "click: Issues 3", "click: Inbox"]
        assert [draft.take(step) and draft.view().url.partition("#")[2] for step in listed] == ["all", "own", "in"]
    assert 'It used the link "Issues", not the link "Issues 3".' in said


def test_a_state_that_is_drawn_in_red_leaves_the_other_offers(shop, site):
    shown = "add('<p style=color:red>Closed</p>'); say('Reopen it at any time')"
    site.routes["/"] = page(f'<button onclick="{shown}">Close ticket</button>')
    with opened(shop) as (draft, _):
        assert draft.take("click: Close ticket") and draft.offers == ["expect: Reopen it at any time"]


def test_a_session_is_stopped_only_by_a_mistake_in_what_it_uses(shop):
    (shop.root / "flows/other.yaml").write_text("profile: site\nsteps: [back, expekt: Paid]")
    session = Session("site", project=shop.root, flow="check")
    for use in (lambda: session.cleanup.use("other"), lambda: Session("site", project=shop.root, flow="other")):
        with pytest.raises(ConfigError, match="flows/other.yaml:2: steps.expekt"):
            use()
