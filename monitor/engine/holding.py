"""Holding back what a control sends while it is tried in place of a missing one, and learning what each one sends.

A wrong guess must not reach the server. Intercepting requests misses socket messages, pop-ups and downloads, so a
script in the page stops those.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from monitor.domain.page import Control
from monitor.domain.script import Fingerprint, Purpose, Sent, StepScript
from monitor.domain.site import origin_of
from monitor.domain.text import quoted, same_label
from monitor.domain.traffic import HOLD_FOR, SOCKET, Hold, Interaction, Request, is_static_file, request_key, route_of
from monitor.engine.plan import TICKS, Refused, ToolCall
from monitor.engine.step_run import StepRun
from monitor.pilots import labels, repair
from monitor.pilots.fingerprint import signature
from monitor.pilots.ladder import SAYS_ITS_JOB
from monitor.pilots.meaning import CONSEQUENTIAL, concepts, meant

_PRESSES = ("click", *TICKS, "select_option", "attach")
_TO_A_FORM = (Purpose.ENTRY, Purpose.LAUNCHER, Purpose.EXTRA)
_KEYS_KEPT = 40  # for each control
_GRAPHQL_QUERY = re.compile(r'"query"\s*:\s*"(\s|\\n)*(query\b|\{)')
_POLLING = 3  # requests with one key
_KEEP_ALIVE = re.compile(r"[^a-z]*$|.{0,80}\b(ping|pong|heartbeat)\b", re.IGNORECASE)  # as in sockets.js


def hold_for(call: ToolCall, control: Control | None, step_run: StepRun) -> Hold | None:
    """Returns the limits on what this press may send, if any. Raises Refused where they could not be enforced."""
    if not control or not call.pilot or call.tool not in _PRESSES or call.job == Purpose.DISMISS:
        return None
    if call.job == Purpose.OPEN:
        return _for_opener(call, control, step_run)
    if not (script := step_run.ladder.script):  # nothing is missing at first sight, though two buttons may have one job
        return None
    old = step_run.known_controls(call.selector(step_run.page))
    is_in_doubt = old and _is_in_doubt(call, control, old, step_run)
    return _for_stand_in(control, old, script, step_run) if is_in_doubt else None


def requests_learned(step_run: StepRun) -> tuple[Sent, ...]:
    """Returns what each pressed control sent. One that sent nothing this time keeps what it sent before."""
    script, learned = step_run.ladder.script, dict[str, set[str]]()
    for interaction in step_run.interactions:
        if interaction.control and interaction.tool in _PRESSES and not interaction.incidental:
            name = step_run.ladder.names.get(interaction.control.ref, signature(interaction.control))
            learned.setdefault(name, set()).update(_keys_sent(interaction, step_run))
    earlier = {sent.control: sent.requests for sent in (script and script.requests) or ()}
    kept = {name: tuple(sorted(keys)) or earlier.get(name, ()) for name, keys in learned.items()}
    return tuple(Sent(control=name, requests=keys) for name, keys in kept.items() if keys)


def _is_in_doubt(call: ToolCall, control: Control, old: Sequence[Fingerprint], step_run: StepRun) -> bool:
    """Whether its name does not say that it has the job, or it is in a menu, where a namesake may have another."""
    if step_run.ladder.is_on_a_new_way and not control.href:
        return True
    if call.pilot == "replay" or (call.target and labels.fit(control, call.target.text) >= labels.EXACT):
        return False
    # The model works a `do`, or the way to a form, out afresh: no one press of its stands in for the old one.
    if call.pilot == "model" and (call.due or call.job in _TO_A_FORM):
        return False
    says_its_job = meant(control) if call.job in _TO_A_FORM else meant(control) & SAYS_ITS_JOB.get(call.job, set())
    return not says_its_job and all(repair.is_unread(known, control) for known in old)


def _for_stand_in(control: Control, old: Sequence[Fingerprint], script: StepScript, step_run: StepRun) -> Hold:
    home, name, writes = step_run.attempt.site.origin, quoted(control.name), script.sends or ()
    sent = list(writes) if script.requests is None else _sent_by(old, script.requests)
    hold = Hold(control=control.name, home=home, seconds=min(HOLD_FOR, step_run.timeout / 2))
    hold.known = {*sent, *_unprompted(step_run, math.inf)}
    if control.href.startswith("http") and control.href != step_run.page.url:
        own = request_key(_request_for(control), home)
        has_its_address = any(repair.has_its_address(known, control) for known in old)
        is_the_same = has_its_address or any(repair.has_its_record(known, control) for known in old)
        if own not in sent and not (is_the_same and "?" not in own):
            raise Refused(f"{name} leads to {quoted(own.removeprefix('GET '))}, where the missing control did not")
        hold.known.add(own)
        hold.address = control.href
        return hold
    if way := _way_round_the_gate(sent, step_run):
        raise Refused(
            f"{name} may have taken the missing control's place, but what it sends through {way} "
            "could not be held back, so it was not pressed"
        )
    own_writes = [key for key in sent if route_of(key) in writes]
    hold.must_send = tuple(own_writes or [key for key in sent if re.match(r"GET /(?!/)", key)])
    return hold


def _way_round_the_gate(sent: Sequence[str], step_run: StepRun) -> str | None:
    gate = step_run.attempt.tab.gate
    if SOCKET in sent:
        return "a WebSocket"
    if gate.has_service_worker():
        return "a service worker"
    return "a web worker" if gate.has_web_worker() else None


def _for_opener(call: ToolCall, control: Control, step_run: StepRun) -> Hold:
    """Limits a control that opens something. A tab, or a menu known to hold the control, may fetch what it shows."""

    def may_read(request: Request) -> bool:
        is_harmless = not request.top and not request.writes and not concepts(request.path) & CONSEQUENTIAL
        return is_harmless and (control.role == "tab" or (control.expanded is not None and not call.guess))

    home, known = step_run.attempt.site.origin, _unprompted(step_run, math.inf)
    return Hold(control=control.name, home=home, known=known, may_read=may_read, on_trial=False)


def reading_only(control: Control, step_run: StepRun) -> Hold:
    """Limits a control that is pressed on a guess, to see what it shows. It may fetch that, and change nothing."""

    def may_read(request: Request) -> bool:
        is_a_query = _GRAPHQL_QUERY.search(request.body) and "mutation" not in request.body
        return bool(is_a_query or not request.writes) and not concepts(request.path) & CONSEQUENTIAL

    home, known = step_run.attempt.site.origin, _unprompted(step_run, math.inf)
    return Hold(control=control.name, home=home, known=known, may_read=may_read, address=control.href, on_trial=False)


def _sent_by(old: Sequence[Fingerprint], learned: Sequence[Sent]) -> list[str]:
    own = [sent for sent in learned if any(same_label(sent.control, signature(known)) for known in old)]
    return [key for sent in own for key in sent.requests]


def _request_for(link: Control) -> Request:
    return Request(method="GET", url=link.href, origin=origin_of(link.href), started=0, kind="document")


def _keys_sent(interaction: Interaction, step_run: StepRun) -> list[str]:
    """Returns the keys of what was sent from the press to the next action, or to the page that it opens."""
    attempt, link = step_run.attempt, interaction.control
    until = min((other.at for other in attempt.interactions if other.at > interaction.at), default=math.inf)
    later = [request for request in attempt.tab.requests if interaction.at <= request.started < until]
    on_the_page = list(takewhile(lambda request: not request.top, later))
    sent = later[: len(on_the_page) + 1]
    # Sockets are let go once the control's write has been sent, so only what comes before that counts.
    writes = [request.started for request in step_run.caused_by([interaction]) if request.writes]
    first_write = min(writes, default=math.inf)
    unprompted, home = _unprompted(step_run, interaction.at), attempt.site.origin
    keys = [request_key(_request_for(link), home)] if link and link.href.startswith("http") else []
    for request in sent:
        key = request_key(request, home)
        if key == SOCKET:
            counts = request.started < first_write and not (request.socket and _KEEP_ALIVE.match(request.body))
        else:
            counts = not is_static_file(request) and (request.writes or key not in unprompted)
        if counts and not request.held:
            keys.append(key)
    return list(dict.fromkeys(keys))[:_KEYS_KEPT]


def _unprompted(step_run: StepRun, before: float) -> set[str]:
    """Returns the keys of what the page has sent by itself: as it loaded, or over and over."""
    attempt = step_run.attempt
    earlier = [request for request in attempt.tab.requests if request.started < before and not request.held]
    on_this_page = list(takewhile(lambda request: not request.top, reversed(earlier)))
    opened = earlier[-len(on_this_page) - 1].started if len(on_this_page) < len(earlier) else 0
    actions = [action for action in attempt.interactions if action.at > opened]
    presses = [action.at for action in actions if action.tool in (*_PRESSES, "press_key")]
    keys = [(request_key(request, attempt.site.origin), request) for request in on_this_page]
    counts = Counter(key for key, _ in keys)
    own = {key for key, request in keys if not any(0 <= request.started - at < HOLD_FOR for at in presses)}
    return (own | {key for key, count in counts.items() if count >= _POLLING + len(presses)}) - {SOCKET}
