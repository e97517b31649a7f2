"""A project that watches the demo site."""

from pathlib import Path

from monitor.config.project import Project, load_project
from monitor.demo.site import DemoSite

FLOW_PATH = "flows/chat.yaml"
FLOW = """\
profile: lumen
steps:
  - login
  - chat
"""
_SETTINGS = """\
retries: 0
workers: 1
model: {enabled: false}
"""


def write_project(root: Path, site: DemoSite) -> Project:
    # The password is in a file, since a variable could be overridden by the real environment.
    profile = f"url: {site.url}\nusername: {site.username}\npassword: ${{file:password.txt}}\n"
    files = {"synthmon.yaml": _SETTINGS, "profiles/lumen.yaml": profile, "password.txt": site.password, FLOW_PATH: FLOW}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    # Never $SYNTHMON_HOME: a real watcher may be draining the outbox there.
    return load_project(root).model_copy(update={"home": root / ".synthmon"})
