"""Whatever is written is read back as it was meant."""

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from unittest.mock import patch

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.document import read_document
from monitor.config.errors import ConfigError
from monitor.config.flow import parse_schedule
from monitor.domain.values import DURATION_PATTERN, UNITS, parse_duration


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    root = tmp_path_factory.mktemp("documents")

    def saved_and_read(text, encoding="utf-8"):
        (root / "file.yaml").write_bytes(text.encode(encoding))
        return read_document(root / "file.yaml", root)

    return saved_and_read


typed = st.sampled_from(["0123", "no", "Off", "12:30", "1.10", "2027-13-45", "1e3", "0x1F", "~", "<<", "=", "a #b"])
texts = typed | st.text("aZ0 :-#&*!|>'\"\\{}[],?%@$\t\né密🙂", max_size=12)
keys = texts.filter(lambda key: key != "<<")
values = st.recursive(
    texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=6
)
writers = st.sampled_from(
    [
        json.dumps,
        lambda data: json.dumps(data, indent="\t", ensure_ascii=False),
        lambda data: yaml.safe_dump(data, allow_unicode=True),
        lambda data: yaml.safe_dump(data, default_flow_style=True),
        lambda data: yaml.safe_dump(data, default_style="'", indent=4, explicit_start=True),
    ]
)


@given(
    st.dictionaries(keys, values, max_size=3),
    writers,
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_data_reads_back_however_it_was_written_and_saved(read, data, write, line_end, encoding):
    document = read(write(data).replace("\n", line_end), encoding)
    assert (document.data, document.problems) == (data, ())


@given(st.from_regex(r"[0-9a-zA-Z][0-9a-zA-Z:._+-]{0,10}[0-9a-z]", fullmatch=True))
def test_an_unquoted_value_stays_as_typed(read, text):
    assert read(f"a: {text}\nb: [{text}]\n").data == {"a": text, "b": [text]}


PIECES = [
    "a",
    "b c",
    ": ",
    ":",
    "\n",
    "\n  ",
    "- ",
    ", ",
    ",",
    " ",
    "[",
    "]",
    "{",
    "}",
    "'",
    '"',
    " # c",
    "?",
    "|",
    "é",
]
PIECES += ["&x ", "*x", "! ", "!!str ", "<<: ", "\r\n", "\u00a0", "\nk: ", "{a, b}", "{a: }", "{a: 1}"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_what_the_close_look_accepts_is_read_the_same_by_the_quick_parser(read, text):
    with patch("monitor.config.document._NEEDS_A_CLOSE_LOOK", re.compile(b"")):
        try:
            careful = read(f"key: {text}")
        except ConfigError:
            return
    quick = read(f"key: {text}")
    assert (quick.data, quick.problems) == (careful.data, careful.problems)


@given(
    st.lists(st.tuples(st.integers(0, 999), st.sampled_from(sorted(UNITS))), min_size=1, max_size=4),
    st.sampled_from(["", " "]),
    st.sampled_from(["", " ", ", ", " and "]),
    st.sampled_from([str.lower, str.upper, str.title]),
)
def test_a_duration_is_the_sum_of_its_parts(parts, gap, joint, case):
    text = joint.join(f"{count}{gap}{case(unit)}" for count, unit in parts)
    assert parse_duration(text) == pytest.approx(sum(count * UNITS[unit] for count, unit in parts))
    assert re.search(DURATION_PATTERN, text)


@given(st.text("0159 .,:-*/@smhdevry", max_size=16))
def test_any_text_is_a_schedule_that_fires_or_is_explained(text):
    try:
        schedule = parse_schedule(text)
    except ValueError as error:
        assert "; " in str(error)  # which a fix follows
    else:
        assert schedule.describe() and schedule.next_times(datetime(2027, 1, 1, tzinfo=UTC), "UTC", 1)


moments = st.datetimes(datetime(2026, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)) | st.sampled_from(
    [datetime(2027, 3, 14, 6, tzinfo=UTC), datetime(2027, 11, 7, 5, tzinfo=UTC), datetime(2027, 10, 31, tzinfo=UTC)]
)
zones = st.sampled_from(["UTC", "America/New_York", "Europe/Paris", "Asia/Kathmandu", "Australia/Lord_Howe"])


@given(st.integers(5, 10**6), moments, zones)
def test_an_interval_is_the_same_length_on_any_day_in_any_zone(seconds, after, zone):
    times = [after, *(time.astimezone(UTC) for time in parse_schedule(f"every {seconds}s").next_times(after, zone, 3))]
    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(seconds=seconds)}


@given(st.sets(st.integers(0, 59), min_size=1, max_size=3), st.integers(4, 23), st.integers(0, 7), moments, zones)
def test_a_cron_line_fires_at_each_of_its_times_and_no_other(minutes, hour, weekday, after, zone):
    schedule = parse_schedule(f"{','.join(map(str, minutes))} {hour} * * {weekday}")
    times = schedule.next_times(after, zone, len(minutes))
    assert {(time.minute, time.hour, time.isoweekday() % 7) for time in times} == {
        (minute, hour, weekday % 7) for minute in minutes
    }
    assert after < times[0] and times == sorted(times) and times[-1] - after <= timedelta(days=7, hours=1)
