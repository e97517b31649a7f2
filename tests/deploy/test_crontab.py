"""Each line of crontab.example, as cron runs it. The stand-in for docker runs the real synthmon."""

import re
import subprocess
import sys

from tests.alerts.cloud import Mailbox
from tests.deploy.projects import write
from tests.deploy.template import REGION, REPOSITORY

# As in a container: nothing of the caller's environment gets in, and only what is mounted is known.
DOCKER = f"""#!{sys.executable}
import os, sys
words = sys.argv[1:]
mounts = dict(words[at + 1].split(":")[1::-1] for at, word in enumerate(words) if word == "-v")
os.chdir(mounts["/project"])
env = {{"SYNTHMON_HOME": mounts["/data"], "AWS_EC2_METADATA_DISABLED": "true", "SE_OFFLINE": "true"}}
image, program, *arguments = words[words.index("synthmon"):]
os.execve(sys.executable, [sys.executable, "-m", {{"synthmon": "monitor"}}[program], *arguments], env)
"""


def test_a_run_and_its_alert_get_their_settings_under_crons_bare_environment(tmp_path, endpoint):
    mailbox = Mailbox(endpoint)
    settings = f"AWS_ENDPOINT_URL={endpoint}\nAWS_ACCESS_KEY_ID=a\nAWS_SECRET_ACCESS_KEY=b\nAWS_REGION={REGION}\n"
    # With no PASSWORD, the run is recorded and alerted on before any browser starts.
    project = write(tmp_path / "my project", {".env": f"{settings}SNS_TOPIC_ARN='{mailbox.topic}'\n"})
    (project / ".synthmon").mkdir()
    for name, text in {"docker": DOCKER, "logger": "#!/bin/sh\nexec cat\n"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    lines = [line for line in (REPOSITORY / "crontab.example").read_text().splitlines() if line and line[0] != "#"]
    env = dict(line.split("=", 1) for line in lines if re.match(r"\w+=", line))
    env |= {"PROJECT": str(project), "PATH": f"{tmp_path}:{env['PATH']}", "HOME": str(tmp_path)}
    commands = [line.split(None, 5)[5] for line in lines if not re.match(r"\w+=", line)]
    assert len(commands) == 2 and "%" not in "".join(commands)  # which cron turns into a line break
    for command in commands:
        subprocess.run([env["SHELL"], "-c", command], env=env, cwd=tmp_path, check=True, timeout=300)

    [mail] = mailbox.new_mail()
    assert mail["Subject"] == "[synthmon] MONITOR ERROR chat/acme: secret_unavailable"
