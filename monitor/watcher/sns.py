"""Notices by SNS, which mails them to a topic's subscribers."""

import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from monitor.watcher.aws import client, delivering
from monitor.watcher.notice import Notice, one_line

_LONGEST_SUBJECT = 99
_LARGEST_MESSAGE = 262_144  # bytes
_SECONDS_BETWEEN = 0.2  # above ten mails a second, SNS suspends the subscription


def region_of(topic_arn: str) -> str | None:
    return "".join(topic_arn.split(":")[3:4]) or None


class Topic:
    def __init__(self, arn: str, env: Mapping[str, str]) -> None:
        self.name = arn
        self._env = env

    def send(self, notice: Notice) -> None:
        with delivering():
            self._sns.publish(
                TopicArn=self.name,
                Subject=one_line(notice.subject, _LONGEST_SUBJECT),
                Message=notice.body.encode()[:_LARGEST_MESSAGE].decode(errors="ignore"),
            )
        time.sleep(_SECONDS_BETWEEN)

    @cached_property
    def _sns(self) -> Any:
        return client("sns", self._env, region_of(self.name))
