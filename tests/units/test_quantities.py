from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.domain.quantities import NotThere, Style, Unclear, read_date, read_number, style_of
from monitor.steps.compare import Comparison

NOW = datetime(2026, 12, 31, 12, 0, 0, 123457, tzinfo=ZoneInfo("Europe/Paris"))


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("1,234.50 €", "1234.5"),
        ("1.234,50 €", "1234.5"),
        ("1\u202f234,5\u00a0€", "1234.5"),
        ("CHF 1'234.50", "1234.5"),
        ("₹1,23,456", "123456"),
        ("1,234,567", "1234567"),
        ("1.234.567", "1234567"),
        ("0,125", "0.125"),
        ("1234.567", "1234.567"),
        ("12,5 %", "12.5"),
        (".5", "0.5"),
        ("Rs.500", "500"),
        ("42.", "42"),
        ("−5", "-5"),
        ("-$5.00", "-5"),
        ("$-5.00", "-5"),
        ("-US$ 5", "-5"),
        ("EUR -5", "-5"),
        ("$(500.00)", "-500"),
        ("(500.00) €", "-500"),
        ("(500.00) USD", "-500"),
        ("- $500", "-500"),
        ("-kr 500", "-500"),
        ("-Rs. 500", "-500"),
        ("\u2011500", "-500"),
        ("2 Billion", "2000000000"),
        ("1,2 Mrd. €", "1200000000"),
        ("9 €/month", "9"),
        ("21.5°C", "21.5"),
        ("- 5,00 €", "-5"),
        ("5.00-", "-5"),
        ("($1,200.00)", "-1200"),
        ("100,- €", "100"),
        ("1.2k users", "1200"),
        ("$3.5M", "3500000"),
        ("2 million", "2000000"),
        ("5 kg", "5"),
        ("1e-05", "0.00001"),
        ("１２３", "123"),
    ],
)
def test_a_number_as_people_write_it(text, amount):
    assert read_number(text, Style()).amount == Decimal(amount)


@pytest.mark.parametrize(
    "text",
    [
        "1,234",
        "1.234",
        "3 of 10",
        "(12)",
        "1,2,3",
        "1.2.3",
        "12:30",
        "1,23.4,5",
        "T-17",
        "kr-500",
        "Error 503",
        "500 Internal Server Error",
        "< 5",
        "99+",
        "5 lakh ₹",
    ],
)
def test_a_number_in_doubt_is_refused(text):
    with pytest.raises(Unclear):
        read_number(text, Style())


@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from([",.", ".,", " ,", "'."]), st.sampled_from("€$ "))
def test_any_amount_with_cents_is_read_back(amount, marks, currency):
    text = f"{amount:,.2f} {currency}".translate(str.maketrans(",.", marks))
    assert read_number(text, Style()).amount == amount


