"""`init` on sites that it can see, and on those that it cannot."""

import json
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.envfile import add_variables, doubtful_lines, own_variables
from monitor.config.project import load_project
from monitor.config.starter import site_name, write_project_files
from monitor.runner.runner import Runner
from monitor.store import database
from monitor.store.home import Home
from tests.support.authority import Authority
from tests.support.bench import PASSWORD, USERNAME, outcome
from tests.support.pages import LOGIN_FORM, SIGNED_IN, chat, page, with_login
from tests.support.server import Server

ACCOUNT = {"SITE_USERNAME": USERNAME, "SITE_PASSWORD": PASSWORD}


class Newcomer:
    def __init__(self, bench, monkeypatch):
        self.root, self.site, self.pool, self._monkeypatch = bench.root, bench.site, bench.pool, monkeypatch
        (self.root / "synthmon.yaml").write_text(json.dumps(bench.settings))

    def init(self, url=None, *, typed=None, exit_code=0):
        self._monkeypatch.setattr("monitor.cli.init._has_terminal", lambda: typed is not None)
        arguments = ["--project", str(self.root), "init", url or self.site.url]
        result = CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        assert PASSWORD not in result.output
        return result.output

    def checks(self):
        return [check.name for check in load_project(self.root).checks()]

    def run(self, flow):
        project = load_project(self.root)
        return outcome(Runner(project, pool=self.pool).run(*project.checks([flow])))

    def files(self):
        return {path: path.read_bytes() for path in self.root.glob("[pf]*/*.yaml")}


@pytest.fixture
def user(bench, pool, monkeypatch):
    monkeypatch.setattr("monitor.cli.init.Pool", lambda size: Mock(wraps=pool, closed=pool.closed, close=Mock()))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return Newcomer(bench, monkeypatch)


def test_a_public_site_gets_a_page_check_that_can_fail_and_no_question(user, site):
    site.routes["/"] = page("<h1>Tea shop</h1><form><input name=q type=search><button>Search</button></form>")
    said = user.init(typed="")
    assert "HEALTHY home/site" in said and "Username" not in said
    assert user.checks() == ["home/site"]
    assert (user.root / ".gitignore").read_text() == ".env\n.synthmon/\n"
    with database.opened(Home(user.root / ".synthmon")) as db:
        assert db.execute("SELECT count(*) FROM queue").fetchone()[0] == 0
    flow = user.root / "flows/home.yaml"
    flow.write_text(f"{flow.read_text()}step_timeout: 1s\n")
    site.routes["/"] = page("<h1>Welcome to nginx</h1>")
    assert user.run("home") == "expectation_failed"


def test_a_refused_password_is_tried_once_and_not_kept_and_the_right_one_is_kept_privately(user, site):
    with_login(site)
    assert "UNHEALTHY (login_rejected)" in user.init(typed=f"{USERNAME}\nnot-it\n", exit_code=1)
    assert len(site.posted("/session")) == 1 and not (user.root / ".env").exists()

    assert "HEALTHY sign-in/site" in user.init(typed=f"{USERNAME}\n{PASSWORD}\n")
    assert user.checks() == ["sign-in/site"]
    assert own_variables(user.root) == ACCOUNT and (user.root / ".env").stat().st_mode & 0o777 == 0o600
    holding = [path.name for path in user.root.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    assert set(holding) <= {".env"}


def test_with_no_terminal_it_says_what_is_left_and_a_second_init_finishes(user, site):
    with_login(site, inside=chat())
    said = user.init()
    assert "Set SITE_USERNAME and SITE_PASSWORD" in said and "HEALTHY" not in said and not site.posted("/session")
    assert user.checks() == ["chat/site"]
    before = user.files()
    add_variables(user.root, ACCOUNT)
    said = user.init()
    assert "HEALTHY sign-in/site" in said and "HEALTHY chat/site" in said
    assert before.items() <= user.files().items()

    with_login(site, inside=SIGNED_IN)  # a chat that has worked and is gone is an outage, and no wrong guess
    assert "the flow `chat` was not run" in user.init()
    assert "chat/site" in user.checks()


def test_a_public_page_has_its_verdict_while_the_account_is_missing(user, site):
    site.routes |= {"/": page("<h1>Tea shop</h1><a href=/login>Sign in</a>"), "/login": page(LOGIN_FORM)}
    said = user.init()
    assert "HEALTHY home/site-visitor" in said and "Set SITE_USERNAME and SITE_PASSWORD" in said


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (503, "server_error"),
        (page("<h1>Something went wrong</h1><p>Please try again later."), "broken_page"),
        pytest.param(page("<h1>Verify you are human</h1>"), "bot_check", marks=pytest.mark.slow),
        pytest.param(page("<p>Loading…"), "broken_page", marks=pytest.mark.slow),
    ],
)
def test_a_site_in_trouble_teaches_nothing(user, site, answer, cause):
    site.routes["/"] = answer
    said = user.init(typed="", exit_code=3 if cause == "bot_check" else 1)
    assert f"({cause}) at opening the site" in said and "No flow was written" in said
    assert not [*user.root.glob("flows/*"), *user.root.glob("profiles/*")]


