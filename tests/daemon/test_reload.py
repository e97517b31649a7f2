import pytest

from monitor.config.errors import ConfigError
from monitor.config.live_project import LiveProject

FLOW = "profile: acme\nsteps: [chat]\n"


@pytest.fixture
def live(tmp_path, write):
    write("synthmon.yaml", "retries: 3")
    write("flows/chat.yaml", f"{FLOW}description: first")
    return LiveProject(tmp_path)


def reloaded(live):
    assert live.edited()
    live.reload()
    assert not live.edited()
    return {check.name: check for check in live.checks}


def test_added_edited_and_removed_files_are_noticed(live, write, tmp_path):
    write("flows/more.yml", FLOW)
    assert list(reloaded(live)) == ["chat/acme", "more/acme"]
    write("synthmon.yaml", "retries: 10")
    assert reloaded(live)["chat/acme"].retries == 10
    (tmp_path / "flows/chat.yaml").unlink()
    assert list(reloaded(live)) == ["more/acme"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("flows/chat.yaml", "steps: [unclosed"),
        ("flows/chat.yaml", ""),
        ("flows/chat.yaml", "profile: nobody\nsteps: [chat]"),
        ("flows/chat.yaml", "profile: acme\nsteps: [login]"),
        ("profiles/acme.yaml", "uurl: x"),
        ("synthmon.yaml", "retries: many"),
    ],
)
def test_a_broken_file_keeps_its_last_good_version_and_stops_no_other(live, write, file, text):
    [before] = live.checks
    write(file, text)
    for name in ("second", "third"):
        write(f"flows/{name}.yaml", FLOW)
        checks = reloaded(live)
        assert checks["chat/acme"] == before and f"{name}/acme" in checks
        assert {problem.file for problem in live.problems} == {file}


def test_a_broken_flow_follows_its_profile_and_can_be_mended(live, write):
    write("flows/chat.yaml", "steps: [unclosed")
    write("profiles/acme.yaml", "url: https://moved.example.com")
    check = reloaded(live)["chat/acme"]
    assert (check.flow.description, check.profile.url) == ("first", "https://moved.example.com")
    write("flows/chat.yaml", f"{FLOW}description: mended")
    assert (reloaded(live)["chat/acme"].flow.description, live.problems) == ("mended", [])


def test_files_that_were_never_good_are_left_out(tmp_path, write):
    write("profiles/bad.yaml", "uurl: x")
    write("flows/bad.yaml", "steps: [unclosed")
    write("flows/chat.yaml", "profile: [bad, acme]\nsteps: [chat]")
    live = LiveProject(tmp_path)
    assert [check.name for check in live.checks] == ["chat/acme"]
    assert {problem.file for problem in live.problems} == {"profiles/bad.yaml", "flows/bad.yaml"}


def test_broken_settings_have_nothing_to_fall_back_on_at_the_start(tmp_path, write):
    write("synthmon.yaml", "retries: many")
    with pytest.raises(ConfigError, match="synthmon.yaml:1"):
        LiveProject(tmp_path)
