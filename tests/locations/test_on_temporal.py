"""Real workers and browsers, on a real Temporal server."""

import json
import shutil
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import monitor
from monitor.store.home import Home
from monitor.store.scripts import all_folders, all_heals
from monitor.store.store import markers
from tests.alerts.processes import eventually
from tests.support.authority import Authority
from tests.support.bench import PASSWORD, USERNAME, outcome
from tests.support.pages import chat, page, with_login
from tests.support.temporal import KEY, RemoteWorker, behind_tls, location_of
from tests.web.serving import served

LOGIN_AND_CHAT = "- login\n- chat: {rounds: 1}"


def verdicts(result):
    return {one.name: one.cause or one.verdict for one in result.locations}


def failing_from(site, locations):
    home = site.routes["/"]
    site.routes["/"] = lambda request: (
        request.answer(502) if location_of(request.headers) in locations else home(request)
    )


def synthmon(root, *arguments):
    return subprocess.run([sys.executable, "-m", "monitor", *arguments], cwd=root, capture_output=True, text=True)


@pytest.mark.usefixtures("workers")
def test_one_failing_location_degrades_the_run_and_a_quorum_fails_it(spread, bench, site):
    with_login(site, inside=chat())
    failing_from(site, failing := {"north"})
    regional = spread(LOGIN_AND_CHAT)
    assert (outcome(regional), regional.health, regional.attempts) == ("regional_failure", "OK", 1)
    assert verdicts(regional) == {"north": "server_error", "south": "healthy", "local": "healthy"}
    assert "It failed from north, and passed from south and local." in regional.health_description
    visitors = [location_of(hit.headers) for hit in site.hits]
    assert visitors == sorted(visitors, key=["north", "south", "local"].index)  # in turn, as they share an account

    folder, north = bench.root / regional.evidence_dir, regional.locations[0]
    for screenshot in (north.failure.screenshot, *(step.screenshot for step in regional.steps)):
        assert (folder / screenshot).read_bytes().startswith(b"\x89PNG")
    assert "From north, it failed in “login”" in (folder / "report.html").read_text()
    with served(bench.root) as client:
        metrics, labels = client.get("/metrics").text, 'flow="check",location="{}",profile="site",vars=""'
        assert f"synthmon_location_up{{{labels.format('north')}}} 0.0" in metrics
        assert f"synthmon_location_up{{{labels.format('south')}}} 1.0" in metrics
        assert 'synthmon_up{flow="check",profile="site",vars=""} 1.0' in metrics
        assert "<b>north</b> <code>server_error</code>" in client.get("/check?name=check/site").text

    failing.add("south")
    outage = spread(LOGIN_AND_CHAT)
    assert (outcome(outage), outage.failed_step) == ("server_error", "login")
    assert (bench.root / outage.evidence_dir / outage.steps[0].screenshot).is_file()
    assert [step.pilot for step in spread(LOGIN_AND_CHAT, locations=["local"]).steps] == ["replay", "replay"]


@pytest.mark.usefixtures("workers")
def test_a_request_that_passes_from_every_location_leaves_no_folder(spread, bench, site):
    statuses = iter([200, 200, 502, 200])
    site.routes["/"] = lambda request: request.answer_json(next(statuses), {})
    passed = spread("request: /", locations=["north", "south"])
    assert (outcome(passed), passed.evidence_dir, passed.requests) == ("healthy", None, ["GET / 200"])
    regional = spread("request: /", locations=["north", "south"])
    assert outcome(regional) == "regional_failure"
    assert list((bench.home / "runs").iterdir()) == [bench.root / regional.evidence_dir]


def test_temporal_and_the_workers_files_hold_nothing_in_the_clear(spread, site, temporal, workers):
    with_login(site, inside="<h1>Quarterly figures</h1><a href=/logout>Sign out</a><script>did('in')</script>")
    north, during = workers[0], []

    def look_at_the_worker(request):
        scratch = {Path(one.environ()["TMPDIR"]) for one in psutil.Process(north.process.pid).children()}
        files = [path for folder in (north.folder, *scratch) for path in folder.rglob("*") if path.is_file()]
        during.append((scratch, b"".join(path.read_bytes() for path in files)))
        request.answer(200)

    site.routes["/did"] = look_at_the_worker
    assert outcome(spread("- login\n- expect: Quarterly figures", locations=["north"])) == "healthy"
    (scratch, on_the_worker), stored = eventually(lambda: during)[0], temporal.database.read_bytes()
    assert b"synthmon-north" in stored and all(folder.is_relative_to("/dev/shm") for folder in scratch)
    for text in (PASSWORD, "c0rrect", USERNAME):
        assert text.encode() not in on_the_worker and text.encode("utf-16-le") not in on_the_worker
    for text in ("c0rrect", USERNAME, KEY, site.url, "Quarterly", "check/site", "PK\x03\x04", "message.json"):
        assert text.encode() not in stored


