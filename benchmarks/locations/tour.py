"""Three locations on a Temporal server of their own: a pass, a regional failure, a real outage, and a dead location."""

import os
import subprocess
import sys
from contextlib import ExitStack

from benchmarks.rig import Rig, rigged
from tests.support.bench import PASSWORD, USERNAME
from tests.support.pages import chat, with_login
from tests.support.server import Server
from tests.support.temporal import RemoteWorker, TemporalServer, location_of

LOCATIONS = ["north", "south", "east"]


def serve_chat(site: Server, failing: set[str]) -> None:
    """It answers 502 to the locations in `failing`."""
    with_login(site, inside=chat())
    home = site.routes["/"]
    site.routes["/"] = lambda request: (
        request.answer(502, "<h1>Bad gateway</h1>") if location_of(request.headers) in failing else home(request)
    )


def synthmon(rig: Rig, *arguments: str) -> int:
    print(f"$ synthmon {' '.join(arguments)}", flush=True)
    quiet = subprocess.DEVNULL if arguments[0] == "watch" else None  # its log; notices go to standard output
    command = [sys.executable, "-m", "monitor", *arguments]
    return subprocess.run(command, cwd=rig.root, env=rig.environment, stderr=quiet).returncode


def scene(rig: Rig, title: str, code: int) -> bool:
    print(f"\n=== {title}\n", flush=True)
    as_expected = synthmon(rig, "run") == code
    synthmon(rig, "watch", "--once")
    return as_expected


def main() -> int:
    os.environ["SE_OFFLINE"] = "true"
    with rigged() as rig, Server() as site, TemporalServer() as temporal, ExitStack() as running:
        workers = [running.enter_context(RemoteWorker(rig.temp / name, name, temporal.settings)) for name in LOCATIONS]
        failing: set[str] = set()
        serve_chat(site, failing)
        rig.environment["PASSWORD"] = PASSWORD
        rig.write("synthmon.yaml", retries=0, temporal=temporal.settings)
        rig.write("profiles/acme.yaml", url=site.url, username=USERNAME, password="${PASSWORD}")
        rig.write("flows/chat.yaml", profile="acme", locations=LOCATIONS, quorum=2, steps=["login", "chat"])
        print(
            f"Temporal is at {temporal.address}, with a worker for each of {', '.join(w.ready().location for w in workers)}."
        )
        scenes = [scene(rig, "The site works from everywhere.", 0)]
        failing.add("north")
        scenes.append(scene(rig, "Only the north cannot use it. That is degraded, and wakes nobody.", 0))
        failing.update(LOCATIONS)
        scenes.append(scene(rig, "It fails from everywhere. That is an outage.", 1))
        failing.clear()
        workers[-1].kill()
        scenes.append(scene(rig, "It is back, and the east's worker has died. That is no outage.", 0))
        scenes.append(scene(rig, "The east is still silent, which is told once.", 0))
        synthmon(rig, "status")
    print(f"\n{'PASS' if all(scenes) else 'FAIL'}: {sum(scenes)} of {len(scenes)} scenes went as they should")
    return int(not all(scenes))


if __name__ == "__main__":
    sys.exit(main())
