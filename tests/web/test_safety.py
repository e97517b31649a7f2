import http.client

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.web import server
from tests.store.results import commit, failed
from tests.web.serving import served, serving


def test_the_command_serves_on_loopback_with_the_password_from_dot_env(tmp_path, home):
    (tmp_path / ".env").write_text("SYNTHMON_DASHBOARD_PASSWORD=pä:ss")
    with serving("serve", "--project", tmp_path, "--port", "0") as (client, _):
        assert client.url.startswith("http://127.0.0.1:")
        for path in ("/", "/metrics", "/api/overview", "/runs/x/files/result.json"):
            assert client.get(path).status_code == client.get(path, auth=("any", "wrong")).status_code == 401
        assert client.get("/", headers={"Authorization": "Basic é"}).status_code == 401
        assert client.get("/", auth=(b"any", "pä:ss".encode())).status_code == client.get("/healthz").status_code == 200


@pytest.mark.parametrize(
    ("arguments", "password", "message"),
    [
        ([], "", "set SYNTHMON_DASHBOARD_PASSWORD"),
        (["--no-password"], "", "cannot listen"),
        ([], "secret", "cannot listen"),
    ],
)
def test_another_address_needs_a_password_or_the_flag(tmp_path, monkeypatch, arguments, password, message):
    def taken(*_, **__):  # so that no test ever listens beyond loopback
        raise OSError(98, "taken")

    monkeypatch.setattr(server.socket, "create_server", taken)
    command = ["serve", "--project", str(tmp_path), "--host", "0.0.0.0", *arguments]
    done = CliRunner().invoke(app, command, env={"SYNTHMON_DASHBOARD_PASSWORD": password})
    assert done.exit_code == 2 and message in done.output


def test_without_a_password_a_strangers_domain_is_refused(tmp_path, home):
    with served(tmp_path, hosts=["Monitor.example.com"]) as client:
        hosts = ["localhost:9000", "[::1]:8080", "synthmon:8080", "monitor.example.com", "other.example.com:8080"]
        assert [client.get("/", headers={"Host": host}).status_code for host in hosts] == [200, 200, 200, 200, 403]


def test_nothing_outside_a_runs_folder_is_read(tmp_path, home, client):
    secret, result = tmp_path / "secret.png", failed()
    secret.write_text("kept out")
    result.steps[-1].screenshot = "../../../secret.png"
    commit(home, result, alert=False)
    (home.run_dir(result.run_id) / "link.png").symlink_to(secret)
    (home.runs / "linked").symlink_to(tmp_path)
    names = [
        "../../../secret.png",
        "..%2F..%2F..%2Fsecret.png",
        "../../history.db",
        secret,
        "link.png",
        "%00",
        "x" * 5000,
        "",
    ]
    paths = [f"/runs/{result.run_id}/files/{name}" for name in names] + [
        "/runs/../files/history.db",
        "/runs/linked/files/secret.png",
    ]
    for path in paths:
        connection = http.client.HTTPConnection(client.url.removeprefix("http://"))  # which leaves `..` as it is
        connection.request("GET", path)
        assert connection.getresponse().status == 404, path
        connection.close()
    assert "data:image" not in client.get(f"/runs/{result.run_id}/report.html").text
    assert "link.png" not in client.get(f"/runs/{result.run_id}").text


def test_no_file_is_sent_as_html_and_nothing_can_be_written(home, client):
    commit(home, result := failed(), alert=False)
    (home.run_dir(result.run_id) / "page.html").write_text("<script></script>")
    headers = client.get(f"/runs/{result.run_id}/files/page.html").headers
    assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == ("text/plain; charset=utf-8", "nosniff")
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]
    assert {client.request(method, "/api/overview").status_code for method in ("POST", "PUT", "DELETE")} == {405}
