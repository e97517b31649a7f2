"""Works out what a deployment or a teardown will do by reading alone, so that a dry run is the same plan.

The instance's variables are kept in SSM, and host.sh turns them into the project's `.env` there. A release gets onto
the instance at its launch, or through Run Command.

A new stack is made in two passes, because its bucket must hold a release before the instance boots.
"""

import shlex
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from botocore.exceptions import ClientError

from monitor.config.references import MODEL_ON_DEMAND
from monitor.deploy.release import UNNAMED, Release, Shipment
from monitor.deploy.stack import POLL_SECONDS, AwsAccount, DeployFailed, NotOnFreePlan, Stack, code_of


def folder_of(stack: str) -> str:
    """Returns the stack's folder in SSM, which is all that the instance's role can read."""
    return f"/synthmon/{stack}"


def variables_folder(stack: str) -> str:
    return f"{folder_of(stack)}/env"


class Parameters:
    def __init__(self, account: AwsAccount, stack: str) -> None:
        self._ssm, self.folder = account["ssm"], variables_folder(stack)

    def read(self) -> dict[str, str]:
        pages = self._ssm.get_paginator("get_parameters_by_path").paginate(Path=self.folder, WithDecryption=True)
        return {item["Name"].rpartition("/")[2]: item["Value"] for page in pages for item in page["Parameters"]}

    def write(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            path = f"{self.folder}/{name}"
            try:
                # That tier is the free one unless the value is over 4 KB.
                self._ssm.put_parameter(
                    Name=path, Value=value, Type="SecureString", Tier="Intelligent-Tiering", Overwrite=True
                )
            except ClientError as error:  # its text can quote the value
                raise DeployFailed(
                    f"SSM answered {code_of(error)} for {path}; check that ssm:PutParameter is allowed"
                ) from None

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._ssm.delete_parameter(Name=f"{self.folder}/{name}")


CURRENT = "releases/current.tar.gz"  # what a new instance boots: the last release that was healthy
_BOOT_LOG = "evidence/boot.log"
_TRIES_FOR_THE_AGENT = 24  # after a restart it takes a minute or so to report in
_UNFINISHED = ("Pending", "InProgress", "Delayed", "Cancelling")


def s3_location(stack: Stack, name: str) -> dict[str, str]:
    """Returns boto3's arguments for a file in the stack's folder of the bucket."""
    return {"Bucket": stack.outputs["BucketName"], "Key": f"{stack.parameters['Prefix']}/{name}"}


def launch(account: AwsAccount, stack: Stack, parameters: Mapping[str, str], release: Release) -> None:
    s3, log = account["s3"], s3_location(stack, _BOOT_LOG)
    s3.put_object(**s3_location(stack, CURRENT), Body=release.archive)
    s3.delete_object(**log)
    try:
        stack.update({**parameters, "Launch": "true"})
    except NotOnFreePlan as error:  # no instance started, so there is no log to look for
        raise DeployFailed(f"{error}\nNothing is monitoring until then.") from None
    except DeployFailed as error:
        output = "The instance left no log. If it started, check that its subnet reaches the internet."
        with suppress(ClientError):
            output = f"The instance's log ends:\n{_tail(s3.get_object(**log)['Body'].read().decode(errors='replace'))}"
        raise DeployFailed(f"{error}\n{output}\nNothing is monitoring. Deploy again once this is fixed.") from None


def ship(account: AwsAccount, stack: Stack, release: Release) -> None:
    s3, ssm, instance = account["s3"], account["ssm"], stack.outputs["InstanceId"]
    name = f"candidates/{release.id}.tar.gz"
    candidate = s3_location(stack, f"releases/{name}")
    s3.put_object(**candidate, Body=release.archive)
    outcome = _outcome(ssm, _send(ssm, instance, f"/opt/synthmon/install {name}"), instance)
    s3.delete_object(**candidate)
    if outcome["Status"] != "Success":
        output = _tail(outcome.get("StandardErrorContent") or outcome.get("StatusDetails", ""))
        raise DeployFailed(f"The instance did not take the release ({outcome['Status']}). It said:\n{output}")
    s3.put_object(**s3_location(stack, CURRENT), Body=release.archive)


def exported_controls(account: AwsAccount, stack: Stack) -> bytes:
    """Returns what `heals export` prints on the instance. It comes by the bucket, as Run Command cuts long output."""
    s3, ssm, instance = account["s3"], account["ssm"], stack.outputs["InstanceId"]
    file = s3_location(stack, f"evidence/learned-{uuid.uuid4().hex}.json")  # the only folder that the role can write
    upload = shlex.join(["aws", "s3", "cp", "--region", account.region, "-", f"s3://{file['Bucket']}/{file['Key']}"])
    command = f'learned=$(docker exec synthmon synthmon heals export) && printf %s "$learned" | {upload}'
    outcome = _outcome(ssm, _send(ssm, instance, command), instance)
    if outcome["Status"] != "Success":
        output = _tail(outcome.get("StandardErrorContent") or outcome.get("StatusDetails", ""))
        fix = "If it runs an older synthmon, `synthmon deploy` upgrades it."
        raise DeployFailed(
            f"The instance did not export its learned controls ({outcome['Status']}). It said:\n{output}\n{fix}"
        )
    content: bytes = s3.get_object(**file)["Body"].read()
    s3.delete_object(**file)
    return content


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
        time.sleep(POLL_SECONDS)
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
        time.sleep(POLL_SECONDS)


def _tail(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines()[-40:])


NEVER_MADE = ("", "ROLLBACK_COMPLETE", "ROLLBACK_FAILED")


@dataclass(frozen=True)
class DeployStep:
    what: str
    do: Callable[[], object]


def deployment(
    account: AwsAccount, stack: Stack, parameters: Mapping[str, str], shipment: Shipment
) -> Iterator[DeployStep]:
    store = Parameters(account, stack.name)
    stored, variables, release = store.read(), shipment.variables, shipment.release
    yield from _stack_steps(stack, parameters)
    if changed := {name: value for name, value in sorted(variables.items()) if stored.get(name) != value}:
        names = ", ".join(f"{name} ({'changed' if name in stored else 'new'})" for name in changed)
        yield DeployStep(f"Store in SSM under {store.folder}: {names}", partial(store.write, changed))
    shipped = f"release {release.id} ({', '.join(release.project_files)})"
    if parameters["Launch"] == "true":
        what = (
            f"Ship {shipped} to {stack.outputs['InstanceId']}, which keeps the previous release if this one is not "
            "healthy"
        )
        yield DeployStep(what, partial(ship, account, stack, release))
    else:
        what = f"Launch a {parameters['InstanceType']} with {shipped}. It builds its image, which takes some minutes"
        yield DeployStep(what, partial(launch, account, stack, parameters, release))
    # Last, since the release before may need them. An unnamed one with another value is somebody else's choice.
    kept = {name for name in (*UNNAMED, MODEL_ON_DEMAND) if stored.get(name) != shipment.unwanted.get(name)}
    if unused := sorted(stored.keys() - variables.keys() - kept):
        yield DeployStep(f"Remove from SSM, as no longer used: {', '.join(unused)}", partial(store.delete, unused))


def teardown(account: AwsAccount, stack: Stack) -> Iterator[DeployStep]:
    store = Parameters(account, stack.name)
    if stack.status:
        yield DeployStep(f"Delete the stack {stack.name}, with its instance, topic, alarm and logs", stack.delete)
    if names := sorted(store.read()):
        yield DeployStep(f"Remove from SSM: {', '.join(names)}", partial(store.delete, names))


def _stack_steps(stack: Stack, parameters: Mapping[str, str]) -> Iterator[DeployStep]:
    if stack.status in NEVER_MADE:
        if stack.status:
            yield DeployStep("Delete what is left of the stack that could not be created", stack.delete)
        bucket = f"the bucket {parameters['ExistingBucket']}" if parameters["ExistingBucket"] else "a bucket"
        topic = f"a topic for {parameters['AlertEmail']}, " if parameters["AlertEmail"] else ""
        what = f"{topic}{bucket}, a role, and a volume beside {parameters['SubnetId']}"
        yield DeployStep(f"Create the stack, with {what}", partial(stack.create, parameters))
        return
    if stack.status.endswith("_FAILED"):
        raise DeployFailed(f"The stack {stack.name} is stuck in {stack.status}. CloudFormation's console says why.")
    before = stack.parameters
    changes = [f"{key} to {value or 'none'}" for key, value in parameters.items() if before.get(key, "") != value]
    if before["Launch"] != parameters["Launch"]:
        # The volume must be free before another instance can have it.
        what = f"Terminate {stack.outputs['InstanceId']}, keeping the state volume. Checks stop until the next is up"
        yield DeployStep(what, partial(stack.update, parameters))
    elif changes := changes + ([] if stack.template_is_current() else ["its template to this version's"]):
        yield DeployStep(f"Update the stack: {', '.join(changes)}", partial(stack.update, parameters))
