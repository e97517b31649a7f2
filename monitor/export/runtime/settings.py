"""Stand-ins for what each exported file sets at its top."""

from pathlib import Path

URL = ""
ALLOWED_ORIGINS: list[str] = []
SECRETS: dict[str, str] = {}  # the environment variable behind each placeholder
FILES = Path()
SITE_CLOSERS: list[str] = []
TIMEOUT = 0.0
