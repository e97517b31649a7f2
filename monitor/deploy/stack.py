"""Reads and changes the CloudFormation stack, and tells the user how it stands.

SNS drops a notice for a topic that has no subscriber, so that is looked at too.
"""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError, ProfileNotFound

from monitor.config.aws import client
from monitor.config.errors import ConfigError, Problem
from monitor.deploy.release import TEMPLATE

POLL_SECONDS = 5


class DeployFailed(Exception):
    """A deployment failed. The message says what went wrong, and what state that leaves things in."""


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
def translating_aws_errors() -> Iterator[None]:
    """Raises ConfigError or DeployFailed in place of boto3's errors."""
    try:
        yield
    except NoRegionError:
        raise refusal("no AWS region is set; pass --region, or set AWS_REGION") from None
    except (NoCredentialsError, ProfileNotFound):
        raise refusal("there are no AWS credentials; run `aws login`, or set AWS_PROFILE to a profile") from None
    except (BotoCoreError, ClientError) as error:
        raise DeployFailed(f"{error}\nOnce that is fixed, the same command carries on from here.") from None


# Whatever a later template or a change by hand asks for, these are never replaced on the quiet.
_KEPT = ["AWS::EC2::Instance", "AWS::EC2::Volume", "AWS::S3::Bucket"]
_EVERYTHING = {"Principal": "*", "Resource": "*"}
_POLICY = {
    "Statement": [
        {"Effect": "Allow", "Action": "Update:*", **_EVERYTHING},
        {
            "Effect": "Deny",
            "Action": "Update:Replace",
            "Condition": {"StringEquals": {"ResourceType": _KEPT}},
            **_EVERYTHING,
        },
    ]
}
_FREE_PLAN_REFUSAL = "instance type is not eligible for Free Tier"  # EC2's words; it has no code of its own
_FREE_PLAN_ADVICE = (
    "This account is on AWS's Free plan, which allows only some instance types. "
    "Pass --instance-type c7i-flex.large (4 GiB) or t3.small (2 GiB), or move the account to the Paid plan."
)


