"""A check's trends, and the runs of a point, as the server gives them."""

import html
import math
import random
import re
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from monitor.domain.text import took
from monitor.store.database import read, transaction
from monitor.store.history import History
from monitor.web.charts import period_in_words, rate, size
from monitor.web.trends import RANGES, Period
from tests.store.results import failed, passed
from tests.store.test_summaries import step
from tests.web.serving import served, serving

NOW = datetime.now(UTC).replace(microsecond=0)
CHECK = "/check?name=chat/acme"


def record(home, results, *, summed_up=True):
    home.create()
    with History(home.database) as history, transaction(history.db):
        for result in results:
            history.add(result)
        if not summed_up:
            history.db.execute("DELETE FROM summaries")


def whole(client, name="90d"):
    return client.get(f"/api/trends?name=chat/acme&range={name}").json()["whole"]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def run_ids(page):
    return re.findall(r'href="/runs/([\w-]+)"', page)


def test_percentiles_are_those_of_the_runs_however_unevenly_they_are_spread(home, client):
    chance = random.Random(1)
    times = [(timedelta(hours=chance.uniform(0, 20)), int(chance.lognormvariate(6, 1))) for _ in range(400)]
    times += [(timedelta(days=day + 0.5), chance.randint(9000, 90_000)) for day in (*range(2, 6), *range(9, 29), 50)]
    too_old = passed(started_at=NOW - timedelta(days=92))
    record(home, [too_old, *(passed(started_at=NOW - age, duration_ms=ms) for age, ms in times)])
    for name, length in RANGES.items():
        exact, figures = sorted(ms for age, ms in times if age < length), whole(client, name)["series"]["run:1:"]
        assert figures["count"] == len(exact)
        assert figures["median"] == pytest.approx(exact[math.ceil(len(exact) / 2) - 1], rel=0.0125)
        assert figures["p95"] == pytest.approx(exact[math.ceil(len(exact) * 95 / 100) - 1], rel=0.0125)


@pytest.mark.parametrize("now", ["2027-03-09T00:00:00Z", "2027-03-09T17:59:59Z", "2028-02-29T23:30:00Z"])
def test_a_range_covers_its_whole_length_in_points_that_can_be_tapped(now):
    now = datetime.fromisoformat(now)
    for length, hours in zip(RANGES.values(), (1, 6, 24, 72), strict=True):
        period = Period.last(length, now)
        assert period.since <= now - length and now < period.until
        assert period.point == timedelta(hours=hours) and len(period.starts) <= 31


def test_a_long_history_with_no_summaries_says_what_it_leaves_out_until_it_has_been_read(home, client):
    record(home, [passed(started_at=NOW - timedelta(minutes=20 * number)) for number in range(900)], summed_up=False)
    assert re.search(r"leave out \d+ of 900 runs", client.get(f"{CHECK}&range=30d").text)
    eventually(lambda: read(home, "SELECT total(runs) FROM summaries WHERE hours = 24") == [(900,)])
    assert whole(client)["series"]["run:1:"]["count"] == 900
    assert "leave out" not in client.get(f"{CHECK}&range=30d").text


def test_serve_sums_up_older_runs_unasked(home, tmp_path):
    record(home, [passed(started_at=NOW - timedelta(days=day)) for day in (0, 40, 89)], summed_up=False)
    with serving("--project", tmp_path, "serve", "--port", 0):
        eventually(lambda: read(home, "SELECT count(*) FROM summaries") == [(6,)])


def test_a_damaged_summary_is_made_again(home, client):
    record(home, [passed(started_at=NOW)])
    read(home, "UPDATE summaries SET value = x'00ff'")
    assert whole(client)["unread"] == 1
    eventually(lambda: whole(client)["judged"] == 1)


def test_a_page_does_not_wait_for_a_writer_to_show_runs_that_have_no_summary(home, client):
    record(home, [passed(started_at=NOW)], summed_up=False)
    with History(home.database) as writer, transaction(writer.db):
        assert whole(client)["judged"] == 1


@pytest.mark.parametrize("release", ["1", "2"])
def test_a_released_history_has_charts_at_the_first_request(home, tmp_path, release):
    home.create()
    with closing(sqlite3.connect(home.database)) as old:
        old.executescript((Path(__file__).parents[1] / "store/released" / release / "history.sql").read_text())
    with History(home.database) as history:
        check = history.check_names()[0]
        results = history.newest(check, 50)[::-1]
    day = {"check": check, "since": results[0].started_at.date(), "until": results[-1].ended_at.date() + RANGES["24h"]}
    with served(tmp_path) as client:
        page = client.get("/runs", params=day).text
    assert run_ids(page) == [result.run_id for result in results]
    assert 'data-chart="run:1:"' in page and "leave out" not in page and "median" in page


