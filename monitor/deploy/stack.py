"""The CloudFormation stack: how it stands, and changing it with progress."""

import json
import time
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

from botocore.exceptions import ClientError

from monitor.deploy.account import SECONDS_BETWEEN_LOOKS, AwsAccount, DeployFailed, NotOnFreePlan, refusal
from monitor.deploy.release import TEMPLATE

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
    """Its changes raise DeployFailed with CloudFormation's reasons."""

    def __init__(self, account: AwsAccount, name: str, say: Callable[[str], None]) -> None:
        self._api, self.name, self._say = account["cloudformation"], name, say
        self._template = TEMPLATE.read_text(encoding="utf-8")
        self._state: dict[str, Any] = {}
        self._look()
        if self._state and not self._state.get("Description", "").startswith("synthmon "):
            raise refusal(f"the stack {name} is not one of synthmon's; choose another name with --stack")

    @property
    def status(self) -> str:
        """Empty when there is no stack."""
        return str(self._state.get("StackStatus", ""))

    @property
    def busy(self) -> bool:
        return self.status.endswith("_IN_PROGRESS") and self.status != "REVIEW_IN_PROGRESS"

    @property
    def parameters(self) -> dict[str, str]:
        return {one["ParameterKey"]: one["ParameterValue"] for one in self._state.get("Parameters", [])}

    @property
    def outputs(self) -> dict[str, str]:
        return {one["OutputKey"]: one["OutputValue"] for one in self._state.get("Outputs", [])}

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
        """Wait for a change that is under way, however it ends."""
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

    def _look(self) -> None:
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
            self._look()
            for event in self._events_after(last):
                last, status, name = event["EventId"], event["ResourceStatus"], event["LogicalResourceId"]
                reason = event.get("ResourceStatusReason", "")
                if not status.endswith("_IN_PROGRESS"):
                    self._say(f"  {name}: {status}")
                if status.endswith("_FAILED") and not reason.endswith("cancelled"):  # those only follow another's
                    reasons.append(f"  {name}: {reason}")
            if not self.busy:
                break
            time.sleep(SECONDS_BETWEEN_LOOKS)
        if wanted and self.status != wanted:
            reasons = reasons or [f"  {self._state.get('StackStatusReason', 'CloudFormation gave no reason.')}"]
            said = "\n".join([f"The stack {self.name} ended as {self.status}:", *reasons])
            if _FREE_PLAN_REFUSAL in said:
                raise NotOnFreePlan(f"{said}\n{_FREE_PLAN_ADVICE}")
            raise DeployFailed(said)