class Stack:
    """Reads and changes one stack. A change that fails raises DeployFailed with CloudFormation's reasons."""

    def __init__(self, account: AwsAccount, name: str, say: Callable[[str], None]) -> None:
        self._api, self.name, self._say = account["cloudformation"], name, say
        self._template = TEMPLATE.read_text(encoding="utf-8")
        self._state: dict[str, Any] = {}
        self._refresh()
        if self._state and not self._state.get("Description", "").startswith("synthmon "):
            raise refusal(f"the stack {name} is not one of synthmon's; choose another name with --stack")

    @property
    def status(self) -> str:
        """This is empty when there is no stack."""
        return str(self._state.get("StackStatus", ""))

    @property
    def busy(self) -> bool:
        return self.status.endswith("_IN_PROGRESS") and self.status != "REVIEW_IN_PROGRESS"

    @property
    def parameters(self) -> dict[str, str]:
        return {item["ParameterKey"]: item["ParameterValue"] for item in self._state.get("Parameters", [])}

    @property
    def outputs(self) -> dict[str, str]:
        return {item["OutputKey"]: item["OutputValue"] for item in self._state.get("Outputs", [])}

    def template_is_current(self) -> bool:
        return str(self._api.get_template(StackName=self.name)["TemplateBody"]).strip() == self._template.strip()

    def create(self, parameters: Mapping[str, str]) -> None:
        made = self._api.create_stack(**self._request(parameters))
        self._state = {"StackId": made["StackId"]}
        self._follow(None, "CREATE_COMPLETE")

    def update(self, parameters: Mapping[str, str]) -> None:
        last = self._last_event()
        try:
            self._api.update_stack(**self._request(parameters))
        except ClientError as error:
            if "No updates are to be performed" not in str(error):
                raise
        else:
            self._follow(last, "UPDATE_COMPLETE")

    def delete(self) -> None:
        last = self._last_event()
        self._api.delete_stack(StackName=self.name)
        self._follow(last, "DELETE_COMPLETE")
        self._state = {}

    def settle(self) -> None:
        """Waits for a change that is under way, however it ends."""
        self._follow(self._last_event(), None)
        if self.status == "DELETE_COMPLETE":
            self._state = {}

    def _request(self, parameters: Mapping[str, str]) -> dict[str, Any]:
        return {
            "StackName": self.name,
            "TemplateBody": self._template,
            "Parameters": [{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
            "Capabilities": ["CAPABILITY_IAM"],
            "StackPolicyBody": json.dumps(_POLICY),
        }

    def _refresh(self) -> None:
        try:
            # By its id once that is known: a deleted stack no longer answers to its name.
            self._state = self._api.describe_stacks(StackName=self._state.get("StackId", self.name))["Stacks"][0]
        except ClientError as error:
            if self._state or "does not exist" not in str(error):
                raise

    def _last_event(self) -> str | None:
        events = self._api.describe_stack_events(StackName=self._state["StackId"])["StackEvents"]
        return str(events[0]["EventId"]) if events else None

    def _events_after(self, last: str | None) -> list[dict[str, Any]]:
        pages = self._api.get_paginator("describe_stack_events").paginate(StackName=self._state["StackId"])
        newest_first = (event for page in pages for event in page["StackEvents"])
        return list(takewhile(lambda event: event["EventId"] != last, newest_first))[::-1]

    def _follow(self, last: str | None, wanted: str | None) -> None:
        reasons = []
        while True:
            self._refresh()
            for event in self._events_after(last):
                last, status, name = event["EventId"], event["ResourceStatus"], event["LogicalResourceId"]
                reason = event.get("ResourceStatusReason", "")
                if not status.endswith("_IN_PROGRESS"):
                    self._say(f"  {name}: {status}")
                if status.endswith("_FAILED") and not reason.endswith("cancelled"):  # those only follow another's
                    reasons.append(f"  {name}: {reason}")
            if not self.busy:
                break
            time.sleep(POLL_SECONDS)
        if wanted and self.status != wanted:
            reasons = reasons or [f"  {self._state.get('StackStatusReason', 'CloudFormation gave no reason.')}"]
            message = "\n".join([f"The stack {self.name} ended as {self.status}:", *reasons])
            if _FREE_PLAN_REFUSAL in message:
                raise NotOnFreePlan(f"{message}\n{_FREE_PLAN_ADVICE}")
            raise DeployFailed(message)


MINUTES_TO_CONFIRM = 5


class Subscription:
    """Tracks the subscription of the address that was given to `--email`."""

    def __init__(self, account: AwsAccount, stack: Stack) -> None:
        self._account, self._topic, self.email = account, stack.outputs["TopicArn"], stack.parameters["AlertEmail"]
        self._confirmed = self._confirmed_endpoints()

    @property
    def is_confirmed(self) -> bool:
        return self.email.lower() in self._confirmed

    def wait(self) -> None:
        deadline = time.monotonic() + MINUTES_TO_CONFIRM * 60
        while not self.is_confirmed and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            self._confirmed = self._confirmed_endpoints()

    def warning(self) -> Iterator[str]:
        if self._confirmed:
            yield f"{self.email} WILL NOT BE MAILED: it has not confirmed. Only the topic's other subscribers will."
        else:
            yield "NOBODY WILL BE MAILED about an outage or a dead monitor: the topic has no confirmed subscriber."
        yield f"Confirm the subscription: open the link that AWS mailed to {self.email}."
        yield "If that mail is lost or over two days old, ask for another:"
        yield (
            f"  aws sns subscribe --region {self._account.region} --topic-arn {self._topic} "
            f"--protocol email --notification-endpoint {self.email}"
        )

    def _confirmed_endpoints(self) -> set[str]:
        pages = self._account["sns"].get_paginator("list_subscriptions_by_topic").paginate(TopicArn=self._topic)
        listed = [subscription for page in pages for subscription in page["Subscriptions"]]
        return {found["Endpoint"].lower() for found in listed if found["SubscriptionArn"].startswith("arn:")}


def next_steps(account: AwsAccount, stack: Stack) -> Iterator[str]:
    outputs, region = stack.outputs, f"--region {account.region}"
    session = f"aws ssm start-session {region} --target {outputs['InstanceId']}"
    if location := stack.parameters.get("WorkerLocation"):
        yield f"The worker of {location} is running on {outputs['InstanceId']}."
        yield f"Add {location} to a flow's `locations`, and try it with `synthmon doctor`. Follow its log:"
        yield f"  aws logs tail {region} --follow {outputs['LogGroup']}"
        return
    yield f"synthmon is on {outputs['InstanceId']}."
    yield "Open the dashboard at http://localhost:8080 while this runs:"
    yield f"  {session} \\"
    yield "    --document-name AWS-StartPortForwardingSession --parameters portNumber=8080,localPortNumber=8080"
    yield "Send yourself a test alert:"
    yield f"  {session}"
    yield "  sudo docker exec synthmon synthmon doctor --send-test-alert"
    yield "Follow the log:"
    yield f"  aws logs tail {region} --follow {outputs['LogGroup']}"


def what_is_kept(stack: Stack) -> Iterator[str]:
    """Says what a teardown leaves behind. Call it before the stack is deleted."""
    if bucket := stack.outputs.get("BucketName"):
        yield "Two things are kept, and billed, until you delete them:"
        yield f"  the evidence and the release in s3://{bucket}/{stack.parameters['Prefix']}/"
        yield "  a snapshot of the state volume, under Snapshots in the EC2 console"
