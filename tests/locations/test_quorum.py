from datetime import UTC, datetime, timedelta

import pytest

from monitor.config.flow import Flow
from monitor.config.project import Check
from monitor.domain.result import Outcome, StepResult, TurnedAway
from monitor.domain.verdict import Cause, Finding
from monitor.runner.backoff import latest_pause
from monitor.runner.run import LocationRun, decide, plan_locations
from tests.store.results import failed, passed

CAUSES = {
    "pass": None,
    "healed": None,
    "fail": Cause.SERVER_ERROR,
    "refused": Cause.LOGIN_REJECTED,
    "slow": Cause.SLOW,
    "blocked": Cause.BOT_CHECK,
    "dead": Cause.LOCATION_SILENT,
    "unsure": Cause.NO_MODEL,
}


def locations(words):
    def outcome(word):
        step = StepResult(name="chat", verdict="healthy", heals=["a heal"] * (word == "healed"))
        return Outcome([step], CAUSES[word] and Finding(CAUSES[word], "Why."))

    return [LocationRun(f"at{number}", number, [outcome(word)]) for number, word in enumerate(words.split())]


@pytest.mark.parametrize(
    ("words", "quorum", "cause"),
    [
        ("pass pass pass", None, None),
        ("fail pass pass", None, "regional_failure"),
        ("fail pass fail", None, "server_error"),
        ("fail pass", None, "regional_failure"),
        ("fail fail pass pass", None, "regional_failure"),
        ("pass pass fail", 1, "server_error"),
        ("fail fail pass", 3, "regional_failure"),
        ("fail fail dead", 3, "server_error"),
        ("dead dead pass", None, None),
        ("dead unsure fail", None, "server_error"),
        ("dead pass fail", None, "regional_failure"),
        ("dead dead dead", None, "location_silent"),
        ("dead unsure dead", None, "no_model"),
        ("blocked blocked fail", None, "server_error"),
        ("blocked blocked pass", None, "regional_failure"),
        ("dead blocked blocked", None, "bot_check"),
        ("pass slow pass", None, "slow"),
        ("fail fail refused", None, "login_rejected"),
    ],
)
def test_the_verdict_of_a_run(words, quorum, cause):
    given = locations(words)
    flow = Flow.model_construct(locations=[one.name for one in given], quorum=quorum)
    finding = decide(given, flow.failures_for_outage, review_heals=False).finding
    assert (finding and finding.cause) == cause


@pytest.mark.parametrize(("review", "kept"), [(False, "at1"), (True, "at0")])
def test_a_script_that_still_works_somewhere_is_kept_but_a_heal_under_review_is_shown(review, kept):
    assert decide(locations("healed pass"), 2, review_heals=review).location.name == kept


def test_a_location_that_was_blocked_stays_away_for_the_backoff_and_one_that_was_refused_goes_last():
    before = locations("refused blocked pass")
    before[1].started_at = datetime.now(UTC) - timedelta(minutes=10)
    last = passed(locations=[one.result(decides=False) for one in before])
    block = last.locations[1].turned_away = TurnedAway(at=before[1].started_at, times=5)
    flow = Flow.model_construct(locations=[one.name for one in before])
    planned = plan_locations(flow, last, backoff=3600)
    assert [(one.name, one.verdict) for one in planned] == [("at1", "blocked"), ("at2", "skipped"), ("at0", "skipped")]
    assert planned[0].started_at == before[1].started_at
    assert not any(one.ruled_out for one in plan_locations(flow, last, backoff=300))
    assert planned[0].result(decides=False).turned_away == block

    block.times = 4  # eight minutes, which have passed
    again = plan_locations(flow, last, backoff=3600)[0]
    assert not again.ruled_out
    again.attempts = before[1].attempts
    assert again.result(decides=False).turned_away.times == 5


@pytest.mark.parametrize(("words", "is_held"), [("blocked blocked", True), ("blocked dead", False)])
def test_a_whole_check_backs_off_only_when_every_location_was_blocked(words, is_held):
    last = failed(cause=Cause.BOT_CHECK, locations=[one.result(decides=False) for one in locations(words)])
    check = Check.model_construct(flow=Flow.model_construct())
    assert bool(latest_pause(check, last, None, backoff=3600)) == is_held
