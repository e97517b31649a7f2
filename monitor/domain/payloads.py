"""Telling from its structure, never from its prose, whether a body or an event reports a failure."""

import contextlib
import json
import re
from typing import Any, NamedTuple

_ERROR_KEY = re.compile(r"(user|validation|field)?(errors?|exception)(message|msg|text|code)?")
_ERROR_TEXT_KEYS = ("errormessage", "errormsg", "errortext")
_CODE_KEYS = ("error", "errorcode")  # not `status`, where 0 and false often mean failure
_SPELLS_NOTHING = ("", "0", "false", "no", "null", "none")
_SUCCESS = ("ok", "success")
_ENVELOPE_KEY = re.compile(
    r"message|msg|details?|title|reason|code|status|statuscode|state|type|typename|event|error\w+|success|ok|done"
    r"|id|\w+id|jsonrpc|time|timestamp|path|extensions|meta|retry\w*"
)
_FAILED = re.compile(r"(^|[\W_])(error|fail|failed|failure|exception)$", re.IGNORECASE)
_ENDED = re.compile(r"(^|[\W_])(done|end|stop|finish(ed)?|completed?|close)($|[\W_])", re.IGNORECASE)
_DEEPEST = 8


class BodyContents(NamedTuple):
    error: bool = False
    data: bool = False  # something besides an error and its envelope


def parsed(text: str) -> Any:
    """A JSON object or array, or None."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else None
    return None


def is_nothing(value: Any) -> bool:
    """Whether a value is false, null, zero or empty, or spells one of those as text."""
    return value.strip().lower() in _SPELLS_NOTHING if isinstance(value, str) else not value


def holds_only_errors(value: Any) -> bool:
    return contents(value) == BodyContents(error=True, data=False)


def is_error_event(name: str, value: Any) -> bool:
    """`name` is the event's own, where its protocol gives it one."""
    fields = value if isinstance(value, dict) else {}
    vendors_own = [part for key, part in fields.items() if key.startswith("x_") and isinstance(part, dict)]
    choices = (
        [one for one in fields["choices"] if isinstance(one, dict)] if isinstance(fields.get("choices"), list) else []
    )
    beside_its_data = any(_is_error(part.get("error")) for part in (fields, *vendors_own, *choices))
    return bool(_FAILED.search(name)) or beside_its_data or holds_only_errors(value)


def is_end_event(name: str, value: Any) -> bool:
    if _ENDED.search(name):
        return True
    if not isinstance(value, dict):
        return False
    kinds = [str(value.get(key, "")) for key in ("type", "event", "msg", "status")]
    return value.get("done") is True or any(map(_ENDED.search, kinds))


def contents(value: Any, depth: int = 0) -> BodyContents:
    if depth > _DEEPEST or not isinstance(value, dict | list):
        return BodyContents(data=bool(value))
    if isinstance(value, list):
        parts = [contents(item, depth + 1) for item in value]
    else:
        fields = {re.sub(r"[\W_]", "", key).lower(): item for key, item in value.items()}
        if depth <= 1 and _declares_failure(fields):  # any deeper, it may be a record of something that once failed
            return BodyContents(error=True)
        # Beside a code that says all is well, the field for the error's text only puts that into words.
        ignored = _ERROR_TEXT_KEYS if _has_success_code(fields) else ()
        parts = [_field(key, item, depth) for key, item in fields.items() if key not in ignored]
        is_record = depth > 0 and bool(fields.get("id") or fields.get("title"))
        if is_record and not any(part.error for part in parts):
            return BodyContents(data=True)
    return BodyContents(error=any(part.error for part in parts), data=any(part.data for part in parts))


def _declares_failure(fields: dict[str, Any]) -> bool:
    said_no = fields.get("success") is False or fields.get("ok") is False or fields.get("iserror") is True
    return said_no or any(_FAILED.search(str(fields.get(key, ""))) for key in ("type", "event"))


def _has_success_code(fields: dict[str, Any]) -> bool:
    codes = [str(fields[key]).lower() for key in _CODE_KEYS if isinstance(fields.get(key), int | str)]
    return any(re.fullmatch(r"0+|false", code) for code in codes)


def _is_error(value: Any) -> bool:
    return not is_nothing(value) and str(value).strip().lower() not in _SUCCESS


def _field(key: str, value: Any, depth: int) -> BodyContents:
    if _ERROR_KEY.fullmatch(key):
        return BodyContents(error=_is_error(value))
    if key in ("status", "statuscode", "code") and not isinstance(value, dict | list):
        return BodyContents(error=bool(_FAILED.search(str(value)) or re.fullmatch(r"[45]\d\d", str(value))))
    if key in _SUCCESS:
        return BodyContents(data=value is True)
    if key in ("extensions", "meta") or (_ENVELOPE_KEY.fullmatch(key) and not isinstance(value, dict | list)):
        return BodyContents()
    return contents(value, depth + 1)
