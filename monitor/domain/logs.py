"""Writes the log of a long-running command as a JSON object per line, on standard error."""

import json
import logging
import traceback
from datetime import UTC, datetime

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Writes a record as JSON. Whatever a caller passes as `extra`, such as `run_id`, becomes a key."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        line |= {key: value for key, value in vars(record).items() if key not in _BUILT_IN and value is not None}
        if record.exc_info and record.exc_info[0]:
            # Not the exception's own text, which nobody has scrubbed.
            line["exception"] = "".join([*traceback.format_tb(record.exc_info[2]), record.exc_info[0].__name__])
        return json.dumps(line, default=str)


def configure_logging() -> None:
    """Logs our own lines from INFO, and those of libraries only from ERROR, since below that they log secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("monitor").setLevel(logging.INFO)
