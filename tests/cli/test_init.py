import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.envfile import add_variables, doubtful_lines, own_variables
from monitor.config.project import load_project


def synthmon(root, *arguments):
    return CliRunner().invoke(app, ["--project", str(root), *arguments])


def test_a_new_project_validates_once_its_two_variables_are_set(tmp_path):
    root = tmp_path / "new"
    assert synthmon(root, "init", "https://chat.example.com").exit_code == 0
    assert (root / ".gitignore").read_text() == ".env\n.synthmon/\n"
    assert synthmon(root, "validate").exit_code == 2
    example = (root / ".env.example").read_text()
    (root / ".env").write_text(example.replace("_USERNAME=", "_USERNAME=ada").replace("_PASSWORD=", "_PASSWORD=x"))
    assert "check chat/chat-example" in synthmon(root, "validate").stdout


def test_nothing_is_overwritten(tmp_path):
    mine = ("profiles/chat-example.yml", "flows/chat.yaml", ".env.example", ".gitignore")
    for name in mine:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("/.env")
    assert synthmon(tmp_path, "init", "chat.example.com").stdout.count("kept") == 3
    assert [(tmp_path / name).read_text() for name in mine] == ["/.env"] * 3 + ["/.env\n.synthmon/\n"]
    assert not (tmp_path / "profiles/chat-example.yaml").exists()


def test_a_second_site_joins_the_project(tmp_path):
    for url in ("a.example", "www.b.example", "www.b.example"):
        synthmon(tmp_path, "init", url)
    assert [check.name for check in load_project(tmp_path).checks()] == ["b/b", "chat/a"]


@pytest.mark.parametrize(
    ("typed", "name", "url"),
    [
        ("localhost:3000", "localhost", "http://localhost:3000"),
        ("http://127.0.0.1:8000/#/chat", "site", "http://127.0.0.1:8000/#/chat"),
        ("http://[::1]:8000", "site", "http://[::1]:8000"),
        ("37.example/app", "site-37", "https://37.example/app"),
    ],
)
def test_addresses_as_people_type_them(tmp_path, typed, name, url):
    synthmon(tmp_path, "init", typed)
    assert load_project(tmp_path).profiles[name].url == url


@pytest.mark.parametrize("url", ["ftp://example.com", "https://ada:hunter2@example.com"])
def test_a_bad_url_writes_nothing(tmp_path, url):
    result = synthmon(tmp_path, "init", url)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "hunter2" not in result.output


@pytest.mark.parametrize("value", ["it's #1", "ends\\", '\\\\n"${HOME}" ü ', "'"])
def test_a_value_that_is_added_to_the_env_file_reads_back_whole_and_is_private(tmp_path, value):
    (tmp_path / ".env").write_text("MINE=1\nSECRET=")
    add_variables(tmp_path, {"SECRET": value, "NEXT": "x"})
    assert own_variables(tmp_path) == {"MINE": "1", "SECRET": value, "NEXT": "x"}
    assert (doubtful_lines(tmp_path), (tmp_path / ".env").stat().st_mode & 0o777) == ([], 0o600)
