"""How long the dashboard takes to answer, with 200 checks and a million runs."""

import re
import statistics
import sys
import time

import psutil
import requests

from benchmarks.rig import wait_until
from benchmarks.scale import large_project

REPEATS, LIMIT_MS = 21, 300


def timed(server: psutil.Process, url: str) -> tuple[float, float]:
    """In milliseconds: the median wait for the whole answer, and the server's mean CPU time."""
    with requests.Session() as session:
        session.trust_env = False
        session.get(url).raise_for_status()  # the first compiles the template
        walls, cpu = [], sum(server.cpu_times()[:2])
        for _ in range(REPEATS):
            began = time.monotonic()
            session.get(url).raise_for_status()
            walls.append(time.monotonic() - began)
    return statistics.median(walls) * 1000, (sum(server.cpu_times()[:2]) - cpu) / REPEATS * 1000


def main() -> int:
    with large_project(__doc__) as (rig, run_id, size):
        server = rig.start("serve", "--port", "0")
        wait_until(lambda: "http://" in rig.log("serve").read_text(), "the dashboard")
        [url] = re.findall(r"http://\S+", rig.log("serve").read_text())
        for path in ("/check?name=flow0/acme", f"/runs/{run_id}", "/metrics", "/api/overview"):
            print("{}: {:.0f} ms ({:.0f} ms of CPU)".format(path, *timed(server, url + path)), flush=True)
        wall, cpu = timed(server, url)
    verdict = "PASS" if wall < LIMIT_MS else "FAIL"
    print(f"{verdict}: the overview took {wall:.0f} ms ({cpu:.0f} ms of CPU) with {size}")
    return 0 if wall < LIMIT_MS else 1


if __name__ == "__main__":
    sys.exit(main())
