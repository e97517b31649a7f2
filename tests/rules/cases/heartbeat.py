from monitor.domain.pings import Gap, Ping, PingRecord
from monitor.steps import heartbeat
from tests.rules.cases import Case


def at(now, last=None, *gaps):
    record = PingRecord(now=now, awaited_since=0, last=last, gaps=gaps)
    return heartbeat.Watched(check="backup/default", every=100, grace=10, pings=record)


CALLED = Ping(0, by_address=True)
CASES = [
    Case(heartbeat.job_failed, fires=at(1, Ping(0, "")), quiet=at(1, Ping(0))),
    Case(heartbeat.job_late, fires=at(111), quiet=at(110)),
    Case(heartbeat.no_ping_yet, fires=at(110), quiet=at(111)),
    Case(heartbeat.ping_missed, fires=at(111, CALLED, Gap(80, 95)), quiet=at(111, CALLED, Gap(40, 85))),
    Case(heartbeat.ping_missed, fires=at(111, CALLED, Gap(80, 95)), quiet=at(111, Ping(0), Gap(80, 95))),
    Case(heartbeat.pinged_in_time, fires=at(110, Ping(0)), quiet=at(111, Ping(0))),
]
