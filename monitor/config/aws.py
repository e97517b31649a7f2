"""boto3 clients, set up from the project's environment."""

from collections.abc import Mapping
from typing import Any


def client(service: str, env: Mapping[str, str], region: str | None = None, attempts: int | None = None) -> Any:
    """`env` includes the project's `.env`, which boto3 would not see by itself. It ignores AWS_REGION, too."""
    import boto3  # most commands never need it
    from botocore.config import Config

    own_endpoint = f"AWS_ENDPOINT_URL_{service.upper().replace('SECRETSMANAGER', 'SECRETS_MANAGER')}"
    endpoint = env.get(own_endpoint) or env.get("AWS_ENDPOINT_URL") or None
    session = boto3.Session(
        aws_access_key_id=env.get("AWS_ACCESS_KEY_ID") or None,
        aws_secret_access_key=env.get("AWS_SECRET_ACCESS_KEY") or None,
        aws_session_token=env.get("AWS_SESSION_TOKEN") or None,
        profile_name=env.get("AWS_PROFILE") or None,
        region_name=region or usual_region(env),
    )
    # The watcher retries by itself, so its clients give up early. A secret that is not fetched costs a whole run.
    attempts = attempts or (3 if service in ("ssm", "secretsmanager") else 1)
    config = Config(connect_timeout=3, read_timeout=10, retries={"total_max_attempts": attempts, "mode": "standard"})
    if service == "s3":
        # Left alone, boto3 signs links with SigV2, which newer buckets refuse.
        style = "path" if endpoint else "virtual"
        config = config.merge(Config(signature_version="s3v4", s3={"addressing_style": style}))
    return session.client(service, endpoint_url=endpoint, config=config)


def usual_region(env: Mapping[str, str]) -> str | None:
    return env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or None


def region_of(name: str) -> str | None:
    """The region in an ARN; None for any other name."""
    return "".join(name.split(":")[3:4]) or None if name.startswith("arn:") else None
