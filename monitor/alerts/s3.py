"""Uploads a run's evidence to S3, and makes the links to it."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from botocore.exceptions import ClientError

from monitor.alerts.channels.base import DeliveryFailed, delivering, key_for
from monitor.alerts.notice import EvidenceLinks
from monitor.config.aws import client
from monitor.config.envfile import environment
from monitor.config.errors import SecretUnavailable
from monitor.config.references import resolve_key
from monitor.config.settings import Alerts
from monitor.domain.result import Result
from monitor.store.evidence import REPORT, run_file
from monitor.store.home import Home

# Only our own report is text/html: a captured page must not run when its link is opened.
_TEXT = "text/plain; charset=utf-8"
_CONTENT_TYPES = {".png": "image/png", ".jsonl": _TEXT, ".txt": _TEXT}
_CONTENT_TYPES |= dict.fromkeys([".json", ".har"], "application/json")
_LINK_HOURS = 12
# It names no lifetime: a link dies with the credentials that signed it, and a role's may have minutes left.
_ABOUT_LINKS = "Signed links expire, sometimes within minutes. The console link does not expire."


class Bucket:
    """Reads and writes one folder of an S3 bucket. Its methods raise DeliveryFailed or SecretUnavailable."""

    def __init__(self, alerts: Alerts, root: Path) -> None:
        self.key, self.name = key_for(str(alerts.s3_uri)), f"S3 {alerts.s3_uri}"
        self._alerts, self._root = alerts, root

    def location(self, result: Result) -> str:
        return f"s3://{self._bucket}/{self._folder_key(result)}"

    def try_out(self) -> str:
        """Writes a small file and reads it back, as an upload and its link would. Returns where it is."""
        key = self._key("doctor.txt")
        self._put(key, b"From synthmon doctor.\n", _TEXT)
        with delivering():
            self._s3.get_object(Bucket=self._bucket, Key=key)["Body"].read()
        return f"s3://{self._bucket}/{key} in {self._s3.meta.region_name}"

    def upload(self, result: Result, folder: Path) -> None:
        for name, path in evidence_files(folder).items():
            self._put(self._folder_key(result) + name, path.read_bytes(), _content_type(name))

    def publish(self, name: str, content: bytes, content_type: str) -> None:
        """Uploads a file that is replaced often, and so must not be cached for long."""
        self._put(self._key(name), content, content_type, CacheControl="max-age=30")

    def evidence(self, result: Result, folder: Path) -> EvidenceLinks:
        """Signs links to a run's files. Call it after `upload`, since signing does not check that they are there."""
        key, step, uploaded = self._folder_key(result), result.step_at_fault, evidence_files(folder)
        wanted = {"Screenshot": step.screenshot if step else None, "Full result": "result.json"}
        with delivering():
            signed = [(label, self._signed(key + name)) for label, name in wanted.items() if name and name in uploaded]
            report = self._signed(key + REPORT) if REPORT in uploaded else None
        console = f"https://console.aws.amazon.com/s3/buckets/{quote(self._bucket)}?{urlencode({'prefix': key})}"
        return EvidenceLinks(self.location(result), (("AWS console", console), *signed), _ABOUT_LINKS, report=report)

    def _put(self, key: str, content: bytes, content_type: str, **options: str) -> None:
        with delivering():
            self._s3.put_object(Bucket=self._bucket, Key=key, Body=content, ContentType=content_type, **options)

    def _key(self, name: str) -> str:
        return f"{self._path.partition('/')[2]}/{name}".lstrip("/")

    def _folder_key(self, result: Result) -> str:
        return self._key(f"{result.started_at.astimezone(UTC):%Y-%m-%d}/{result.run_id}/")

    def _signed(self, key: str) -> str:
        target = {"Bucket": self._bucket, "Key": key}
        return str(self._s3.generate_presigned_url("get_object", target, ExpiresIn=_LINK_HOURS * 3600))

    @cached_property
    def _path(self) -> str:
        return str(resolve_key(self._alerts, "alerts", "s3_uri", self._root).s3_uri).removeprefix("s3://").rstrip("/")

    @property
    def _bucket(self) -> str:
        return self._path.partition("/")[0]

    @cached_property
    def _s3(self) -> Any:
        """The client is for the bucket's own region, since a link that is signed for another does not open."""
        env = environment(self._root)
        try:
            answer = client("s3", env).head_bucket(Bucket=self._bucket)
        except ClientError as error:  # a refusal names the region too, so asking needs no permission
            answer = error.response
        return client("s3", env, answer.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("x-amz-bucket-region"))


def links_to(home: Home, result: Result, bucket: Bucket | None, *, is_uploaded: bool) -> EvidenceLinks:
    """Returns links to a run's evidence in the bucket, or its paths on this machine if there can be none."""
    folder, step, screenshot = home.run_dir(result.run_id), result.step_at_fault, None
    if not (files := evidence_files(folder)):
        return EvidenceLinks("No evidence is on the monitor's disk.")
    with suppress(OSError):
        screenshot = files[step.screenshot].read_bytes() if step and step.screenshot in files else None
    links = EvidenceLinks(str(folder), report=str(folder / REPORT) if run_file(home, result.run_id, REPORT) else None)
    with suppress(SecretUnavailable, DeliveryFailed):
        if bucket and is_uploaded:
            links = EvidenceLinks(bucket.location(result))  # in case they cannot be signed
            links = bucket.evidence(result, folder)
        elif bucket:
            remark = f"The upload to S3 is still being tried. It will be at:\n{bucket.location(result)}"
            links = EvidenceLinks(str(folder), remark=remark)
    return replace(links, screenshot=screenshot)


def _content_type(name: str) -> str:
    if name == REPORT:
        return "text/html; charset=utf-8"
    return _CONTENT_TYPES.get(Path(name).suffix, "application/octet-stream")


def evidence_files(folder: Path) -> dict[str, Path]:
    """Lists the files that can be uploaded, so that one odd file does not make the bucket look broken."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path for path in paths if os.access(path, os.R_OK)}
