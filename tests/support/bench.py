"""A throwaway project, run in a real browser."""

import json
import textwrap

from monitor.config.project import load_project
from monitor.runner.runner import Runner

USERNAME = "probe@example.org"
PASSWORD = 'c0rrect "horse" & <bättery>'
LOOPBACK_ONLY = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


class Bench:
    def __init__(self, root, site, pool):
        self.root, self.site, self.pool = root, site, pool
        self.profile = {"url": site.url, "username": USERNAME, "password": PASSWORD}
        self.settings = {"retries": 0, "browser": {"args": LOOPBACK_ONLY}}
        self.home = root / ".synthmon"

    def write(self, steps, **flow):
        """`steps` is YAML, one step on a line, or a list of steps as data."""
        if isinstance(steps, list):
            steps = "\n".join(f"- {json.dumps(step)}" for step in steps)
        steps = textwrap.dedent(steps).strip()
        keys = {"profile": "site", "timeout": "60s", "step_timeout": "3s"} | flow
        text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
        files = {
            "synthmon.yaml": json.dumps(self.settings),
            "profiles/site.yaml": json.dumps(self.profile),
            "flows/check.yaml": f"{text}steps:\n{steps if steps.startswith('-') else '- ' + steps}\n",
        }
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(content)

    def run_all(self, steps, page=None, **flow):
        if page is not None:
            self.site.routes["/"] = page
        self.write(steps, **flow)
        return self.run_as_written()

    def run_as_written(self):
        project = load_project(self.root)
        runner = Runner(project, pool=self.pool)
        return [runner.run(check) for check in project.checks()]

    def run(self, steps, page=None, **flow):
        [result] = self.run_all(steps, page, **flow)
        return result

    def stored(self):
        """Every byte that synthmon has written."""
        return b"\n".join(path.read_bytes() for path in self.home.rglob("*") if path.is_file())

    def script(self):
        [path] = self.home.glob("scripts/*/script.yaml")
        return path


def outcome(result):
    """The cause, or `healthy`. It compares as that word, and a failed assertion shows the description too."""

    class Word(str):
        def __repr__(self):
            return f"{str(self)!r} ({result.health_description})"

    return Word(result.cause or result.verdict)


def pilots(result):
    return [step.pilot for step in result.steps]
