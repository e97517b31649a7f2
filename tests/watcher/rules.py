from datetime import timedelta

from monitor.config.alerts import Alerts
from monitor.watcher.rules import Rules


def rules(**changes):
    return Rules(**{"verdicts": Alerts().verdicts, "after_failures": 1, "remind_every": timedelta(hours=4)} | changes)
