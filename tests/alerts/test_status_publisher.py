import json

import boto3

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
