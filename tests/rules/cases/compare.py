from datetime import UTC, datetime

from monitor.steps import compare
from tests.rules.cases import Case


def balance(value):
    return compare.Comparison(name="balance", value=value, condition="> 100", now=datetime(2026, 1, 1, tzinfo=UTC))


CASES = [
    Case(compare.value_unclear, fires=balance("1,234"), quiet=balance("1,234.00")),
    Case(compare.condition_unmet, fires=balance("100"), quiet=balance("100.01")),
    Case(compare.condition_met, fires=balance("100.01"), quiet=balance("NaN")),
]
