"""Makes boto3 clients from the project's environment, and resolves `${ssm:...}` and `${secretsmanager:...}`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from monitor.config.envfile import environment
from monitor.config.errors import SecretUnavailable

_SESSION_VARIABLES = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "profile_name": "AWS_PROFILE",
}
_shared: dict[tuple[str | None, ...], Any] | None = None
_making_a_client = Lock()  # a session is not safe between threads, though its clients are


@contextmanager
def one_session() -> Iterator[None]:
    """Clients made meanwhile share their credentials, so that an MFA profile asks for one code.

    A process that keeps running must not use this: a session never notices that the keys in ~/.aws were rotated.
    """
    global _shared
    outer = _shared
    _shared = {} if outer is None else outer
    try:
        yield
    finally:
        _shared = outer


def client(service: str, env: Mapping[str, str], region: str | None = None, attempts: int | None = None) -> Any:
    """Makes a client from `env`, since boto3 by itself would see neither the project's `.env` nor AWS_REGION."""
    from botocore.config import Config  # most commands never need it

    own_endpoint = f"AWS_ENDPOINT_URL_{service.upper().replace('SECRETSMANAGER', 'SECRETS_MANAGER')}"
    endpoint = env.get(own_endpoint) or env.get("AWS_ENDPOINT_URL") or None
    # The watcher retries by itself, so its clients give up early. A secret that is not fetched costs a whole run.
    attempts = attempts or (3 if service in ("ssm", "secretsmanager") else 1)
    config = Config(connect_timeout=3, read_timeout=10, retries={"total_max_attempts": attempts, "mode": "standard"})
    if service == "s3":
        # Left alone, boto3 signs links with SigV2, which newer buckets refuse.
        style = "path" if endpoint else "virtual"
        config = config.merge(Config(signature_version="s3v4", s3={"addressing_style": style}))
    with _making_a_client:
        return _session(env).client(service, region_name=region, endpoint_url=endpoint, config=config)


def _session(env: Mapping[str, str]) -> Any:
    import boto3

    options = {option: env.get(variable) or None for option, variable in _SESSION_VARIABLES.items()}
    options["region_name"] = usual_region(env)
    sessions, key = {} if _shared is None else _shared, tuple(options.values())
    if key not in sessions:
        sessions[key] = boto3.Session(**options)
    return sessions[key]


def usual_region(env: Mapping[str, str]) -> str | None:
    return env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or None


def region_of(name: str) -> str | None:
    """Returns the region in an ARN, or None for any other name."""
    return "".join(name.split(":")[3:4]) or None if name.startswith("arn:") else None


def parameter(name: str, root: Path) -> str:
    with _asking("ssm:GetParameter"):
        ssm = client("ssm", environment(root), region_of(name))
        return str(ssm.get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"])


def secret(where: str, root: Path) -> str:
    name, has_key, key = where.partition("#")
    with _asking("secretsmanager:GetSecretValue"):
        answer = client("secretsmanager", environment(root), region_of(name)).get_secret_value(SecretId=name)
    if "SecretString" not in answer:
        raise SecretUnavailable("it is binary; store it as text")
    return _field(answer["SecretString"], key) if has_key else str(answer["SecretString"])


def _field(text: str, key: str) -> str:
    try:
        fields = json.loads(text, parse_int=str, parse_float=str)  # a PIN keeps its digits as they were written
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise SecretUnavailable("it is not a JSON object; drop the # and the key to use all of it")
    if not isinstance(value := fields.get(key), str | bool):
        raise SecretUnavailable("it has no text or number under that key; check the key's spelling and letter case")
    return value if isinstance(value, str) else json.dumps(value)


@contextmanager
def _asking(permission: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError, LoginError, NoCredentialsError, NoRegionError

    try:
        yield
    except NoRegionError:
        raise SecretUnavailable("no region is set; set AWS_REGION, or give the whole ARN") from None
    except NoCredentialsError:
        raise SecretUnavailable("there are no AWS credentials; use an instance role, or set AWS_PROFILE") from None
    except LoginError:
        raise SecretUnavailable("the AWS sign-in has expired or cannot be read; run `aws login` again") from None
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "an error")
        if "NotFound" in code:
            raise SecretUnavailable(
                "AWS has nothing of that name; check the name, the account and the region"
            ) from None
        raise SecretUnavailable(f"AWS answered {code}; check the name, and that {permission} is allowed") from None
    except (BotoCoreError, ValueError, RuntimeError) as error:  # RuntimeError: a credential process gave expired keys
        reason = type(error).__name__
        raise SecretUnavailable(f"AWS could not be asked ({reason}); check the network and the AWS settings") from None
