"""boto3 clients, set up from the project's environment."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from monitor.watcher.destination import DeliveryFailed


def client(service: str, env: Mapping[str, str], region: str | None) -> Any:
    """`env` includes the project's `.env`, which boto3 would not see by itself."""
    endpoint = env.get(f"AWS_ENDPOINT_URL_{service.upper()}") or env.get("AWS_ENDPOINT_URL") or None
    session = boto3.Session(
        aws_access_key_id=env.get("AWS_ACCESS_KEY_ID") or None,
        aws_secret_access_key=env.get("AWS_SECRET_ACCESS_KEY") or None,
        aws_session_token=env.get("AWS_SESSION_TOKEN") or None,
        profile_name=env.get("AWS_PROFILE") or None,
        region_name=region,
    )
    # The watcher retries by itself, so a client gives up early and lets the other destinations have their turn.
    config = Config(connect_timeout=3, read_timeout=10, retries={"total_max_attempts": 1})
    if service == "s3":
        # Left alone, boto3 signs links with SigV2, which newer buckets refuse.
        style = "path" if endpoint else "virtual"
        config = config.merge(Config(signature_version="s3v4", s3={"addressing_style": style}))
    return session.client(service, endpoint_url=endpoint, config=config)


@contextmanager
def delivering() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, ValueError) as error:  # ValueError: a malformed endpoint
        raise DeliveryFailed(str(error)) from error
