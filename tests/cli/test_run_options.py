import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.pages import page

NO_DISPLAY = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}


def command(bench, *options):
    return [sys.executable, "-m", "monitor", "run", "--project", bench.root, *options]


@pytest.fixture
def display():
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_tag_runs_only_its_flows(bench, site):
    site.routes["/a"] = 200
    bench.write("request: /a", tags=["smoke"])
    (bench.root / "flows/other.yaml").write_text("profile: site\nsteps: [{request: /b}]")
    done = subprocess.run(command(bench, "--tag", "smoke", "--json"), capture_output=True, text=True, timeout=120)
    assert (done.returncode, json.loads(done.stdout)["flow"], len(site.hits)) == (0, "check", 1)


@pytest.mark.parametrize(("retries", "marks"), [(0, ["✗"]), (2, ["✗", "↻ retry 1", "✗", "↻ retry 2", "✗"])])
def test_each_retry_is_announced_before_its_steps(bench, site, retries, marks):
    site.routes["/a"] = 500
    bench.write("request: /a", retries=retries)
    done = subprocess.run(command(bench), capture_output=True, text=True, timeout=120)
    assert re.findall(r"✗|↻.*", done.stdout) == marks


def test_a_skipped_optional_step_says_what_it_did_not_find(bench, site):
    site.routes["/"] = page("<h1>Hello</h1><button>Skip tour</button>")
    bench.write("- click: Skip tuor\n  optional: true\n  timeout: 1s")
    done = subprocess.run(command(bench), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and 'Could not find "Skip tuor"' in done.stdout


@pytest.mark.skipif(sys.platform == "darwin", reason="it always has a display")
def test_pause_with_no_display_says_so_and_runs_nothing(bench, site):
    bench.write("expect: Hello")
    done = subprocess.run(command(bench, "--pause"), capture_output=True, text=True, timeout=120, env=NO_DISPLAY)
    assert (done.returncode, site.hits) == (2, []) and "needs a display" in done.stderr


def test_pause_keeps_the_page_open_until_enter_and_then_cleans_up(bench, site, display):
    site.routes["/"] = page("<h1>Hello</h1>", "setInterval(() => fetch('/alive'), 200)")
    bench.write("expect: Goodbye", cleanup=[{"request": {"url": "/clean", "method": "POST"}}], retries=1)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command(bench, "--pause"), text=True, env=NO_DISPLAY | {"DISPLAY": display}, **pipes) as run:
        try:
            assert run.stderr.readline().startswith("Paused at the failure")
            seen = len(site.hits)
            while len(site.hits) < seen + 5 and run.poll() is None:
                site.closing.wait(0.1)
            assert run.poll() is None and not site.posted("/clean")
            run.communicate("\n", timeout=60)
        finally:
            run.terminate()
    assert (run.returncode, len(site.posted("/clean"))) == (1, 1)


@pytest.mark.parametrize("word", ["--headed", "--help"])
def test_what_follows_two_dashes_is_a_flow_and_not_an_option(bench, site, word):
    bench.write("request: /a")
    done = subprocess.run(command(bench, "--", word), capture_output=True, text=True, timeout=120)
    assert (done.returncode, site.hits) == (2, []) and f"no flow is named `{word}`" in done.stderr
