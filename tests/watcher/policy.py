from datetime import timedelta

from monitor.config.alerts import Alerts
from monitor.watcher.policy import AlertPolicy


def policy(**changes):
    return AlertPolicy(
        **{"verdicts": Alerts().verdicts, "after_failures": 1, "remind_every": timedelta(hours=4)} | changes
    )
