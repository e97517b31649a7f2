"""`heals pull --ec2` against moto. The command that it sends runs in a real shell, with stand-ins for two programs."""

import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from tests.cli.test_heals_pull import Machine
from tests.deploy.projects import unpacked
from tests.deploy.test_deploy_command import EMAIL, cloud  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:Tried to parse")
FLOW = {"flows/notes.yaml": "profile: acme\nsteps: [click: Save]"}


def pull(cloud, code=0):  # noqa: F811
    words = ["heals", "pull", "--stack", cloud.stack, "--project", str(cloud.root)]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_the_instances_controls_reach_the_checkout_and_the_next_release(cloud, tmp_path_factory):  # noqa: F811
    assert "no stack" in pull(cloud, code=2)
    cloud.deploy(*EMAIL, files=FLOW)
    instance, s3, bucket = Machine(tmp_path_factory.mktemp("instance")), cloud.client("s3"), cloud.output("BucketName")
    instance.learn("Apply")

    def run_on_the_instance(_):
        [command] = cloud.sent("SendCommand")[-1]["Parameters"]["commands"]
        programs = 'docker() { shift 3; "$PYTHON" -m monitor "$@"; }; aws() { echo "$6"; cat; }'
        done = subprocess.run(
            ["sh", "-c", f"{programs}; {command}"],
            cwd=instance.root,
            env=os.environ | {"PYTHON": sys.executable},
            capture_output=True,
            text=True,
            check=True,
        )
        address, _, content = done.stdout.partition("\n")
        assert address.startswith(f"s3://{bucket}/synthmon/evidence/")
        s3.put_object(Bucket=bucket, Key=address.split("/", 3)[3], Body=content.encode())

    cloud.edits["SendCommand"] = run_on_the_instance
    assert "wrote   learned/notes.yaml" in pull(cloud)
    assert not s3.list_objects_v2(Bucket=bucket, Prefix="synthmon/evidence/")["KeyCount"]

    cloud.edits.clear()
    cloud.deploy(files=FLOW)
    release = unpacked(s3.get_object(Bucket=bucket, Key="synthmon/releases/current.tar.gz")["Body"].read())
    assert b'name: "Apply"' in release["project/learned/notes.yaml"]

    cloud.edits["GetCommandInvocation"] = lambda said: said.update(Status="Failed", StandardErrorContent="No container")
    assert "No container" in pull(cloud, code=1)
    assert "learned/notes.yaml:1: a merge" in cloud.deploy(files=FLOW | {"learned/notes.yaml": "<<<<<<< HEAD"}, code=2)
