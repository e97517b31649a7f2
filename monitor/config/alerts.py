"""Where notices go and when: the `alerts` block of the settings, a flow or a profile."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, WithJsonSchema

from monitor.config.schema import ConfigModel
from monitor.config.values import Count, Duration, Later, Many, looks_like, one_of
from monitor.domain.verdict import Verdict


def _shaped(pattern: str, message: str) -> tuple[AfterValidator, WithJsonSchema]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(message)
        return text.strip()

    return AfterValidator(check), looks_like(f"^{pattern}$", message)


def _standard(arn: str) -> str:
    if arn.endswith(".fifo"):
        raise ValueError("a FIFO topic delivers only to queues, and cannot mail anyone; use a standard topic")
    return arn


_TOPIC = r"arn:[\w-]+:sns:[\w-]+:\d+:[\w.-]+"
Topic = Annotated[
    str, *_shaped(_TOPIC, "not a topic's ARN; write arn:aws:sns:REGION:ACCOUNT:NAME"), AfterValidator(_standard)
]
Bucket = Annotated[str, *_shaped(r"s3://[\w.-]+(/.*)?", "not an S3 address; write s3://BUCKET or s3://BUCKET/PREFIX")]
Channel = Annotated[str, *_shaped(r"\w+://.*", "not an Apprise URL; write one such as slack://TOKEN/CHANNEL")]
_ALERTABLE = ["degraded", "unhealthy", "blocked", "inconclusive"]
Alertable = Annotated[Verdict, one_of(*_ALERTABLE), WithJsonSchema({"enum": _ALERTABLE})]


class Alerts(ConfigModel):
    sns_topic_arn: Later[Topic] | None = Field(
        default=None, description="A standard SNS topic for notices, not a FIFO one. Default: $SNS_TOPIC_ARN."
    )
    s3_uri: Later[Bucket] | None = Field(
        default=None,
        description="Takes the evidence of each run that a failure notice quotes. Default: s3://$S3_BUCKET/$S3_PREFIX.",
    )
    apprise: Many[Later[Channel]] = Field(
        default=(),
        repr=False,
        description="URLs of other channels: Slack, Teams, PagerDuty, mail, or a webhook's `https://` address.",
    )
    verdicts: Many[Later[Alertable]] = Field(
        default=(Verdict.UNHEALTHY, Verdict.BLOCKED, Verdict.INCONCLUSIVE),
        description="The verdicts that count as failures. Unless this is set, a `degraded` that lasts is told too.",
    )
    after_failures: Later[Count] = Field(default=1, description="Failures in a row that open an incident.")
    remind_every: Later[Duration] = Field(
        default=4 * 3600.0, description="The time between reminders, until someone acknowledges the incident."
    )
    flapping: Later[bool] = Field(default=True, description="`false` tells of every change, however many there are.")

    @property
    def has_destination(self) -> bool:
        return bool(self.sns_topic_arn or self.apprise)

    @property
    def only_prints(self) -> bool:
        """`apprise: []` says that having no destination is meant."""
        return not self.has_destination and "apprise" in self.model_fields_set
