import json
from datetime import timedelta

import boto3
import pytest

from monitor.domain.verdict import Cause
from monitor.store.history import History
from monitor.web.announcements import Announcer
from tests.store.results import failed, passed


def test_the_watcher_keeps_the_status_page_fresh_in_s3(watched, storage):
    watched.write("synthmon.yaml", f"status_page: {{s3_uri: 's3://{storage.bucket}/status', services: {{Desk: chat}}}}")
    watcher, s3 = watched.listener(), boto3.client("s3", region_name="us-east-1")

    def published():
        status = json.load(s3.get_object(Bucket=storage.bucket, Key="status/status.json")["Body"])
        return status["services"][0]["state"], status["updated_at"][11:16]

    seen = []
    for result in (passed(0), passed(1), failed(2), failed(3), failed(8)):
        watched.notices(result, watcher=watcher)
        seen.append(published())
    assert seen == [("operational", "10:00")] * 2 + [("outage", "10:02")] * 2 + [("outage", "10:08")]
    assert s3.head_object(Bucket=storage.bucket, Key="status/index.html")["ContentType"].startswith("text/html")
    assert s3.head_object(Bucket=storage.bucket, Key="status/badges/desk.svg")["ContentType"] == "image/svg+xml"


def test_a_bucket_that_refuses_it_holds_up_no_notice(watched, caplog):
    watched.write("synthmon.yaml", "status_page: {s3_uri: 's3://missing/status', services: {Desk: chat}}")
    assert watched.subjects(failed()) == ["DOWN chat/acme: server_error"]
    assert "publishing the status page failed" in caplog.text


def announce(watched, action, *words):
    with History(watched.home.database) as history:
        return getattr(Announcer(history.db, watched.now), action)(*words)


def test_an_update_is_uploaded_at_once_and_no_old_badge_stays_green(watched, storage):
    def settings(services):
        watched.write("synthmon.yaml", f"status_page: {{s3_uri: 's3://{storage.bucket}', services: {services}}}")

    def published(name):
        watched.notices(watcher=watcher)
        return boto3.client("s3", region_name="us-east-1").get_object(Bucket=storage.bucket, Key=name)["Body"].read()

    settings("{Desk: chat}")
    watched.notices(failed(0), passed(1), watcher=(watcher := watched.listener()))
    [incident] = json.loads(published("status.json"))["services"][0]["incidents"]
    announce(watched, "update", incident["id"], "A disk was full.")
    assert b"A disk was full." in published("index.html") and b"A disk was full." in published("feed.xml")
    for services, old in (("{Support: chat}", "badges/desk.svg"), ("{}", "badges/support.svg")):
        assert b"operational" in published(old)
        settings(services)
        watched.wait(seconds=30)
        assert b"not published" in published(old)


def test_announced_maintenance_holds_its_services_alerts_until_it_is_ended(watched):
    watched.write("flows/shop.yaml", "profile: acme\nsteps: [chat]")
    watched.write("synthmon.yaml", "status_page: {services: {Desk: chat, Shop: shop}}")
    watched.notices(passed())
    announce(watched, "plan", ["Desk"], watched.now + timedelta(minutes=5), watched.now + timedelta(hours=5), "Disks.")
    (watched.root / "flows/chat.yaml").rename(watched.root / "flows/talk.yaml")
    watched.write("synthmon.yaml", "status_page: {services: {Desk: talk, Shop: shop}}")
    watched.notices()
    assert watched.subjects(failed(6, flow="talk")) == []
    assert watched.subjects(failed(7, flow="shop", cause=Cause.NO_REPLY)) == ["DOWN shop/acme: no_reply"]
    announce(watched, "cancel", "Desk", "")
    assert watched.subjects(failed(8, flow="talk")) == ["DOWN talk/acme: server_error"]


def test_maintenance_holds_no_alert_of_a_flow_that_another_service_uses(watched):
    watched.write("flows/shop.yaml", "profile: acme\nsteps: [chat]")
    watched.write("synthmon.yaml", "status_page: {services: {Desk: chat, Shop: [shop, chat]}}")
    watched.notices(passed())
    period = watched.now, watched.now + timedelta(hours=5)
    assert "except those of chat" in announce(watched, "plan", ["Shop"], *period, "Disks.")
    assert watched.subjects(failed(1, flow="shop", cause=Cause.NO_REPLY)) == []
    assert watched.subjects(failed(2)) == ["DOWN chat/acme: server_error"]
    assert "except" not in announce(watched, "plan", [], *period, "More disks.")
    assert watched.subjects(passed(3)) == []


@pytest.mark.parametrize("services", ["{Desk: shop, Shop: chat}", "{Shop: shop}", "{}"])
def test_maintenance_ends_for_a_flow_that_leaves_its_service(watched, services):
    watched.write("flows/shop.yaml", "profile: acme\nsteps: [chat]")
    watched.write("synthmon.yaml", "status_page: {services: {Desk: chat, Shop: shop}}")
    watched.notices(passed())
    announce(watched, "plan", ["Desk"], watched.now, watched.now + timedelta(hours=5), "Disks.")
    assert watched.subjects(failed(1)) == []
    watched.write("synthmon.yaml", f"status_page: {{services: {services}}}")
    watched.wait(seconds=30)
    assert watched.subjects() == ["DOWN chat/acme: server_error"]


@pytest.mark.parametrize("damage", ["DROP TABLE maintenance", "UPDATE public_services SET value = 'nonsense'"])
def test_a_damaged_record_holds_up_no_notice(watched, caplog, damage):
    watched.write("synthmon.yaml", "status_page: {services: {Desk: chat}}")
    watched.notices(passed())
    with History(watched.home.database) as history:
        history.db.execute(damage)
    assert watched.subjects(failed(1)) == ["DOWN chat/acme: server_error"]
    assert "publishing the status page failed" in caplog.text
