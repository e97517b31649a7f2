"""Sends notices to an SNS topic, which mails them to its subscribers."""

import time
from collections.abc import Sequence
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError

from monitor.alerts.channels.base import NoticeRefused, Target, delivering, in_time, key_for, only_target
from monitor.alerts.notice import LONGEST_SUBJECT, Notice, fitted, one_line
from monitor.config.aws import client, region_of
from monitor.config.envfile import environment
from monitor.config.references import resolve
from monitor.config.settings import Alerts

_BAD_REQUEST = ("InvalidParameter", "InvalidParameterValue", "ParameterValueInvalid", "ValidationException")
_LARGEST_MESSAGE = 262_144  # bytes
_SECONDS_BETWEEN = 0.2  # above ten mails a second, SNS suspends the subscription


class Topic:
    keeps_incidents = takes_acks = False

    def __init__(self, written: str, root: Path) -> None:
        self.key, self.name = key_for(written), f"SNS {written}"
        self._written, self._root = written, root

    def targets(self) -> Sequence[Target]:
        _ = self._arn  # raises if its reference has no value
        return only_target(self)

    def send(self, notice: Notice) -> None:
        subject = one_line(notice.subject, LONGEST_SUBJECT)
        message = fitted(notice, _LARGEST_MESSAGE, lambda text: len(text.encode())).body
        with delivering():
            try:
                in_time(lambda: self._sns.publish(TopicArn=self._arn, Subject=subject, Message=message))
            except ClientError as error:
                if _is_about_the_notice(error):
                    raise NoticeRefused(str(error)) from error
                raise
        time.sleep(_SECONDS_BETWEEN)

    def subscribers(self) -> tuple[int, int]:
        """Counts the subscribers who have confirmed, and those who have yet to."""
        with delivering():
            pages = self._sns.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=self._arn)
            arns = [entry["SubscriptionArn"] for page in pages for entry in page["Subscriptions"]]
        return sum(arn.startswith("arn:") for arn in arns), arns.count("PendingConfirmation")

    @cached_property
    def _arn(self) -> str:
        return str(resolve(Alerts.model_construct(sns_topic_arn=self._written), self._root, ("alerts",)).sns_topic_arn)

    @cached_property
    def _sns(self) -> Any:
        return client("sns", environment(self._root), region_of(self._arn))


def _is_about_the_notice(error: ClientError) -> bool:
    """Tells a refused notice from throttling, an expired token or a wrong ARN, which also give a 400."""
    details, status = error.response.get("Error", {}), error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    is_too_large = status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    return is_too_large or (details.get("Code") in _BAD_REQUEST and "arn" not in details.get("Message", "").lower())