@pytest.mark.usefixtures("workers")
def test_a_refused_password_is_not_tried_again_from_the_other_locations(spread, bench, site):
    with_login(site)
    bench.profile["password"] = "not the password"
    result = spread("login")
    assert (outcome(result), len(site.posted("/session"))) == ("login_rejected", 1)
    assert verdicts(result) == {"north": "login_rejected", "south": "skipped", "local": "skipped"}


@pytest.mark.usefixtures("workers")
def test_two_locations_that_heal_at_once_leave_one_whole_script(spread, bench, site):
    bench.profile, together = {"url": site.url}, threading.Barrier(2)

    def serve(labels):
        def home(request):
            together.wait(60)  # with no account to share, they go at the same time
            request.answer(
                200, chat(send=f"<button id=go onclick=submit()>{labels[location_of(request.headers)]}</button>")
            )

        site.routes["/"] = home

    serve({"north": "Send", "south": "Send"})
    spread("chat: {rounds: 1}", locations=["north", "south"])
    serve({"north": "Ask", "south": "Submit"})
    result = spread("chat: {rounds: 1}", locations=["north", "south"])
    assert (outcome(result), result.healed) == ("healthy", True)
    assert all("Healed" in one.description for one in result.locations)
    [folder], [heal] = all_folders(bench.home / "scripts"), all_heals(bench.home / "scripts")
    assert heal.changes == ['"Send" is now "Ask"'] and folder.steps()[0].actions[-1].control.name == "Ask"


@pytest.mark.usefixtures("workers")
def test_an_upload_travels_with_the_attempt_and_each_location_has_its_own_run_id(spread, bench, site):
    (bench.root / "note.txt").write_text("the contents")
    script = "file.onchange = async () => did(await file.files[0].text())"
    site.routes |= {"/": page("<label>Attach <input id=file type=file></label>", script), "/made": "Made"}
    result = spread("- upload: {Attach: note.txt}\n- request: /made?id={{ run_id }}", locations=["north", "south"])
    assert (outcome(result), site.posted("/did")) == ("healthy", ["the contents"] * 2)
    assert [hit.path for hit in site.hits if "made" in hit.path] == [f"/made?id={result.run_id}-0{n}" for n in (1, 2)]


@pytest.mark.usefixtures("workers")
def test_locations_that_are_dead_or_have_another_key_are_no_outage_and_hide_none(spread, bench, site, temporal):
    site.routes["/"] = 500
    with RemoteWorker(
        bench.root / "west", "west", temporal.settings | {"encryption_key": "some other long key"}
    ) as west:
        west.ready()
        result = spread("request: /", locations=["north", "nowhere", "west"], quorum=2)
        doctor = synthmon(bench.root, "doctor")
    assert outcome(result) == "server_error"
    assert verdicts(result) == {"north": "server_error", "nowhere": "location_silent", "west": "worker_mismatch"}
    assert "different `temporal.encryption_key`" in west.said() and west.process.returncode == 0
    said = [line for line in doctor.stdout.splitlines() if "location " in line]
    assert [line.partition(":")[0] for line in said] == [
        "ok    location north",
        "FAIL  location nowhere",
        "FAIL  location west",
    ]
    assert "encryption_key" in said[2] and doctor.returncode == 1


