"""The ways in which people sign in to AWS, with boto3's own sessions against moto."""

import hashlib
import json
import subprocess
import sys
import tomllib
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.aws import client
from monitor.config.envfile import environment
from tests.alerts.cloud import REGION
from tests.deploy.projects import profile_with, write
from tests.deploy.template import REPOSITORY

DEPLOY = ("deploy", "--stack", "credentials", "--email", "oncall@example.com", "--dry-run")
FOLDER = "/synthmon/credentials"
USER = "arn:aws:iam::123456789012:user/ada"
WITH_MFA = """\
[profile keys]
aws_access_key_id = testing
aws_secret_access_key = testing
[default]
source_profile = keys
role_arn = arn:aws:iam::123456789012:role/admin
mfa_serial = arn:aws:iam::123456789012:mfa/ada
"""


@pytest.fixture
def config(aws, tmp_path, monkeypatch):
    """AWS's config file, as the only source of credentials, and a project with two secrets in SSM."""
    for name in ("a", "b"):
        boto3.client("ssm", REGION).put_parameter(Name=f"{FOLDER}/{name}", Value="1234", Type="String", Overwrite=True)
    write(tmp_path, profile_with(f"secrets: {{a: '${{ssm:{FOLDER}/a}}', b: '${{ssm:{FOLDER}/b}}'}}"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    return tmp_path / "config"


def synthmon(root, *arguments):
    return CliRunner().invoke(app, [*arguments, "--project", str(root)], catch_exceptions=False)


@pytest.mark.parametrize("command", [DEPLOY, ("validate",)])
def test_an_mfa_profile_is_asked_for_one_code(config, tmp_path, command):
    config.write_text(WITH_MFA)
    line = [sys.executable, "-m", "monitor", *command, "--project", str(tmp_path)]
    # A new session has no terminal, so the codes are read from standard input.
    done = subprocess.run(line, input="123456\n" * 20, capture_output=True, text=True, start_new_session=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Enter MFA code") == 1


def test_credentials_from_aws_login_deploy(config, tmp_path):
    config.write_text(f"[default]\nlogin_session = {USER}\n")
    assert "run `aws login` again" in synthmon(tmp_path, *DEPLOY).output

    keys = {"accessKeyId": "testing", "secretAccessKey": "testing", "sessionToken": "t", "accountId": "123456789012"}
    keys["expiresAt"] = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    cached = {"accessToken": keys, "refreshToken": "r", "dpopKey": "k", "clientId": "c"}
    (tmp_path / f"{hashlib.sha256(USER.encode()).hexdigest()}.json").write_text(json.dumps(cached))
    result = synthmon(tmp_path, *DEPLOY)
    assert result.exit_code == 0, result.output
    # That worked because of what is installed here, so see that users get it too.
    wanted = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(one.startswith("boto3[crt]") for one in wanted)


def test_expired_keys_from_a_credential_process_are_an_unavailable_secret(config, tmp_path):
    keys = {"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": "2020-01-01T00:00:00Z"}
    (tmp_path / "keys.json").write_text(json.dumps(keys))
    config.write_text(f"[default]\ncredential_process = cat {tmp_path / 'keys.json'}\n")
    result = synthmon(tmp_path, "validate")
    assert result.exit_code == 2 and "check the network and the AWS settings" in result.output


def test_after_a_command_rotated_keys_are_noticed(config, tmp_path):
    for key in ("first", "rotated"):
        config.write_text(f"[default]\naws_access_key_id = {key}\naws_secret_access_key = testing\n")
        link = client("s3", environment(tmp_path)).generate_presigned_url("get_object", {"Bucket": "abc", "Key": "k"})
        assert f"X-Amz-Credential={key}" in link
        assert synthmon(tmp_path, "validate").exit_code == 0
