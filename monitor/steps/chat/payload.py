"""Builds the request for one message to a chat's API: in the format that its address names, or from its `body`.

Gateways serve any format at any address, so only the request is guessed from the address. The answer is read by its
shape.
"""

import json
from collections.abc import Sequence
from typing import Any

from monitor.engine.step import Fields
from monitor.engine.step_run import StepRun
from monitor.steps.chat import MESSAGE_SLOT, ChatApi
from monitor.steps.request import HttpRequest

_MAX_TOKENS = 4096  # Messages needs a limit, and this leaves room for reasoning
_VERSION_HEADER = ("anthropic-version", "2026-10-21")  # the one whose formats are read


def request_for(api: ChatApi, say: str, step_run: StepRun) -> HttpRequest:
    """Returns the request, whose secrets are still placeholders."""
    path = step_run.attempt.vault.reveal(api.url).partition("#")[0].partition("?")[0]
    endpoint = path.strip().rstrip("/").rpartition("/")[2].lower()
    template = json.loads(api.body) if api.body else _usual_body(api, endpoint)
    body = json.dumps(_filled(template, say, step_run.conversation), ensure_ascii=False)
    headers = _with_version(api.headers, step_run) if endpoint == "messages" else api.headers
    return HttpRequest(name=step_run.step.name, url=api.url, method="POST", headers=headers, json=body)


def _usual_body(api: ChatApi, endpoint: str) -> dict[str, Any]:
    turn = {"role": "user", "content": MESSAGE_SLOT}
    formats: dict[str, dict[str, Any]] = {
        "messages": {"messages": [turn], "max_tokens": _MAX_TOKENS},
        "responses": {"input": [{"type": "message", **turn}], "store": False},  # some servers insist on the type
    }
    model = {"model": api.model} if api.model else {}
    return model | formats.get(endpoint, {"messages": [turn]}) | {"stream": api.stream}


def _with_version(headers: Fields, step_run: StepRun) -> Fields:
    given = {name.lower() for name in (*dict(headers), *step_run.attempt.site.headers)}
    return headers if _VERSION_HEADER[0] in given else (*headers, _VERSION_HEADER)


def _filled(template: Any, say: str, earlier: Sequence[tuple[str, str]], key: str = "") -> Any:
    """Puts the message in its place. Where that is a user's turn in a list, the `earlier` turns go before it."""
    if isinstance(template, str):
        return template.replace(MESSAGE_SLOT, say)
    if isinstance(template, dict):
        return {name: _filled(value, say, earlier, name) for name, value in template.items()}
    if not isinstance(template, list):
        return template
    items = []
    for item in template:
        for message, reply in earlier if _is_users_turn(item) else ():
            role = "model" if key == "contents" else "assistant"  # as each family of formats calls it
            items += [_filled(item, message, ()), _as_reply(item, reply) | {"role": role}]
        items.append(_filled(item, say, earlier))
    return items


def _is_users_turn(item: Any) -> bool:
    return isinstance(item, dict) and str(item.get("role")).lower() == "user" and _has_slot(item)


def _has_slot(value: Any) -> bool:
    return MESSAGE_SLOT in json.dumps(value)


def _as_reply(turn: Any, reply: str) -> Any:
    """Returns the user's turn with the reply for its text, and without its other parts, such as a picture."""
    if isinstance(turn, dict):
        return {name: _as_reply(value, reply) for name, value in turn.items()}
    if isinstance(turn, list):
        return [_as_reply(part, reply) for part in turn if _has_slot(part)]
    return reply if _has_slot(turn) else "output_text" if turn == "input_text" else turn
