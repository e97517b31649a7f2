"""A run's evidence in S3, and links to it."""

import os
from collections.abc import Mapping
from datetime import UTC
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from monitor.domain.result import Result
from monitor.watcher.aws import client, delivering
from monitor.watcher.notice import Evidence, step_at_fault

# Never text/html: a captured page must not run when its link is opened.
_TEXT = "text/plain; charset=utf-8"
_CONTENT_TYPES = {".png": "image/png", ".json": "application/json", ".jsonl": _TEXT, ".txt": _TEXT}
_LINK_HOURS = 12


class Bucket:
    def __init__(self, uri: str, env: Mapping[str, str], region: str | None) -> None:
        self.name = uri.rstrip("/")
        self._bucket, _, self._prefix = self.name.removeprefix("s3://").partition("/")
        self._env, self._region = env, region

    def location(self, result: Result) -> str:
        return f"s3://{self._bucket}/{self._folder_key(result)}"

    def upload(self, result: Result, folder: Path) -> None:
        """Raises DeliveryFailed."""
        with delivering():
            for name, path in _files(folder).items():
                self._s3.put_object(
                    Bucket=self._bucket,
                    Key=self._folder_key(result) + name,
                    Body=path.read_bytes(),
                    ContentType=_CONTENT_TYPES.get(path.suffix, "application/octet-stream"),
                )

    def evidence(self, result: Result, folder: Path) -> Evidence:
        """For after `upload`: signing is offline, so it would as gladly link to nothing."""
        key, step, uploaded = self._folder_key(result), step_at_fault(result), _files(folder)
        wanted = {"Screenshot": step.screenshot if step else None, "Full result": "result.json"}
        with delivering():
            signed = [(label, self._signed(key + name)) for label, name in wanted.items() if name and name in uploaded]
        console = f"https://console.aws.amazon.com/s3/buckets/{quote(self._bucket)}?{urlencode({'prefix': key})}"
        remark = f"Signed links last {_LINK_HOURS} hours at most. The console link does not expire."
        return Evidence(self.location(result), (("AWS console", console), *signed), remark)

    def _folder_key(self, result: Result) -> str:
        return f"{self._prefix}/{result.started_at.astimezone(UTC):%Y-%m-%d}/{result.run_id}/".lstrip("/")

    def _signed(self, key: str) -> str:
        target = {"Bucket": self._bucket, "Key": key}
        return str(self._s3.generate_presigned_url("get_object", target, ExpiresIn=_LINK_HOURS * 3600))

    @cached_property
    def _s3(self) -> Any:
        return client("s3", self._env, self._region)


def _files(folder: Path) -> dict[str, Path]:
    """What can be uploaded: one odd file must not make the bucket look broken to every run behind it."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path for path in paths if os.access(path, os.R_OK)}
