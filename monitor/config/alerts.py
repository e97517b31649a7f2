"""Where notices go and when: the `alerts` block of the settings, a flow or a profile."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from monitor.config.schema import Model
from monitor.config.values import Count, Duration, Later, Many, one_of
from monitor.domain.verdict import Verdict


def _shaped(pattern: str, message: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(message)
        return text.strip()

    return AfterValidator(check)


_TOPIC = r"arn:[\w-]+:sns:[\w-]+:\d+:[\w.-]+"
Topic = Annotated[str, _shaped(_TOPIC, "not a topic's ARN; write arn:aws:sns:REGION:ACCOUNT:NAME")]
Bucket = Annotated[str, _shaped(r"s3://[\w.-]+(/.*)?", "not an S3 address; write s3://BUCKET or s3://BUCKET/PREFIX")]
Channel = Annotated[str, _shaped(r"\w+://.*", "not an Apprise URL; write one such as slack://TOKEN/CHANNEL")]
Alertable = Annotated[Verdict, one_of("degraded", "unhealthy", "blocked", "inconclusive")]


class Alerts(Model):
    sns_topic_arn: Later[Topic] | None = None
    s3_uri: Later[Bucket] | None = None
    apprise: Many[Later[Channel]] = Field(default=(), repr=False)
    verdicts: Many[Later[Alertable]] = (Verdict.UNHEALTHY, Verdict.BLOCKED, Verdict.INCONCLUSIVE)
    after_failures: Later[Count] = 1
    remind_every: Later[Duration] = 4 * 3600.0
