from datetime import timedelta

from monitor.alerts.policy import AlertPolicy
from monitor.config.alerts import Alerts


def policy(**changes):
    return AlertPolicy(
        **{"verdicts": Alerts().verdicts, "after_failures": 1, "remind_every": timedelta(hours=4)} | changes
    )