def hang_up(asked):
    asked.close_connection = True


def test_a_bad_certificate_is_named(user):
    with Server("localhost", tls=Authority(user.root).serving()) as site:
        said = user.init(site.url)
    assert "its TLS certificate is not trusted" in said and "`ca`" in said


def test_guesses_are_taken_back_once_the_site_is_up_unless_they_were_edited(user, site):
    site.routes["/"] = hang_up
    user.init()
    site.routes["/"] = page("<h1>Tea shop</h1>")
    guess = user.root / "flows/chat.yaml"
    written = guess.read_text()
    guess.write_text(f"{written}# mine\n")
    before = user.files()
    add_variables(user.root, ACCOUNT)
    user.init()
    assert before.items() <= user.files().items()

    guess.write_text(written)
    for name in (".env", "flows/home.yaml"):
        (user.root / name).unlink()
    assert "HEALTHY home/site" in user.init()
    assert user.checks() == ["home/site"]


@pytest.mark.parametrize(
    ("path", "sound", "broken"),
    [
        ("/health", {"version": 3, "status": "UP"}, {"version": 3, "status": "DOWN"}),
        ("/health", {"ok": True}, {"ok": False}),
        ("/teas?page=1", {"teas": []}, {"message": "No database"}),
        ("/teas", [{"id": 1}], {"message": "No database"}),
    ],
)
def test_json_gets_a_request_that_can_fail(user, site, path, sound, broken):
    def serve(value):
        answer = json.dumps(value, indent=2)
        site.routes[path.partition("?")[0]] = lambda hit: hit.answer(200, answer, {"Content-Type": "application/json"})

    serve(sound)
    said = user.init(site.url.rstrip("/") + path)
    assert "HEALTHY api/site" in said and "assumed" not in said
    assert user.checks() == ["api/site"]
    serve(broken)
    assert user.run("api") != "healthy"


def test_a_health_address_that_says_down_is_not_learned(user, site):
    site.routes["/"] = lambda hit: hit.answer_json(200, {"status": "DOWN"})
    assert 'the status "DOWN"' in user.init(exit_code=1)
    assert not (user.root / "flows/api.yaml").exists()


def test_nothing_is_overwritten(user):
    mine = ("profiles/site.yml", "flows/chat.yaml", ".env.example", ".gitignore")
    for name in mine:
        (user.root / name).parent.mkdir(exist_ok=True)
        (user.root / name).write_text("/.env")
    assert "profiles/site.yml" in user.init().partition("\n\n")[2]
    assert [(user.root / name).read_text() for name in mine] == ["/.env"] * 3 + ["/.env\n.synthmon/\n"]
    assert not (user.root / "profiles/site.yaml").exists()


def test_another_site_adds_its_variables_to_the_example_once(tmp_path):
    example = tmp_path / ".env.example"
    assert write_project_files(tmp_path, "web-shop")[".env.example"] == "wrote"
    example.write_text(mine := example.read_text() + "MINE=")
    assert [write_project_files(tmp_path, "shop")[".env.example"] for _ in range(2)] == ["updated", "kept"]
    assert example.read_text() == f"{mine}\n\nSHOP_USERNAME=\nSHOP_PASSWORD=\n"


def test_other_sites_join_the_project_and_never_share_a_profile(user, site, elsewhere):
    with Server() as same_host:
        for server in (site, elsewhere, same_host, elsewhere):
            server.routes["/"] = hang_up
            user.init(server.url.removeprefix("http://"))
    assert sorted(user.checks()) == ["chat/site", "localhost/localhost", "site-2/site-2"]


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://chat.example.com", "chat-example"),
        ("https://www.b.example", "b"),
        ("http://127.0.0.1:8000/#/chat", "site"),
        ("http://[::1]:8000", "site"),
        ("https://37.example/app", "site-37"),
    ],
)
def test_a_profile_is_named_after_its_host(url, name):
    assert site_name(url) == name


@pytest.mark.parametrize("url", ["ftp://localhost", "https://ada:hunter2@localhost"])
def test_a_bad_url_writes_nothing(tmp_path, url):
    result = CliRunner().invoke(app, ["--project", str(tmp_path), "init", url])
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "hunter2" not in result.output


@pytest.mark.parametrize("value", ["it's #1", "ends\\", '\\\\n"${HOME}" ü ', "'"])
def test_a_value_that_is_added_to_the_env_file_reads_back_whole_and_is_private(tmp_path, value):
    (tmp_path / ".env").write_text("MINE=1\nSECRET=")
    add_variables(tmp_path, {"SECRET": value, "NEXT": "x"})
    assert own_variables(tmp_path) == {"MINE": "1", "SECRET": value, "NEXT": "x"}
    assert (doubtful_lines(tmp_path), (tmp_path / ".env").stat().st_mode & 0o777) == ([], 0o600)
