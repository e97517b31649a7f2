"""boto3's failures as ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError

from monitor.alerts.destination import DeliveryFailed


@contextmanager
def delivering() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, ValueError) as error:  # ValueError: a malformed endpoint
        raise DeliveryFailed(str(error)) from error
