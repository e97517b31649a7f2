"""What one machine has learned reaches another through `heals pull`."""

import shutil

import pytest
from typer.testing import CliRunner

from monitor.api import Session
from monitor.cli.app import app
from monitor.config.project import load_project
from monitor.runner.runner import Runner
from tests.support.bench import PASSWORD, USERNAME, Bench, outcome, pilots
from tests.support.model_server import OK, call
from tests.support.pages import LOGIN_FORM, chat, page, with_login

SAVE = "click: Save"
QUICKLY = {"step_timeout": "2s"}


def form(name="Save", others=("Preview",), sends="did('ours')"):
    buttons = [f'<button id=it onclick="{sends}">{name}</button>'] if name else []
    return page("".join(buttons + [f"<button onclick=did('other')>{other}</button>" for other in others]))


def heals(bench, *words, code=0):
    result = CliRunner().invoke(app, ["heals", *words, "--project", str(bench.root)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def shared(bench):
    return (bench.root / "learned/check.yaml").read_text(encoding="utf-8")


@pytest.fixture
def bench(tmp_path, site, pool):
    return Bench(tmp_path / "production", site, pool)


@pytest.fixture
def other(tmp_path, elsewhere, pool):
    """Another machine, whose site is on another origin."""
    return Bench(tmp_path / "checkout", elsewhere, pool)


def share(bench, other):
    heals(bench, "pull")
    shutil.copytree(bench.root / "learned", other.root / "learned", dirs_exist_ok=True)


def edit(bench, old, new):
    assert old in shared(bench)
    (bench.root / "learned/check.yaml").write_text(shared(bench).replace(old, new), encoding="utf-8")


@pytest.fixture
def healed(bench, other):
    """Production has healed "Save" to "Apply", and the other machine has that in its checkout."""
    bench.run(SAVE, form())
    assert bench.run(SAVE, form("Apply")).healed
    share(bench, other)


def test_a_heal_is_one_line_of_a_diff_and_reaches_a_fresh_checkout(bench, other):
    bench.run(SAVE, form())
    heals(bench, "pull")
    before = shared(bench).splitlines()
    bench.run(SAVE, form("Apply"))
    assert outcome(other.run(SAVE, form("Apply"), **QUICKLY)) == "control_missing"

    assert '+ click: Save: button "Apply"' in heals(bench, "pull")
    assert [pair for pair in zip(before, shared(bench).splitlines(), strict=True) if pair[0] != pair[1]] == [
        (
            '  - {job: click, label: "Save", role: button, name: "Save"}',
            '  - {job: click, label: "Save", role: button, name: "Apply"}',
        )
    ]
    share(bench, other)
    with Session("site", project=other.root, flow="check") as session:
        assert session.click("Save").pilot == "replay"
    result = other.run(SAVE)
    assert (outcome(result), pilots(result), result.healed) == ("healthy", ["replay"], False)
    assert other.site.posted("/did") == ["ours", "ours"]
    assert "Preview" in other.script().read_text()  # its own script has a whole fingerprint
    assert "up to date" in heals(bench, "pull") and "up to date" in heals(other, "pull")


@pytest.mark.parametrize("heal", ["review", pytest.param("off", marks=pytest.mark.slow)])
def test_a_new_file_reaches_an_older_script_and_needs_no_second_review(bench, other, heal):
    other.run(SAVE, form(), heal=heal)
    bench.run(SAVE, form())
    bench.run(SAVE, form("Apply"))
    share(bench, other)
    result = other.run(SAVE, form("Apply"), heal=heal)
    assert (outcome(result), result.steps[0].heals) == ("healthy", ['"Save" is now "Apply"'])
    assert "name: Apply" in other.script().read_text()


@pytest.mark.slow
def test_a_later_heal_outlasts_the_file(bench, healed):
    assert bench.run(SAVE, form("Speichern")).healed
    result = bench.run(SAVE, form("Speichern", others=["Apply"]))
    assert (pilots(result), result.healed, set(bench.site.posted("/did"))) == (["replay"], False, {"ours"})


def test_a_fresh_machine_heals_from_the_file_and_can_revert_that(other, healed):
    assert outcome(other.run(SAVE, form("Speichern"), heal="review", **QUICKLY)) == "control_missing"
    result = other.run(SAVE)
    assert (outcome(result), result.steps[0].heals) == ("healthy", ['"Apply" is now "Speichern"'])
    heals(other, "pull")
    assert "Speichern" in shared(other) and "Apply" not in shared(other)
    heals(other, "revert", result.heal_id)
    assert outcome(other.run(SAVE, **QUICKLY)) == "control_missing"  # though the file has it
    heals(other, "approve", result.heal_id)
    assert pilots(other.run(SAVE)) == ["replay"]


@pytest.mark.parametrize("neighbour", ["Apply", "Save as template"])
def test_a_neighbour_is_no_stand_in_on_a_machine_that_never_saw_it(bench, other, neighbour):
    bench.run(SAVE, form(others=[neighbour]))
    share(bench, other)
    result = other.run(SAVE, form(None, others=[neighbour]), **QUICKLY)
    assert (outcome(result), other.site.posted("/did")) == ("control_missing", [])


@pytest.mark.parametrize("name", ["Delete", "Cancel", "Publish"])
def test_an_edited_file_cannot_choose_a_control_with_another_meaning(other, healed, name):
    edit(other, "Apply", name)
    assert (outcome(other.run(SAVE, form(name), **QUICKLY)), other.site.posted("/did")) == ("control_missing", [])


def test_a_shared_control_may_send_only_what_this_machines_own_did(other, healed):
    other.run(SAVE, form())
    edit(other, "Apply", "Tee se")
    result = other.run(SAVE, form("Tee se", sends="fetch('/wipe')"), **QUICKLY)
    assert "held back" in result.health_description and "/wipe" not in [hit.path for hit in other.site.hits]


def test_a_shared_control_that_is_dead_fails(other, healed):
    assert outcome(other.run(SAVE, form("Apply", sends=""), **QUICKLY)) == "control_dead"


@pytest.mark.slow
def test_only_applied_heals_are_pulled(bench):
    bench.run(SAVE, form(), heal="review")
    heal = bench.run(SAVE, form("Apply"), heal="review").heal_id
    assert f"heal {heal} is left out until it is approved" in heals(bench, "pull") and "Apply" not in shared(bench)
    first = shared(bench)
    heals(bench, "approve", heal)
    heals(bench, "pull")
    assert "Apply" in shared(bench)
    heals(bench, "revert", heal)
    heals(bench, "pull")
    assert shared(bench) == first
    assert "learned/check.yaml" in heals(bench, "forget", "check")
    heals(bench, "pull")
    assert shared(bench) == first


@pytest.mark.slow
def test_a_menu_on_the_way_is_shared(bench, other):
    billing = "<button onclick=did('ours')>Billing</button>"
    moved = page(
        f"<details><summary>More</summary>{billing}</details><button onclick=did('other')>Billing help</button>"
    )
    bench.run("click: Billing", page(billing))
    assert bench.run("click: Billing", moved).healed
    share(bench, other)
    assert (outcome(other.run("click: Billing", moved)), other.site.posted("/did")) == ("healthy", ["ours"])
    assert "up to date" in heals(other, "pull")


def test_of_namesakes_only_the_one_in_its_row_is_used(bench, other):
    def sections(name):
        ours = f"<button id=it onclick=did('ours')>{name}</button>" if name else ""
        return page(
            f"<div><h2>Theme</h2><button onclick=did('other')>Apply</button></div><div><h2>Ada</h2>{ours}</div>"
        )

    bench.run(SAVE, page("<button id=it onclick=did('ours')>Save</button>"))
    assert bench.run(SAVE, sections("Apply")).healed
    share(bench, other)
    assert outcome(other.run(SAVE, sections(None), **QUICKLY)) == "control_missing"
    assert (outcome(other.run(SAVE, sections("Apply"))), other.site.posted("/did")) == ("healthy", ["ours"])


def test_the_flows_nth_outranks_the_file(bench, other):
    def rows(*names):
        return page("".join(f"<p><button onclick=did('{name}')>Open {name}</button>" for name in names))

    bench.run("click: {text: Open, nth: 1}", rows("Ann", "Bo"))
    share(bench, other)
    other.run("click: {text: Open, nth: 1}", rows("Bo", "Ann"))
    assert other.site.posted("/did") == ["Bo"]


@pytest.mark.slow
def test_a_runner_that_keeps_going_reads_a_file_that_comes_later(bench, other, healed):
    (other.root / "learned").rename(other.root / "later")
    other.site.routes["/"] = form("Apply")
    other.write(SAVE, **QUICKLY)
    project = load_project(other.root)
    runner, [check] = Runner(project, pool=other.pool), project.checks()
    assert outcome(runner.run(check)) == "control_missing"
    (other.root / "later").rename(other.root / "learned")
    assert outcome(runner.run(check)) == "healthy"


def test_a_heal_for_one_value_is_not_used_for_another(bench, other):
    step, values = 'click: "{{ verb }}"', {"for_each": {"verb": ["Save", "Preview"]}, **QUICKLY}
    bench.run_all(step, form(), **values)
    bench.run_all(step, form("Apply"), **values)
    share(bench, other)
    results = other.run_all(step, form("Apply", others=()), **values)
    assert list(map(outcome, results)) == ["healthy", "control_missing"]


def test_the_file_holds_nothing_of_the_account_and_still_finds_its_controls(bench, other):
    def inside(account):
        return chat(
            box="<textarea id=box placeholder='Message, Ada'></textarea>",
            extra=f"""<a href=/logout>Sign out</a><button id=me-4711 onclick=did('me')>{account}</button>
            <label>Title <input></label><ul><li>Tax return <a href='/files/4711?token=f00d' onclick="did('row');
            return false">Open Tax return</a><li>Divorce <button>Edit</button></ul>""",
        )

    steps = '- login\n- click: Account\n- fill: {Title: "{{ title }}"}\n- click: Open\n'
    steps += "- chat: {messages: [{say: Hello, expect: well}]}"
    for machine in (bench, other):
        machine.profile["vars"] = {"title": "Quarterly figures"}
    with_login(bench.site, inside=inside("Account"))
    bench.run(steps)
    for machine in (bench, other):
        with_login(machine.site, LOGIN_FORM.replace("Sign in", "Log in"), inside("Account Ada Lovelace"))
    assert bench.run(steps).healed
    share(bench, other)
    private = ["Ada", "Lovelace", "Tax", "Divorce", "4711", "f00d", "Quarterly", "Hello", "All is well", "Sign out"]
    told = shared(bench) + heals(bench, "export")
    assert [text for text in (*private, USERNAME, PASSWORD, "127.0.0.1", "/did", "/session") if text in told] == []
    assert pilots(other.run(steps)) == ["replay"] * 5


@pytest.mark.slow
def test_a_do_is_replayed_with_no_model(bench, other, model):
    steps = "- do: Type Paris as the city and save\n- expect: Saved Paris"
    city = page(
        "<label>City <input></label><button onclick=\"say('Saved ' + $('input').value)\">Store it away</button>"
    )
    model.answers = [call("type_text", 'textbox "City"', text="Paris"), call("click", 'button "Store'), OK]
    assert outcome(bench.run(steps, city)) == "healthy"
    share(bench, other)
    assert outcome(other.run(steps, city)) == "healthy"
    assert "shown:" in other.script().read_text() and "Saved" not in shared(bench)


def test_a_do_that_types_the_models_own_words_is_left_out(bench, model):
    city = page("<label>City <input oninput=\"say('Saved')\"></label>")
    model.answers = [call("type_text", 'textbox "City"', text="Paris"), OK]
    assert outcome(bench.run("- do: Type any city\n- expect: Saved", city)) == "healthy"
    assert "is left out" in heals(bench, "pull") and not (bench.root / "learned").exists()


def test_a_broken_file_neither_stops_a_check_nor_blames_the_site(bench, other, healed):
    for machine in (bench, other):
        edit(machine, "  controls:", "<<<<<<< HEAD\n  controls:")
    assert outcome(bench.run(SAVE)) == "healthy"
    assert outcome(bench.run(SAVE, form(None), **QUICKLY)) == "control_missing"
    result = other.run(SAVE, form("Apply"), **QUICKLY)
    assert result.verdict == "inconclusive" and "learned/check.yaml:6: a merge conflict" in result.health_description
