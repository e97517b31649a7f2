import pytest

from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import Pending, hint, hint_answered_by, proof, veto, weigh
from tests.rules.recorded import verdict


@veto
def broke(seen):
    return Finding(Cause.SERVER_ERROR, "It broke.")


@veto
def late(seen):
    return Pending(Finding(Cause.TIMEOUT, "It is late."))


@veto
def silent(seen):
    return None


@proof
def shown(seen):
    return "It is shown."


@proof
def summed(seen):
    return "It adds up."


@hint
def noted(seen):
    return "It is red."


@hint
def doubted(seen):
    return Finding(Cause.BAD_REPLY, "It says sorry.")


@hint_answered_by(summed)
def cut(seen):
    return Finding(Cause.DOUBTFUL_REPLY, "It is cut.")


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([silent], "assumed"),
        ([noted], "assumed"),
        ([shown], "proved"),
        ([shown, broke], "failed: server_error"),
        ([shown, late], "waiting: timeout"),
        ([late, broke], "failed: server_error"),
        ([doubted], "doubted: bad_reply"),
        ([doubted, shown], "proved"),
        ([cut, shown], "doubted: doubtful_reply"),
        ([cut, summed], "proved"),
        ([cut, doubted], "doubted: bad_reply"),
    ],
)
def test_a_veto_fails_a_proof_passes_and_a_hint_asks_for_more(rules, expected):
    assert verdict(weigh(rules, None)) == expected


def test_the_ruling_lists_what_fired():
    evidence = weigh([silent, shown, noted], None).evidence
    assert [(one.rule, one.kind, one.detail) for one in evidence] == [
        ("shown", "proof", "It is shown."),
        ("noted", "hint", "It is red."),
    ]