@given(st.text("0123456789.,-:/ aegokMT+Z()€", max_size=25) | st.text(max_size=12))
def test_no_text_raises_anything_else(text):
    for condition in ("> 1", "newer than 1h", "after 2026-01-01", f"= {text}x"):
        if condition.startswith("= ") and text.strip()[:1] in "<=>":
            continue
        outcome = Comparison(name="it", value=text, condition=condition, now=NOW).outcome
        assert isinstance(outcome, bool | Unclear | NotThere)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("31 Dec 2026", "2026-12-31T00:00+01:00"),
        ("December 3rd, 2026 at 2:05 PM", "2026-12-03T14:05+01:00"),
        ("Dec. 3, 2026, 2:05 p.m.", "2026-12-03T14:05+01:00"),
        ("2026-03-04", "2026-03-04T00:00+01:00"),
        ("2026-12-31T09:30:00Z", "2026-12-31T09:30+00:00"),
        ("Thu, 31 Dec 2026 09:30:00 GMT", "2026-12-31T09:30+00:00"),
        ("31 Dec 2026 09:30 GMT+2", "2026-12-31T09:30+02:00"),
        ("31 Dec 2026 09:30 CET", "2026-12-31T09:30+01:00"),
        ("31.12.2026 09:30", "2026-12-31T09:30+01:00"),
        ("12/31/26", "2026-12-31T00:00+01:00"),
        ("04/04/2026", "2026-04-04T00:00+02:00"),
        ("Dec 30", "2026-12-30T00:00+01:00"),
        ("Jan 2", "2027-01-02T00:00+01:00"),
        ("Yesterday at 14:02", "2026-12-30T14:02+01:00"),
        ("5 minutes ago", "2026-12-31T11:55+01:00"),
        ("about an hour ago", "2026-12-31T11:00+01:00"),
        ("1 hour, 30 minutes ago", "2026-12-31T10:30+01:00"),
        ("5m ago", "2026-12-31T11:55+01:00"),
        ("in 2 days", "2027-01-02T12:00+01:00"),
        ("Jan. 2, 2027, midnight", "2027-01-02T00:00+01:00"),
        ("Thu Dec 31 2026 09:30:00 GMT+0200 (Eastern European Standard Time)", "2026-12-31T09:30+02:00"),
        ("2026-12-31 09:30:00 +0000 UTC", "2026-12-31T09:30+00:00"),
        ("Just now", "2026-12-31T12:00+01:00"),
        ("1798714800", "2026-12-31T11:00+00:00"),
        ("1798714800000", "2026-12-31T11:00+00:00"),
    ],
)
def test_a_date_as_people_write_it(text, moment):
    period = read_date(text, Style(), NOW)
    assert (period.last if "ago" in text else period.first).replace(microsecond=0) == datetime.fromisoformat(moment)


@pytest.mark.parametrize(
    "text",
    [
        "03/04/2026",
        "01/01/70",
        "14:02",
        "Dec 2026",
        "17",
        "31 Dez 2026",
        "vor 5 Minuten",
        "31 Dec 2026 09:30 IST",
        "5 minutes",
    ],
)
def test_a_date_in_doubt_is_refused(text):
    with pytest.raises(Unclear):
        read_date(text, Style(), NOW)


@pytest.mark.parametrize(
    ("value", "condition", "like", "outcome"),
    [
        ("100", "> 100", None, False),
        ("100.00 €", "At least 100 €", None, True),
        ("1,234", "> 100", "1,234.50", True),
        ("1,234", "> 100", "1.234,50", False),
        ("1.234,50", "> 100", "1,234.50", Unclear),
        ("$500", "> 100 €", None, Unclear),
        ("2 s", "< 500 ms", None, Unclear),
        ("5 items", "> 1 item", None, True),
        ("£5m", "< 100", None, Unclear),
        ("5 m", "< 100 m", None, True),
        ("NaN", "!= 0", None, NotThere),
        ("5.0", "= 5", None, True),
        ("Open", "= open", None, True),
        ("T-17", "!= A-17", None, True),
        ("1.2.3", "= 1.2.3", None, True),
        ("59 minutes ago", "newer than 1h", None, True),
        ("1 hour ago", "newer than 1h", None, False),
        ("2 days ago", "older than 1 day", None, True),
        ("1 day ago", "newer than 25h", None, Unclear),
        ("less than a minute ago", "newer than 1m", None, True),
        ("Jun 20", "older than 30d", None, True),
        ("Now playing", "= Now playing", None, True),
        ("0 MB", "!= 0MB", None, False),
        ("1.2T", "< 100", None, Unclear),
        ("Never", "older than 1h", None, NotThere),
        ("today", "newer than 1h", None, Unclear),
        ("31 Dec 2026", "newer than 1d", None, True),
        ("29 Dec 2026", "newer than 1d", None, False),
        ("31 Dec 2026 14:00", "newer than 1h", None, Unclear),
        ("31 Dec 2026 09:30", "= 2026-12-31", None, True),
        ("31 Dec 2026 09:30", "after 2026-12-31", None, False),
        ("in 3 days", "after today", None, True),
        ("03/04/2026", "before 2026-04-01", "12/31/2026", True),
        ("03/04/2026", "< 1 April 2026", "31/12/2026", False),
    ],
)
def test_a_condition(value, condition, like, outcome):
    style = style_of(like) if like else Style()
    got = Comparison(name="it", value=value, condition=condition, now=NOW, style=style).outcome
    assert (got if isinstance(got, bool) else type(got)) is outcome
