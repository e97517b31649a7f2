"""Getting a release onto the instance: at its launch, or through Run Command."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from botocore.exceptions import ClientError

from monitor.deploy.account import SECONDS_BETWEEN_LOOKS, AwsAccount, DeployFailed, NotOnFreePlan, code_of
from monitor.deploy.release import Release
from monitor.deploy.stack import Stack

CURRENT = "releases/current.tar.gz"  # what a new instance boots: the last release that was healthy
_BOOT_LOG = "evidence/boot.log"
_TRIES_FOR_THE_AGENT = 24  # after a restart it takes a minute or so to report in
_UNFINISHED = ("Pending", "InProgress", "Delayed", "Cancelling")


def place(stack: Stack, name: str) -> dict[str, str]:
    """Of a file in the stack's folder of the bucket, as boto3's arguments."""
    return {"Bucket": stack.outputs["BucketName"], "Key": f"{stack.parameters['Prefix']}/{name}"}


def launch(account: AwsAccount, stack: Stack, parameters: Mapping[str, str], release: Release) -> None:
    s3, log = account["s3"], place(stack, _BOOT_LOG)
    s3.put_object(**place(stack, CURRENT), Body=release.archive)
    s3.delete_object(**log)
    try:
        stack.update({**parameters, "Launch": "true"})
    except NotOnFreePlan as error:  # no instance started, so there is no log to look for
        raise DeployFailed(f"{error}\nNothing is monitoring until then.") from None
    except DeployFailed as error:
        said = "The instance left no log. If it started, check that its subnet reaches the internet."
        with suppress(ClientError):
            said = f"The instance's log ends:\n{_tail(s3.get_object(**log)['Body'].read().decode(errors='replace'))}"
        raise DeployFailed(f"{error}\n{said}\nNothing is monitoring. Deploy again once this is put right.") from None


def ship(account: AwsAccount, stack: Stack, release: Release) -> None:
    s3, ssm, instance = account["s3"], account["ssm"], stack.outputs["InstanceId"]
    name = f"candidates/{release.id}.tar.gz"
    candidate = place(stack, f"releases/{name}")
    s3.put_object(**candidate, Body=release.archive)
    outcome = _outcome(ssm, _send(ssm, instance, f"/opt/synthmon/install {name}"), instance)
    s3.delete_object(**candidate)
    if outcome["Status"] != "Success":
        said = _tail(outcome.get("StandardErrorContent") or outcome.get("StatusDetails", ""))
        raise DeployFailed(f"The instance did not take the release ({outcome['Status']}). It said:\n{said}")
    s3.put_object(**place(stack, CURRENT), Body=release.archive)


def _send(ssm: Any, instance: str, command: str) -> str:
    script = {"commands": [command], "executionTimeout": ["1800"]}
    for _ in range(_TRIES_FOR_THE_AGENT):
        try:
            sent = ssm.send_command(
                InstanceIds=[instance], DocumentName="AWS-RunShellScript", Parameters=script, TimeoutSeconds=120
            )
            return str(sent["Command"]["CommandId"])
        except ClientError as error:
            if code_of(error) != "InvalidInstanceId":
                raise
        time.sleep(SECONDS_BETWEEN_LOOKS)
    raise DeployFailed(f"{instance} does not answer Systems Manager; start it, or pass --replace-instance")


def _outcome(ssm: Any, command: str, instance: str) -> dict[str, str]:
    while True:
        try:
            outcome: dict[str, str] = ssm.get_command_invocation(CommandId=command, InstanceId=instance)
            if outcome["Status"] not in _UNFINISHED:
                return outcome
        except ClientError as error:
            if code_of(error) != "InvocationDoesNotExist":  # as it does not, for the first moment
                raise
        time.sleep(SECONDS_BETWEEN_LOOKS)


def _tail(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines()[-40:])