@pytest.mark.usefixtures("workers")
def test_a_worker_with_other_code_is_a_mismatch_and_takes_no_attempt_from_a_sound_one(spread, bench, site, temporal):
    site.routes["/"], other = "Hello", bench.root / "other"
    shutil.copytree(Path(monitor.__file__).parent, other / "monitor")
    with (other / "monitor/runner/job.py").open("a") as file:
        file.write("# another release, with the same version number\n")
    command = ("env", f"PYTHONPATH={other}", sys.executable, "-P", "-m", "monitor", "worker")
    with (
        RemoteWorker(bench.root / "east", "east", temporal.settings, command=command) as east,
        RemoteWorker(bench.root / "north", "north", temporal.settings, command=command) as north,
    ):
        east.ready(), north.ready()
        result = spread("request: /", locations=["east"])
        assert (outcome(result), site.hits) == ("worker_mismatch", [])
        assert outcome(spread("request: /", locations=["north"])) == "healthy"
    assert "different versions of synthmon" in result.health_description and "different versions" in east.said()
    assert "in attempt" not in north.said() and "refused" not in north.said()


@pytest.mark.usefixtures("workers")
def test_the_server_is_reached_over_mutual_tls_and_a_refusal_is_explained(spread, bench, site, temporal):
    authority, site.routes["/"] = Authority(bench.root), "Hello"
    context, ours = authority.serving(), f"${{file:{authority.issue('coordinator').name}}}"
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(authority.path)
    with behind_tls(temporal.address, context) as port:
        bench.settings["temporal"] |= {"address": f"localhost:{port}", "tls": True}
        untrusted = spread("request: /", locations=["north"])
        bench.settings["temporal"] |= {
            "ca": f"${{file:{authority.path.name}}}",
            "client_cert": ours,
            "client_key": ours,
        }
        assert outcome(spread("request: /", locations=["north"])) == "healthy"
    assert outcome(untrusted) == "location_silent" and "UnknownIssuer" in untrusted.health_description


@pytest.fixture
def held(site):
    """The site's answers wait until this is set."""
    release = threading.Event()
    site.routes["/slow"] = lambda request: release.wait(120) and request.answer(200, "Done")
    yield release
    release.set()


@pytest.mark.usefixtures("workers")
def test_an_attempt_that_a_killed_coordinator_left_is_neither_repeated_nor_overlapped(spread, bench, site, held):
    steps, flow = "request: /slow", {"locations": ["north"], "step_timeout": "50s"}
    bench.write(steps, **flow)
    with subprocess.Popen([sys.executable, "-m", "monitor", "run"], cwd=bench.root) as killed:
        eventually(lambda: site.hits, killed)
        killed.kill()
    with ThreadPoolExecutor() as threads:
        again = threads.submit(spread, steps, **flow)
        eventually(lambda: len(markers(Home(bench.home))) == 1 and b"interrupted" in bench.stored())
        assert len(site.hits) == 1
        held.set()
    assert (outcome(again.result()), len(site.hits)) == ("healthy", 2)


def test_a_busy_location_and_a_worker_that_is_stopped_are_inconclusive(spread, bench, site, temporal, held):
    bench.write("request: /slow", step_timeout="50s", locations=["east"], for_each={"n": ["1", "2"]})
    settings = bench.settings | {"temporal": temporal.settings | {"queue_timeout": "1s"}}
    (bench.root / "synthmon.yaml").write_text(json.dumps(settings))
    with RemoteWorker(bench.root / "east", "east", temporal.settings) as east:
        east.ready()
        command = [sys.executable, "-m", "monitor", "run", "--json"]
        with subprocess.Popen(command, cwd=bench.root, stdout=subprocess.PIPE) as run:
            queued = json.loads(run.stdout.readline())
            eventually(lambda: site.hits)
            assert east.stop() == 0
            begun = json.loads(run.stdout.readline())
    assert (queued["cause"], begun["cause"], run.returncode) == ("location_silent", "worker_lost", 4)
    assert "No worker at east was free" in queued["health_description"] and len(site.hits) == 1


def test_a_killed_worker_loses_its_attempt_and_a_killed_server_does_not(spread, bench, site, temporal, held):
    steps, flow = "request: /slow", {"locations": ["east"], "step_timeout": "50s"}
    with RemoteWorker(bench.root / "east", "east", temporal.settings) as east, ThreadPoolExecutor() as threads:
        east.ready()
        run = threads.submit(spread, steps, **flow)
        eventually(lambda: site.hits)
        east.kill()
        east.start()
        assert (outcome(run.result()), len(site.hits)) == ("worker_lost", 1)
        run = threads.submit(spread, steps, **flow)
        eventually(lambda: len(site.hits) == 2)
        temporal.kill()
        temporal.start()
        held.set()
        assert (outcome(run.result()), len(site.hits)) == ("healthy", 2)
