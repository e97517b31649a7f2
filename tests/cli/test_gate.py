"""`run` as a gate in CI: it checks what it was asked to, at the address that it was given, or it does not pass."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from monitor.runner.pool import Pool
from monitor.web.demo_site import DemoSite
from tests.docs.reader import Reader
from tests.support.bench import LOOPBACK_ONLY
from tests.support.pages import page
from tests.support.server import Server


@pytest.fixture
def preview():
    with Server() as server:
        yield server


@pytest.fixture
def ci(tmp_path, monkeypatch, pool, site):
    reader = Reader(tmp_path, monkeypatch, pool)

    def write(folder, **files):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, content in files.items():
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / folder / f"{name}.yaml").write_text(text)

    reader.write = write
    write(".", synthmon={"retries": 0, "browser": {"args": LOOPBACK_ONLY}})
    write("profiles", prod={"url": site.url})
    site.routes["/up"] = 200
    return reader


def flow(*steps, **keys):
    return {"profile": "prod", "step_timeout": "3s", "steps": list(steps)} | keys


UP, DOWN, BROKEN = {"request": "/up"}, {"request": "/down"}, {"reqest": "/up"}


def paths(server):
    return [hit.path for hit in server.hits if hit.path != "/favicon.ico"]


def test_a_tag_chooses_flows_as_names_do_whichever_profiles_they_list(ci, site, preview):
    preview.routes["/up"] = 200
    ci.write("profiles", preview={"url": preview.url})
    ci.write("flows", a=flow(UP, tags="smoke", profile=["prod", "preview"]), b=flow(DOWN, tags="smoke"), c=flow(UP))
    assert "UNHEALTHY" in ci.synthmon("run", "--tag", "smoke", "--profile", "preview", exit_code=1)
    assert (sorted(paths(preview)), site.hits) == (["/down", "/up"], [])
    assert "NOT CHECKED: b, c" in ci.synthmon("run", "--profile", "preview", "--summary", "s.md")
    assert "NOT CHECKED: b, c" in Path("s.md").read_text()


def test_a_flow_that_does_not_fit_the_profile_is_refused_and_not_left_out(ci, site):
    ci.write("profiles", prod={"url": site.url, "vars": {"id": "1"}}, preview={"url": site.url})
    ci.write("flows", a=flow(UP, tags="smoke", profile="preview"), b=flow({"request": "/{{ id }}"}, tags="smoke"))
    assert "{{ id }} has no value" in ci.synthmon("run", "--tag", "smoke", "--profile", "preview", exit_code=2)


@pytest.mark.parametrize(
    ("other", "options", "exit_code", "runs"),
    [
        (flow(BROKEN), ["good"], 0, 1),
        ("steps: [", ["good"], 0, 1),
        (flow(UP, profile="nope"), ["good"], 0, 1),
        (flow(UP, profile="bad"), ["good"], 0, 1),
        (flow(BROKEN), ["--tag", "smoke"], 0, 1),
        (flow(BROKEN), [], 2, 1),
        (flow(BROKEN), ["good", "other"], 2, 1),
        (flow(BROKEN), ["other"], 2, 0),
        (flow(BROKEN, tags="smoke"), ["--tag", "smoke"], 2, 1),
        (flow(BROKEN, tags="pay"), ["--tag", "pay"], 2, 0),
        (flow(BROKEN, tags="pay"), ["--tag", "pay,smoke"], 2, 1),
        (flow(UP, tagz="smoke"), ["--tag", "smoke"], 2, 1),
        ("steps: [", ["--tag", "smoke"], 2, 1),
        (flow(UP, profile=["prod", "bad"]), ["other"], 2, 1),
        (flow(UP), ["--profile", "bad"], 2, 0),
    ],
)
def test_a_broken_flow_stops_no_other_and_fails_the_command_that_asked_for_it(
    ci, site, other, options, exit_code, runs
):
    ci.write("flows", good=flow(UP, tags="smoke"), other=other)
    ci.write("profiles", **{"bad": "url: nowhere"} if "bad" in str([other, options]) else {})
    said = ci.synthmon("run", *options, exit_code=exit_code)
    assert len(site.hits) == runs
    assert "flows/other.yaml" in said or "profiles/bad.yaml" in said


def test_a_flow_that_uses_a_broken_one_is_broken(ci, site):
    ci.write("flows", good=flow({"use": "other"}), other=flow(UP, BROKEN))
    assert "flows/other.yaml" in ci.synthmon("run", "good", exit_code=2) and not site.hits


def test_a_gate_never_passes_on_the_last_good_version_of_a_file(ci):
    ci.write("flows", a=flow(UP, schedule="every 5m"))
    ci.synthmon("run", "--scheduled", "--no-alert")
    ci.write("flows", a=flow(BROKEN))
    assert "HEALTHY" not in ci.synthmon("run", "a", exit_code=2)


def test_the_reports_name_a_flow_that_could_not_run(ci, tmp_path):
    ci.write("flows", good=flow(UP), other=flow(BROKEN))
    ci.synthmon("run", "--junit", "j.xml", "--summary", "s.md", exit_code=2)
    assert ElementTree.parse(tmp_path / "j.xml").getroot().get("errors") == "1"
    summary = (tmp_path / "s.md").read_text()
    assert summary.startswith("## synthmon: failed") and "flows/other.yaml" in summary and "good/prod" in summary


def test_a_refused_run_replaces_an_earlier_summary(ci, tmp_path):
    ci.write("flows", a=flow(UP))
    ci.synthmon("run", "--summary", "out/s.md")
    assert (tmp_path / "out/s.md").read_text().startswith("## synthmon: passed")
    ci.synthmon("run", "nope", "--summary", "out/s.md", exit_code=2)
    assert "did not finish" in (tmp_path / "out/s.md").read_text()


def test_a_sites_words_stay_text_in_the_summary(ci, site, tmp_path):
    words = "``` @octocat <img src=x> [pay](https://evil.example) | #1"
    site.routes["/down"] = lambda asked: asked.answer_json(500, {"error": words})
    ci.write("flows", a=flow(DOWN, for_each={"plan": ["a|b`c"]}))
    ci.synthmon("run", "--summary", "s.md", exit_code=1)
    tokens = MarkdownIt().enable("table").parse((tmp_path / "s.md").read_text())
    assert [words in token.content for token in tokens if token.type == "fence"] == [True]
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert "a/prod[plan=a|b`c]" in [child.content for child in inline]


def test_fail_on_degraded(ci, site, tmp_path):
    answers = iter([500, 200] * 2)
    site.routes["/up"] = lambda asked: asked.answer(next(answers))
    ci.write("flows", a=flow(UP, retries=1))
    assert "DEGRADED (flaky)" in ci.synthmon("run")
    ci.synthmon("run", "--fail-on", "Degraded", "--junit", "j.xml", "--summary", "s.md", exit_code=1)
    assert ElementTree.parse(tmp_path / "j.xml").getroot().get("failures") == "1"
    assert (tmp_path / "s.md").read_text().startswith("## synthmon: failed")


def test_a_preview_gets_every_address_of_the_site_and_leaves_no_mark_on_its_history(ci, site, preview, tmp_path):
    preview.routes |= {"/app": page("<h1>Preview</h1>"), "/plans": page("<h1>Plans</h1>"), "/up": 200}
    ci.write("profiles", prod={"url": f"{site.url}/app?lang=en"})
    steps = {"expect": "Preview"}, {"goto": f"{site.url}/plans"}, {"request": f"{site.url}/up"}
    ci.write("flows", a=flow(*steps), b=flow(DOWN))
    ci.synthmon("run", "a", "--url", preview.url)
    assert (paths(preview), site.hits) == (["/app?lang=en", "/plans", "/up"], [])
    ci.synthmon("run", "b", "--url", preview.url.removeprefix("http://"), exit_code=1)
    assert "b/prod was unhealthy" in ci.synthmon("show", ci.seen.rpartition("Evidence: ")[2])
    assert ci.synthmon("history") == "No runs.\n"
    assert json.loads(ci.synthmon("status", "--json"))["outbox"] == 0


def test_a_path_in_the_previews_address_replaces_the_profiles(ci, site, preview):
    preview.routes["/pr/7/"] = page("<h1>Preview</h1>")
    ci.write("profiles", prod={"url": f"{site.url}/app"})
    ci.write("flows", a=flow({"expect": "Preview"}))
    assert "HEALTHY" in ci.synthmon("run", "--url", f"{preview.url}/pr/7/")


@pytest.mark.parametrize("step", [{"expect": "Hello"}, {"request": "/"}])
def test_a_preview_that_leads_to_the_real_site_does_not_pass(ci, site, preview, step):
    site.routes["/"] = page("<h1>Hello</h1>")
    preview.routes["/"] = lambda asked: asked.answer(302, headers={"Location": site.url})
    ci.write("flows", a=flow(step))
    assert f"The preview led to {site.url}" in ci.synthmon("run", "--url", preview.url, exit_code=1)


SECRETS = {"secrets": {"key": "sk-1234567"}, "headers": {"X-Token": "tok-7654321"}}
SECRETS["basic_auth"] = {"username": "gate", "password": "gate-password"}


def test_a_preview_that_the_profile_does_not_allow_gets_no_secret(ci, site, preview):
    preview.routes["/up"] = lambda asked: asked.answer(200)
    ci.write("profiles", prod={"url": site.url} | SECRETS)
    ci.write("flows", public=flow(UP), private=flow({"request": "/up?key={{ key }}"}))
    refusal = ci.synthmon("run", "--url", preview.url, exit_code=2)
    assert "private/prod needs a secret" in refusal and "allowed_origins" in refusal and not preview.hits
    assert "does not send its `secrets`, `headers` and `basic_auth`" in ci.synthmon(
        "run", "public", "--url", preview.url
    )
    [hit] = preview.hits
    assert "X-Token" not in hit.headers and "Authorization" not in hit.headers


def test_an_allowed_preview_gets_the_secrets(ci, site, preview):
    preview.routes["/up"] = 200
    ci.write("profiles", prod={"url": site.url, "allowed_origins": [preview.url]} | SECRETS)
    ci.write("flows", private=flow({"request": "/up?key={{ key }}"}))
    ci.synthmon("run", "--url", preview.url)
    [hit] = preview.hits
    assert (hit.path, hit.headers["X-Token"]) == ("/up?key=sk-1234567", "tok-7654321")


def test_a_reference_in_the_profiles_path_is_a_secret_too(ci, site, preview, monkeypatch, tmp_path):
    monkeypatch.setenv("T_SHARE", "Zx81kqPw77LmQa")
    preview.routes["/"] = page("<h1>Preview</h1>")
    profile = {"url": site.url + "/?share=${T_SHARE}"}
    ci.write("profiles", prod=profile)
    ci.write("flows", a=flow({"expect": "Preview"}))
    assert "comes from a reference" in ci.synthmon("run", "--url", preview.url, exit_code=2) and not preview.hits
    ci.write("profiles", prod=profile | {"allowed_origins": [preview.url]})
    ci.synthmon("run", "--url", preview.url)
    assert paths(preview) == ["/?share=Zx81kqPw77LmQa"]
    assert not any(b"Zx81kqPw77LmQa" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_wildcard_lets_a_flow_sign_in_at_a_preview(tmp_path, monkeypatch):
    pool = Pool(1)  # its browser must know these names
    ci = Reader(tmp_path, monkeypatch, pool)
    ci.settings["browser"]["args"] = ["--host-resolver-rules=MAP *.previews.test 127.0.0.1, MAP * ~NOTFOUND"]
    try:
        with DemoSite() as demo:
            port = demo.url.rstrip("/").rpartition(":")[2]
            profile = {"url": "https://www.previews.test", "username": demo.username, "password": demo.password}
            files = {"profiles/prod": profile | {"allowed_origins": [f"http://pr-*.previews.test:{port}"]}}
            for name, content in (files | {"flows/a": flow("login"), "synthmon": {}}).items():
                (tmp_path / name).parent.mkdir(exist_ok=True)
                (tmp_path / f"{name}.yaml").write_text(json.dumps(content))
            assert "HEALTHY a/prod" in ci.synthmon("run", "--url", f"http://pr-7.previews.test:{port}")
            assert "needs a secret" in ci.synthmon("run", "--url", f"http://x.previews.test:{port}", exit_code=2)
    finally:
        pool.close()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--url", "http://127.0.0.1:9"], "are for different sites"),
        (["port", "--url", "http://127.0.0.1:9"], "none would look at the preview"),
        (["a", "--url", ""], "not a web address"),
        (["a", "--url", "http://127.0.0.1:9", "--scheduled"], "pass only one"),
    ],
)
def test_a_preview_that_would_not_be_checked_is_refused(ci, site, preview, options, said):
    ci.write("profiles", blog={"url": preview.url})
    ci.write("flows", a=flow(UP), b=flow(UP, profile="blog"), port={"steps": [{"tcp": "127.0.0.1:9"}]})
    assert said in ci.synthmon("run", *options, exit_code=2) and not site.hits


def test_a_port_of_the_real_site_never_passes_for_the_preview(ci, site, preview):
    preview.routes["/up"] = 200
    ci.write("flows", a=flow(UP), port=flow({"tcp": site.url.removeprefix("http://")}))
    assert "none would look at the preview" in ci.synthmon("run", "port", "--url", preview.url, exit_code=2)
    ci.synthmon("run", "--url", preview.url, "--summary", "s.md")
    assert "NOT ON THE PREVIEW: port/prod" in Path("s.md").read_text() and "2 checks ran:" in Path("s.md").read_text()


def test_history_until(ci):
    ci.write("flows", a=flow(UP))
    ci.synthmon("run")
    assert ci.synthmon("history", "--until", "1h") == "No runs.\n"
    assert "a/prod" in ci.synthmon("history", "--since", "1h", "--until", "2999-01-01")
    assert "is not after the start" in ci.synthmon("history", "--since", "1h", "--until", "2h", exit_code=2)
