import subprocess
import sys

import pytest

from tests.support.bench import outcome, pilots
from tests.support.pages import chat, page

SAVE = "click: Save"


def form(name="Save", id="save", others=("Save as template", "Preview")):
    buttons = [f"<button id={id} onclick=did('ours')>{name}</button>"] if name else []
    return page("".join(buttons + [f"<button onclick=did('other')>{other}</button>" for other in others]))


@pytest.fixture
def learned(bench, site):
    assert pilots(bench.run(SAVE, form())) == ["builtin"]
    site.hits.clear()
    return bench.script().read_text()


def heals(bench, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "monitor", "heals", *arguments], cwd=bench.root, capture_output=True, text=True
    )


def test_another_id_is_still_a_replay(bench, learned):
    result = bench.run(SAVE, form(id="x91"))
    assert (pilots(result), result.healed, bench.script().read_text()) == (["replay"], False, learned)


@pytest.mark.parametrize("name", ["Save changes", "Apply", "Speichern"])
def test_a_renamed_control_is_healed_once_and_named(bench, site, learned, name):
    result = bench.run(SAVE, form(name, id="x91"))
    assert (outcome(result), result.healed, pilots(result), site.posted("/did")) == (
        "healthy",
        True,
        ["repair"],
        ["ours"],
    )
    assert f'"Save" is now "{name}"' in result.health_description
    assert pilots(bench.run(SAVE)) == ["replay"]
    assert [path.read_text() for path in bench.home.glob("scripts/*/earlier/*")] == [learned]


@pytest.mark.parametrize("name", [None, "Delete", "Export", "Frobnicate", "Save and publish"])
def test_a_control_that_is_gone_has_no_stand_in_whatever_its_id(bench, site, learned, name):
    result = bench.run(SAVE, form(name), step_timeout="2s")
    assert (outcome(result), site.posted("/did"), bench.script().read_text()) == ("control_missing", [], learned)


def test_a_destructive_control_never_stands_in(bench, site):
    bench.run("click: Archive", form("Archive"))
    assert outcome(bench.run("click: Archive", form("Delete"), step_timeout="2s")) == "control_missing"
    assert site.posted("/did") == ["ours"]


def test_a_heal_is_not_kept_when_a_later_step_fails(bench, learned):
    assert bench.run(f"- {SAVE}\n- expect: Saved", form("Apply"), step_timeout="2s").healed is False
    assert bench.script().read_text() == learned


def test_a_twin_does_not_replace_a_row_that_has_gone(bench, site):
    rows = [f"<li>{name} <button onclick=did('{name}')>Open</button>" for name in ("Ann", "Bo")]
    bench.run("click: {text: Open, within: Ann}", page("".join(rows)))
    assert outcome(bench.run("click: {text: Open, within: Ann}", page(rows[1]), step_timeout="2s")) == "control_missing"
    assert site.posted("/did") == ["Ann"]


@pytest.mark.parametrize(("name", "expected"), [("digest", "healthy"), ("other", "control_missing")])
def test_among_new_words_a_field_is_the_same_only_if_the_server_calls_it_so(bench, name, expected):
    def version(language, label, name):
        return page(f"<html lang={language}><label>{label} <input type=checkbox id=it name={name}></label>")

    bench.run("tick: Weekly digest", version("en", "Weekly digest", "digest"))
    assert outcome(bench.run("tick: Weekly digest", version("hu", "Heti levél", name), step_timeout="2s")) == expected


def test_a_step_heals_at_most_three_controls(bench):
    def fields(prefix):
        return page(
            "".join(f"<label>{prefix}{name} <input></label>" for name in ("city", "region", "country", "planet"))
        )

    steps = "fill: {City: a, Region: b, Country: c, Planet: d}"
    bench.run(steps, fields(""))
    assert outcome(bench.run(steps, fields("Your "), step_timeout="2s")) == "control_missing"


def test_a_chat_script_holds_roles_and_no_messages(bench):
    bench.run("chat: {messages: [Hello there]}", chat())
    script = bench.script().read_text()
    assert ("job: message box" in script, "job: send" in script, "Hello there" in script) == (True, True, False)


def test_a_corrupt_script_is_set_aside_and_learned_again(bench, learned):
    bench.script().write_text("steps: [")
    assert pilots(bench.run(SAVE)) == ["builtin"]
    assert bench.script().read_text() == learned
    assert [path.read_text() for path in bench.home.glob("scripts/*/*.unreadable-*")] == ["steps: ["]


def test_only_an_edited_step_is_learned_again(bench, learned):
    result = bench.run(f"- click: Preview\n- {SAVE}")
    assert (pilots(result), result.healed) == (["builtin", "replay"], False)


def test_with_healing_off_a_miss_fails(bench, learned):
    assert outcome(bench.run(SAVE, form("Save changes"), heal="off", step_timeout="2s")) == "control_missing"


def test_under_review_a_heal_is_used_and_saved_only_once_approved(bench, learned):
    first, second = (bench.run(SAVE, form("Apply"), heal="review") for _ in range(2))
    assert (outcome(first), outcome(second), bench.script().read_text()) == ("heal_pending", "heal_pending", learned)
    assert heals(bench, "list").stdout.split()[:2] == [first.run_id, "pending"]
    shown = heals(bench, "show", first.run_id[-6:]).stdout
    assert all(part in shown for part in ("-    name: Save\n", "+    name: Apply\n"))
    pictures = dict(line.split(": ") for line in shown.splitlines() if line.startswith("Screenshot "))
    assert list(pictures) == ["Screenshot before", "Screenshot after"] and len(set(pictures.values())) == 2
    assert heals(bench, "approve", first.run_id).returncode == 0
    result = bench.run(SAVE, heal="review")
    assert (outcome(result), pilots(result)) == ("healthy", ["replay"])


@pytest.mark.parametrize(("mode", "undo"), [("review", "reject"), ("auto", "revert")])
def test_a_heal_that_was_turned_down_does_not_come_back(bench, site, learned, mode, undo):
    healed = bench.run(SAVE, form("Apply"), heal=mode)
    assert heals(bench, undo, healed.run_id).returncode == 0
    assert outcome(bench.run(SAVE, heal=mode, step_timeout="2s")) == "control_missing"
    assert (bench.script().read_text(), site.posted("/did")) == (learned, ["ours"])


def test_a_forgotten_flow_is_learned_afresh(bench, learned):
    assert heals(bench, "forget", "check").returncode == 0
    assert pilots(bench.run(SAVE)) == ["builtin"]


def test_an_unknown_heal_is_a_usage_error(bench, learned):
    done = heals(bench, "approve", "../nothing")
    assert (done.returncode, done.stderr) == (
        2,
        "no heal is named `../nothing`; `synthmon heals list` shows their ids\n",
    )
