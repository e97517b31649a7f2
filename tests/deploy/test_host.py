"""The template's boot script and host.sh, run for real in a folder. Nothing here touches a network."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import boto3
import pytest

from monitor.config.envfile import doubtful_lines, environment
from monitor.config.project import load_project
from monitor.config.references import resolve_site
from monitor.deploy.release import _tar, pack
from tests.deploy import projects, template

PROGRAMS = "aws blkid chown cloud-init dnf docker ip6tables iptables journalctl mkfs.xfs mount mountpoint systemctl"


class Machine:
    def __init__(self, root):
        self.root, self.home = root, root / "opt/synthmon"
        self.releases = root / "bucket/s3:/new-bucket/synthmon/releases"
        for folder in (root / "bin", root / "dev", root / "etc/systemd/system", self.releases):
            folder.mkdir(parents=True)
        for name in [*PROGRAMS.split(), "seq"]:
            (root / "bin" / name).symlink_to(Path(__file__).with_name("stand_in.sh"))
        (root / "bin/sleep").symlink_to("/bin/true")
        (root / "dev/sdf").touch()
        (root / "etc/fstab").touch()
        self.store({})

    def store(self, variables):
        listed = [{"Name": f"/synthmon/x/env/{name}", "Value": value} for name, value in variables.items()]
        (self.root / "parameters.json").write_text(json.dumps({"Parameters": listed}))

    def publish(self, name, image="one", flow="chat", location=None):
        host = (template.REPOSITORY / "cloudformation/host.sh").read_bytes()
        files = {"host.sh": host, "image-tag": image.encode(), f"project/flows/{flow}.yaml": b""}
        files |= {"location": location.encode()} if location else {}
        (self.releases / name).write_bytes(gzip.compress(_tar(files)))

    def run(self, *command, failing=""):
        (self.root / "calls").write_text("")
        env = {"PATH": f"{self.root / 'bin'}:{os.environ['PATH']}", "SYNTHMON_ROOT": self.root, "FAILING": failing}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)

    def boot(self, failing=""):
        if not (self.releases / "current.tar.gz").exists():
            self.publish("current.tar.gz")
        self.run("bash", "-c", template.user_data(), failing=failing)
        return self.calls("aws cloudformation signal-resource")[0].rpartition(" ")[2]

    def install(self, failing="", **release):
        self.publish("next.tar.gz", **release)
        return self.run(self.home / "install", "next.tar.gz", failing=failing)

    def calls(self, start=""):
        return [line for line in (self.root / "calls").read_text().splitlines() if line.startswith(start)]

    @property
    def flows(self):
        return [path.stem for path in (self.home / "current/project/flows").iterdir()]


@pytest.fixture
def machine(tmp_path):
    if not Path("/proc/self").exists():
        pytest.skip("the scripts are for Linux")
    return Machine(tmp_path / "machine")


def test_a_first_boot_signals_once_the_container_is_healthy_and_walled_off(machine):
    assert machine.boot() == "SUCCESS"
    order = [
        "mkfs.xfs",
        "iptables --wait --table raw --insert PREROUTING --destination 169.254.169.254 --jump DROP",
        "ip6tables --wait --table raw --insert PREROUTING --destination fd00:ec2::254 --jump DROP",
        "docker build",
        "docker run --name synthmon",
        "docker inspect",
        "aws cloudformation signal-resource",
    ]
    places = [machine.calls().index(machine.calls(start)[0]) for start in order]
    assert places == sorted(places)
    [container] = machine.calls("docker run --name")
    assert "--publish 127.0.0.1:8080:8080" in container and "--network" not in container
    assert f"{machine.root}/var/lib/synthmon/data:/data" in container
    assert "--logical-resource-id Instance --unique-id i-123" in machine.calls()[-1]


@pytest.mark.parametrize(
    ("failing", "reason"),
    [
        ("^dnf", "Docker could not be installed"),
        ("^docker build", "The image did not build"),
        ("synthmon demo$", "The demo does not pass"),
        ("synthmon validate$", "not valid on the instance"),
        ("^aws ssm", "secrets in SSM could not be read"),
        ("^docker inspect", "did not become healthy"),
        ("^aws s3 cp .* -$", "stand-in: refused"),
    ],
)
def test_a_failed_boot_signals_failure_and_leaves_its_reason_in_the_bucket(machine, failing, reason):
    assert machine.boot(failing) == "FAILURE"
    assert reason in (machine.root / "bucket/boot.log").read_text()


def test_no_container_starts_without_the_rule_against_the_metadata_address(machine):
    machine.boot()
    assert machine.run(machine.home / "current/host.sh", "run", failing="^iptables").returncode == 1
    assert machine.calls("docker run") == []


def test_a_replacement_instance_does_not_format_the_volume(machine):
    (machine.root / "dev/sdf").write_text("old-uuid\n")
    assert machine.boot() == "SUCCESS"
    assert machine.calls("mkfs") == []
    assert (machine.root / "etc/fstab").read_text().startswith("UUID=old-uuid ")


def test_secrets_and_the_role_reach_the_container_as_they_are_and_follow_a_rotation(machine, tmp_path, monkeypatch):
    files = projects.profile_with("secrets: {key: '${file:../key.pem}'}") | {"../key.pem": "line 1\n'line' 2\n"}
    shipment = pack(load_project(projects.write(tmp_path / "project", files)))
    (machine.releases / "current.tar.gz").write_bytes(shipment.release.archive)
    machine.store(shipment.variables)
    assert machine.boot() == "SUCCESS"

    # Docker would mount this folder at /run/synthmon.
    shared, project = machine.root / "run/synthmon/shared", machine.home / "current/project"
    assert (project / ".env").readlink() == Path("/run/synthmon/env")
    (project / ".env").unlink()
    (project / ".env").symlink_to(shared / "env")
    site = resolve_site(load_project(project).profiles["acme"], project)
    assert (site.password, site.secrets) == (projects.PASSWORD, {"key": "line 1\n'line' 2"})
    assert doubtful_lines(project) == []
    assert 'pa"ss' not in "".join([*machine.calls(), (machine.home / "boot.log").read_text()])

    (tmp_path / "config").write_text((shared / "aws-config").read_text().replace("/run/synthmon", str(shared)))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    assert boto3.Session().get_credentials().token == "token"

    machine.store({"PASSWORD": "rotated\r\n"})
    assert machine.run(machine.home / "current/host.sh", "refresh", failing="^aws ssm").returncode == 1
    assert environment(project)["PASSWORD"] == projects.PASSWORD
    machine.run(machine.home / "current/host.sh", "refresh")
    assert environment(project)["PASSWORD"] == "rotated\r\n"


def test_changed_flows_are_switched_to_with_no_new_image(machine):
    machine.boot()
    assert machine.install(flow="billing").returncode == 0
    assert machine.flows == ["billing"]
    assert machine.calls("docker build ") == machine.calls("dnf") == machine.calls("mkfs") == []
    assert len(list(machine.home.glob("release.*"))) == 1


def test_a_release_that_is_not_valid_there_never_stops_the_running_one(machine):
    machine.boot()
    done = machine.install(flow="billing", failing="synthmon validate$")
    assert done.returncode == 1 and "not valid on the instance" in done.stderr
    assert (machine.flows, machine.calls("systemctl stop")) == (["chat"], [])


def test_an_unhealthy_release_is_rolled_back_with_the_databases_that_it_upgraded(machine):
    machine.boot()
    database = machine.root / "var/lib/synthmon/data/history.db"
    database.write_text("as it was")
    done = machine.install(image="two", flow="broken")
    assert done.returncode == 1 and "The one before is running again" in done.stderr
    assert (machine.flows, database.read_text()) == (["chat"], "as it was")
    assert "synthmon:one synthmon up" in machine.calls("docker run --name")[-1]


def test_a_workers_container_has_no_port_and_can_write_only_to_memory(machine):
    machine.publish("current.tar.gz", location="north")
    assert machine.boot() == "SUCCESS"
    [container] = machine.calls("docker run --name")
    assert container.endswith("synthmon worker --location north") and "--read-only" in container
    assert "--publish" not in container and "/var/lib/synthmon" not in container
    assert "cannot reach Temporal" in machine.install(failing="--check$", location="north").stderr