def test_a_points_runs_are_paged_and_the_notable_ones_can_be_had_alone(home, client):
    day = NOW.replace(hour=0, minute=0, second=0) - timedelta(days=3)
    results = [
        passed(started_at=day + timedelta(minutes=number), steps=[step("chat", 37)]) for number in range(-1, 120)
    ]
    results[70], results[110] = (
        failed(started_at=results[70].started_at),
        results[110].model_copy(update={"healed": True}),
    )
    record(home, [*results, passed(started_at=day + timedelta(hours=6))])
    links = re.findall(r'href="(/runs\?[^"]+step[^"]+)"', client.get(CHECK).text)
    address = html.unescape(next(link for link in links if f"since={day:%Y%m%dT%H%M%SZ}" in link))
    pages = [client.get(address).text]
    while following := re.search(r'href="([^"]+)" rel="next"', pages[-1]):
        pages.append(client.get(html.unescape(following[1])).text)
    assert [run_ids(page) for page in pages] == [[run.run_id for run in results[at : at + 50]] for at in (1, 51, 101)]
    assert "chat: 37 ms" in pages[0] and "Page 3 of 3" in client.get(f"{address}&page=99").text
    assert run_ids(client.get(f"{address}&only=notable").text) == [results[70].run_id, results[110].run_id]


def test_a_check_with_no_runs_one_run_or_only_old_ones(home, client):
    assert 'id="trends"' not in client.get(CHECK).text and whole(client)["runs"] == 0
    record(home, [failed(started_at=NOW - timedelta(days=20))])
    assert "There are no runs in this range" in client.get(CHECK).text
    assert "100%, 1 of 1" in client.get(f"{CHECK}&range=30d").text
    record(home, [passed(started_at=NOW, duration_ms=12)])
    assert re.search(r"median 12 ms, 95th 12 ms<", page := client.get(CHECK).text)
    assert 'aria-current="true">Day<' in page


def test_a_range_has_other_spellings(client):
    spellings = {"24h": ["1d", "Day"], "7d": [" 7D", "week", "1w"], "30d": ["30 days"], "90d": ["2160h"]}
    for name, others in spellings.items():
        for other in others:
            assert client.get("/api/trends", params={"name": "chat/acme", "range": other}).json()["range"] == name


def test_bad_parameters_are_named(client):
    runs = "/runs?check=chat/acme&since=2027-01-01"
    mistakes = {
        f"{CHECK}&range=1y": "`range` takes 24h, 7d, 30d or 90d",
        "/api/trends?name=chat/acme&range=-7d": "`range` takes",
        runs: "`until` takes a date",
        f"{runs}&until=tuesday": "`until` takes a date",
        f"{runs}&until=9999-12-31": "`until` takes a date",
        f"{runs}&until=2026-01-01": "must be after",
        f"{runs}&until=2028-01-01": "at most 93 days",
        f"{runs}&until=2027-01-02&page=0": "`page` takes",
        f"{runs}&until=2027-01-02&page={'9' * 5000}": "`page` takes",
        f"{runs}&until=2027-01-02&only=red": "`only` must be",
        f"{runs}&until=2027-01-02&chart=nonsense": "`chart` names no chart",
        f"{runs}&until=2027-01-02&chart=any:1:words": "`chart` names no chart",
    }
    for address, message in mistakes.items():
        response = client.get(address)
        assert response.status_code == 400 and message in response.text, address
    assert "no runs in this period" in client.get(f"{runs}&until=2027-01-01T00:00:01").text
    assert client.get("/runs?check=other&since=2027-01-01&until=2027-01-02").status_code == 404


def test_figures_and_periods_are_written_plainly():
    assert [took(ms) for ms in (0, 37, 999, 1000, None)] == ["0 ms", "37 ms", "999 ms", "1.0 s", "-"]
    assert [size(count) for count in (0, 950, 12_400, 999_900, 1_380_000)] == [
        "0 B",
        "950 B",
        "12.4 kB",
        "1 MB",
        "1.38 MB",
    ]
    assert [rate(share) for share in (0, 0.00001, 0.031, 0.99999, 1)] == ["0%", "under 0.1%", "3.1%", "99.9%", "100%"]
    tuesday, hour = datetime(2026, 12, 29, tzinfo=UTC), timedelta(hours=1)
    assert [
        period_in_words(tuesday + start * hour, tuesday + end * hour) for start, end in ((18, 24), (0, 24), (0, 72))
    ] == [
        "Tue 29 Dec 18:00–24:00",
        "Tue 29 Dec",
        "Tue 29 Dec to Thu 31 Dec",
    ]
