import json
import os

import pytest

from monitor.config.aws import client
from monitor.config.errors import SecretUnavailable
from monitor.config.references import resolve_site
from tests.alerts.cloud import REGION, moto_endpoint, use_only


@pytest.fixture(scope="module")
def endpoint():
    with moto_endpoint() as url:
        yield url


@pytest.fixture
def password(load, endpoint, monkeypatch):
    use_only(endpoint, monkeypatch)
    monkeypatch.setenv("AWS_REGION", REGION)

    def resolved(reference):
        project = load(profile=f"url: https://chat.example.com\npassword: {reference}")
        return resolve_site(project.profiles["acme"], project.root).password

    return resolved


def store_secret(name, **value):
    return client("secretsmanager", os.environ).create_secret(Name=name, **value)["ARN"]


def test_a_parameter_is_decrypted_and_read_afresh_each_time(password):
    for value in ("first", "rotated"):
        client("ssm", os.environ).put_parameter(Name="/shop/password", Value=value, Type="SecureString", Overwrite=True)
        assert password("${ssm:/shop/password}") == value


def test_a_secret_is_used_whole_or_by_key_and_an_arn_brings_its_region(password, monkeypatch):
    text = '{"password": "p#1", "pin": 1.10}'
    arn = store_secret("shop/login", SecretString=text)
    assert [password(f"${{secretsmanager:shop/login{key}}}") for key in ("", "#pin")] == [text, "1.10"]
    monkeypatch.delenv("AWS_REGION")
    assert password(f"${{secretsmanager:{arn}#password}}") == "p#1"
    with pytest.raises(SecretUnavailable, match="set AWS_REGION"):
        password("${secretsmanager:shop/login}")


def test_each_failure_has_a_fix_and_never_the_value(password):
    store_secret("plain", SecretString="hunter2")
    store_secret("fields", SecretString=json.dumps({"Password": "hunter2", "more": {"a": "hunter2"}}))
    store_secret("binary", SecretBinary=b"hunter2")
    for where, reason in {
        "ssm:/no/such": "nothing of that name",
        "secretsmanager:no-such": "nothing of that name",
        "secretsmanager:plain#password": "not a JSON object",
        "secretsmanager:fields#password": "letter case",
        "secretsmanager:fields#more": "no text or number",
        "secretsmanager:binary": "it is binary",
    }.items():
        with pytest.raises(SecretUnavailable, match=reason) as caught:
            password(f"${{{where}}}")
        assert where in str(caught.value) and "hunter2" not in str(caught.value)
