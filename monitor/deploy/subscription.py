"""Whether the stack's topic reaches anyone. SNS accepts a notice for a topic that has no subscriber, and drops it."""

import time
from collections.abc import Iterator

from monitor.deploy.account import SECONDS_BETWEEN_LOOKS, AwsAccount
from monitor.deploy.stack import Stack

MINUTES_TO_CONFIRM = 5


class Subscription:
    """The subscription of the address that was given to `--email`."""

    def __init__(self, account: AwsAccount, stack: Stack) -> None:
        self._account, self._topic, self.email = account, stack.outputs["TopicArn"], stack.parameters["AlertEmail"]
        self._confirmed = self._confirmed_endpoints()

    @property
    def is_confirmed(self) -> bool:
        return self.email.lower() in self._confirmed

    def wait(self) -> None:
        deadline = time.monotonic() + MINUTES_TO_CONFIRM * 60
        while not self.is_confirmed and time.monotonic() < deadline:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            self._confirmed = self._confirmed_endpoints()

    def warning(self) -> Iterator[str]:
        if self._confirmed:
            yield f"{self.email} WILL NOT BE MAILED: it has not confirmed. Only the topic's other subscribers will."
        else:
            yield "NOBODY WILL BE MAILED, of an outage or of a dead monitor: the topic has no confirmed subscriber."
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
