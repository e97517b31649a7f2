"""The AWS account that is deployed to, and its failures as ours."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError, ProfileNotFound

from monitor.config.aws import client
from monitor.config.errors import ConfigError, Problem

SECONDS_BETWEEN_LOOKS = 5


class DeployFailed(Exception):
    """Says what went wrong, and what state that leaves things in."""


class NotOnFreePlan(DeployFailed):
    """EC2 refused the instance's type."""


class AwsAccount:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env, self._clients = env, dict[str, Any]()
        self.region: str = self["cloudformation"].meta.region_name
        self.number: str = self["sts"].get_caller_identity()["Account"]

    def __getitem__(self, service: str) -> Any:
        if service not in self._clients:
            self._clients[service] = client(service, self._env, attempts=5)
        return self._clients[service]


def refusal(message: str) -> ConfigError:
    return ConfigError([Problem(message)])


def code_of(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


@contextmanager
def talking_to_aws() -> Iterator[None]:
    """Raises ConfigError or DeployFailed in place of boto3's errors."""
    try:
        yield
    except NoRegionError:
        raise refusal("no AWS region is set; pass --region, or set AWS_REGION") from None
    except (NoCredentialsError, ProfileNotFound):
        raise refusal("there are no AWS credentials; run `aws login`, or set AWS_PROFILE to a profile") from None
    except (BotoCoreError, ClientError) as error:
        raise DeployFailed(f"{error}\nOnce that is put right, the same command carries on from here.") from None
