"""`synthmon doctor` probes what a run needs, the way from a failure to a person, the other locations and the disk."""

import math
import shutil
import tempfile
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from uuid import uuid4

import typer

from monitor.alerts import self_checks
from monitor.alerts.channels import Channel
from monitor.alerts.channels.base import DeliveryFailed, Destination, Target
from monitor.alerts.channels.sns import Topic
from monitor.alerts.notice import Notice, Update, facts, moment, one_line, paragraphs
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.routing import Routes
from monitor.cli.common import ProjectOption, open_project
from monitor.config.envfile import environment
from monitor.config.errors import SecretUnavailable
from monitor.config.project import Project
from monitor.config.references import asks_for_model, resolve_settings, resolve_site, resolve_temporal
from monitor.config.review import unresolved, warnings
from monitor.config.settings import ModelSettings, Retention
from monitor.domain.scrub import Scrubber
from monitor.domain.site import Site
from monitor.domain.text import took
from monitor.domain.vault import Vault
from monitor.domain.verdict import FaultCause, StepFailed
from monitor.net.mailbox import Inbox, MailboxFailed
from monitor.runner.housekeeping import has_passed, room_to_keep, started_at
from monitor.store.alert_tables import check_states
from monitor.store.files import names_in_folder
from monitor.store.history import History
from monitor.store.home import STORAGE_ERRORS, Home


@dataclass(frozen=True)
class ProbeResult:
    status: Literal["ok", "warn", "FAIL", "skip"]
    what: str
    detail: str


class ProbeFailed(Exception):
    """Says why, and what to do about it."""


def run_probe(what: str, probe: Callable[[], str]) -> ProbeResult:
    """Runs a probe, which returns what it saw or raises."""
    try:
        return ProbeResult("ok", what, probe())
    except (ProbeFailed, DeliveryFailed, SecretUnavailable) as error:
        return ProbeResult("FAIL", what, str(error))


_TRIAL_TOKENS = 50_000  # room for a model that thinks at length


def secrets(project: Project) -> Iterator[ProbeResult]:
    failures = [ProbeResult("FAIL", "secrets", str(problem)) for problem in unresolved(project)]
    yield from failures or [ProbeResult("ok", "secrets", "every reference has a value")]
    yield from (ProbeResult("warn", "project", str(problem)) for problem in warnings(project))


def state(project: Project) -> Iterator[ProbeResult]:
    home = Home(project.home)
    try:
        home.create()
        tempfile.TemporaryFile(dir=home.outbox).close()
        History(home.database).close()
        check_states(home)
    except STORAGE_ERRORS as error:
        yield ProbeResult("FAIL", "state", f"cannot keep results in {home.path}: {error}")
        return
    disk = [
        ProbeResult("FAIL" if fault.cause == FaultCause.DISK_FULL else "warn", "state", fault.description)
        for fault in self_checks.disk(home.path)
    ]
    yield from disk or [ProbeResult("ok", "state", f"{home.path} can be written, and has room")]


def browser(project: Project) -> Iterator[ProbeResult]:
    yield run_probe("browser", partial(_start_browser, project))


def mailboxes(project: Project) -> Iterator[ProbeResult]:
    for name, profile in project.profiles.items():
        with suppress(SecretUnavailable):  # `secrets` has said so
            if profile.mailbox:
                yield run_probe(f"mailbox of {name}", partial(_open_mailbox, resolve_site(profile, project.root)))


def model(project: Project) -> Iterator[ProbeResult]:
    try:
        settings = resolve_settings(project.settings, project.root, "model", needs_model=project.needs_model).model
        is_asked_for = asks_for_model(project.settings, project.root)
    except SecretUnavailable as error:
        yield ProbeResult("FAIL", "model", str(error))
        return
    if not is_asked_for and environment(project.root).get("OPENAI_API_KEY"):
        advice = "to let it heal every flow, add `model: {enabled: true}` to synthmon.yaml"
        used = "is used only by the flows that need a model" if settings.on else "is not used"
        yield ProbeResult("ok" if settings.on else "skip", "model", f"the shell's OPENAI_API_KEY {used}; {advice}")
    elif not settings.on:
        yield ProbeResult("skip", "model", "no model is on; `login`, `chat` and labelled steps need none")
    for name in filter(None, (settings.name, settings.escalate_to)) if settings.on else ():
        yield run_probe("model", partial(_ask, settings, name))


def _open_mailbox(site: Site) -> str:
    assert site.mailbox
    try:
        Inbox(site.mailbox, site.ca).close()
    except MailboxFailed as error:
        raise ProbeFailed(Vault(site).scrub(str(error))) from None
    return f"{site.mailbox.folder} can be read at {site.mailbox.host}"


def _start_browser(project: Project) -> str:
    from monitor.browser.devtools import BrowserFailed
    from monitor.browser.launch import OLDEST_CHROMIUM, Browser

    settings, scrub = resolve_settings(project.settings, project.root, "browser").browser, Scrubber()
    scrub.add("remote_url", settings.remote_url)
    try:
        with closing(Browser(**dict(settings))) as started:
            version = started.version
    except BrowserFailed as error:
        raise ProbeFailed(f"{scrub(str(error))}; install Chromium and its driver, or check `browser`") from None
    major = version.partition(".")[0]
    if not major.isdecimal() or int(major) < OLDEST_CHROMIUM:
        raise ProbeFailed(f"its version is {version}; install Chromium {OLDEST_CHROMIUM} or later, and its driver")
    opened = "a session opened at `browser.remote_url`" if started.remote else "it started"
    return f"{opened} (version {version})"


def _ask(settings: ModelSettings, name: str) -> str:
    """Makes two model calls with a tool, as a pilot does: some servers refuse only when a call is sent back."""
    from langchain_core.messages import HumanMessage, ToolMessage

    from monitor.pilots.llm import Model, with_calls
    from monitor.pilots.model import tool

    settings = settings.model_copy(update={"name": name})
    client = Model(settings, allowance=_TRIAL_TOKENS, deadline=math.inf, scrub=Scrubber())
    ready = tool("ready", "Say you are ready.")
    question, who = HumanMessage("Call the tool `ready`."), name
    try:
        answer = client.ask_for_call([question], ready)
        if answer is None:
            raise ProbeFailed(f"{name} answered without calling a tool; choose a model and a server that support tools")
        call_message, who = with_calls(answer), f"{name}, on its second call"
        replies = [ToolMessage("Noted. Now say goodbye.", tool_call_id=call["id"]) for call in call_message.tool_calls]
        client.ask([question, call_message, *replies], [ready])
    except StepFailed as error:
        raise ProbeFailed(f"{who}: {str(error).removesuffix(' The site may be fine.')}") from None
    api = "the Responses API" if settings.uses_responses_api else "Chat Completions"
    return f"{name} called a tool and accepted the tool's result, over {api}"


_SET_A_DESTINATION = "set `alerts.sns_topic_arn` or `alerts.apprise`"


def destinations(project: Project, *, will_send: bool = False) -> Iterator[ProbeResult]:
    """`will_send` says that a test alert follows, which shows more of a channel than its URL does."""
    routes = Routes(ProjectFiles(project.root))
    for destination in routes.all_destinations():
        if isinstance(destination, Topic):
            yield run_probe(destination.name, partial(_subscribers, destination))
        elif isinstance(destination, Channel) and not will_send:
            yield run_probe(destination.name + _whose(routes, destination), partial(_well_formed, destination))
    if unrouted := routes.unrouted_checks():
        yield ProbeResult("warn", "alerts", f"alerts are only printed for {', '.join(unrouted)}; {_SET_A_DESTINATION}")
    for bucket in (buckets := routes.every_bucket()):
        outcome = run_probe(bucket.name, bucket.try_out)
        yield ProbeResult("ok", bucket.name, f"wrote and read {outcome.detail}") if outcome.status == "ok" else outcome
    if not buckets:
        yield ProbeResult("skip", "S3", "no bucket is set, so evidence stays on this machine")
    # Never sent from here: it would vouch for a daemon and a watcher that may not be running.
    if not self_checks.senders(project.settings.heartbeat, project.root):
        fix = "set `heartbeat.url`"
        yield ProbeResult("warn", "heartbeat", f"none is set, so nobody is alerted if this machine stops; {fix}")


def test_alert(project: Project) -> Iterator[ProbeResult]:
    now = datetime.now(UTC)
    body = paragraphs(
        "This is a test from `synthmon doctor`. Nothing is wrong. Real alerts will arrive the same way.",
        facts({"Project": project.root.name, "Sent": moment(now)}),
    )
    update = Update(
        id=uuid4().hex, incident="test", pages=("test",), event="test", headline="TEST", check=None, since=now, at=now
    )
    notice = Notice("[synthmon] TEST: alerts reach you", body, updates=(update,))
    routes = Routes(ProjectFiles(project.root))
    if not (known := routes.all_destinations()):
        yield ProbeResult("FAIL", "test alert", f"there is nowhere to send it; {_SET_A_DESTINATION}")
    for destination in known:
        whose = _whose(routes, destination)
        try:
            targets = destination.targets()
        except (DeliveryFailed, SecretUnavailable) as error:
            yield ProbeResult("FAIL", destination.name + whose, str(error))
        else:
            yield from (run_probe(target.name + whose, partial(_send, target, notice)) for target in targets)


def _whose(routes: Routes, destination: Destination) -> str:
    """Names a check that alerts a destination, since the destination's own name may not quote its URL."""
    if not (checks := routes.checks_of(destination)):
        return ""
    return f", for {checks[0]}" + (f" and {len(checks) - 1} more" if checks[1:] else "")


def _subscribers(topic: Topic) -> str:
    confirmed, pending = topic.subscribers()
    if not confirmed:
        fix = "open the link in the confirmation mail from AWS" if pending else "subscribe an address to the topic"
        raise ProbeFailed(f"no subscriber is confirmed ({pending} pending), so alerts would reach nobody; {fix}")
    return f"subscribers: {confirmed} confirmed, {pending} pending"


def _well_formed(channel: Channel) -> str:
    channel.targets()
    return "its URL is well formed; only --send-test-alert shows that it works"


def _send(target: Target, notice: Notice) -> str:
    target.send(notice)
    return "it accepted the test alert; check that the alert arrives"


def locations(project: Project) -> Iterator[ProbeResult]:
    if not (names := sorted({name for flow in project.flows.values() for name in flow.remote_locations})):
        return
    try:
        settings = resolve_temporal(project.settings, project.root)
    except SecretUnavailable as error:
        yield ProbeResult("FAIL", "locations", str(error))
        return

    from monitor.runner.remote.client import Dispatcher

    with closing(Dispatcher()) as dispatcher:
        for name in names:
            began = time.monotonic()
            try:
                worker = dispatcher.greet(settings, name)
            except StepFailed as error:
                yield ProbeResult("FAIL", f"location {name}", str(error))
            else:
                waited = took(round((time.monotonic() - began) * 1000))
                about = f"synthmon {worker.version}, {worker.busy} of {worker.slots} browsers busy"
                yield ProbeResult("ok", f"location {name}", f"a worker on {worker.host} answered in {waited} ({about})")


_DAY = 86400
_FEWEST_RUNS, _SHORTEST_SPAN = 10, 60  # seconds; less than these says nothing of a rate
_SAMPLE = 2000  # folders, of what can be millions
_LOW = 500_000_000  # bytes, at which the watcher calls the disk nearly full


class Growth(NamedTuple):
    """How one kind of record grows, in bytes."""

    size: float
    a_day: float
    days_kept: float

    def added_in(self, days: float) -> float:
        """Returns the growth, which stops once retention deletes as much as each day adds."""
        return min(self.a_day * days, max(self.a_day * self.days_kept - self.size, 0))


def disk(project: Project) -> Iterator[ProbeResult]:
    home = Home(project.home)
    with suppress(*STORAGE_ERRORS):  # `state` has said so
        space, parts = shutil.disk_usage(home.path), growth_of(home, project.settings.retention, datetime.now(UTC))
        if parts:
            yield forecast(*parts, free=space.free, size=space.total)
        else:
            why = "the last day has too few runs to say how long that will last"
            yield ProbeResult("skip", "disk", f"{_as_size(space.free)} is free; {why}")


def forecast(history: Growth, failures: Growth, passes: Growth, *, free: float, size: float) -> ProbeResult:
    """Says how long the disk will last. Passes cannot fill it, since their evidence makes way for the rest."""
    parts = (history, failures, passes)
    facts = (
        f"{_as_size(free)} is free, and a day adds {_as_size(history.a_day)} of history, {_as_size(failures.a_day)} "
        f"of evidence from failed runs and {_as_size(passes.a_day)} from passed runs"
    )
    room = free + passes.size - min(_LOW, size / 10)

    def fills_in(days: float) -> bool:
        return history.added_in(days) + failures.added_in(days) > room

    if fills_in(longest := max(part.days_kept for part in parts)):
        days = bisect_left(range(1, min(int(longest), 10**6) + 2), True, key=fills_in)
        lasts = f"about {days:,} days" if days > 1 else "a day or less"
        return ProbeResult("warn", "disk", f"it will last {lasts}; shorten `retention`, or add room. {facts}")
    added = sum(part.added_in(longest) for part in parts)
    level = f"the stored data levels off at about {_as_size(sum(part.size for part in parts) + added)}"
    if added > free - room_to_keep(size):
        level = "the evidence of passed runs will be deleted early to make room"
    return ProbeResult("ok", "disk", f"it will not fill at this rate, and {level}. {facts}")


def growth_of(home: Home, retention: Retention, now: datetime) -> tuple[Growth, Growth, Growth] | None:
    """Measures the history, the evidence of failures and that of passes. Returns None if too little has run."""
    with History(home.database) as kept:
        rows, recent, first = kept.runs_kept(now - timedelta(days=1))
        pages, unused, page_size = (
            kept.db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        (roots,) = kept.db.execute("SELECT count(*) FROM sqlite_master WHERE rootpage > 0").fetchone()
    span = min(now.timestamp() - first, _DAY)
    if recent < _FEWEST_RUNS or span < _SHORTEST_SPAN:
        return None
    # Each table and index has one page even when it is empty, which would swell a young history's rows.
    a_row = (pages - unused - roots) * page_size / rows
    history = Growth(pages * page_size, a_row * recent * _DAY / span, retention.history / _DAY)
    folders = _sample(home, now)

    def evidence(life: float, *, passed: bool) -> Growth:
        own, window = [folder for folder in folders if folder.passed == passed], min(span, life)
        added = sum(folder.size for folder in own if folder.age <= window)
        return Growth(sum(folder.size for folder in own), added * _DAY / window if window else 0, life / _DAY)

    return history, evidence(retention.failed, passed=False), evidence(retention.passed, passed=True)


class _Folder(NamedTuple):
    age: float  # seconds
    passed: bool
    size: float  # of all the folders that it stands for


def _sample(home: Home, now: datetime) -> list[_Folder]:
    names = sorted(names_in_folder(home.runs))
    stride = len(names) // _SAMPLE + 1
    return [
        _Folder((now - started).total_seconds(), has_passed(home.runs / name), _size_of(home.runs / name) * stride)
        for name in names[::stride]
        if (started := started_at(name))
    ]


def _size_of(folder: Path) -> int:
    """Measures a folder as the disk counts it, in whole blocks."""
    size = 0
    with suppress(OSError):  # retention may be deleting it
        for path in (folder, *folder.rglob("*")):
            size += path.lstat().st_blocks * 512
    return size


def _as_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red", "skip": None}


def doctor_command(
    project: ProjectOption = None,
    send_test_alert: Annotated[
        bool, typer.Option("--send-test-alert", help="Send a test alert to every destination.")
    ] = False,
) -> None:
    """Test the secrets, disk, browser, mailboxes, model, locations and alert destinations. Exits 1 if a test fails."""
    loaded = open_project(project)
    probes: list[Callable[[Project], Iterable[ProbeResult]]] = [secrets, state, disk, browser, mailboxes, model]
    probes += [locations, partial(destinations, will_send=send_test_alert)]
    failures = 0
    for probe in [*probes, test_alert] if send_test_alert else probes:
        for outcome in probe(loaded):
            if outcome.status == "FAIL":
                failures += 1
            status = typer.style(f"{outcome.status:4}", fg=_COLOURS[outcome.status])
            typer.echo(f"{status}  {one_line(f'{outcome.what}: {outcome.detail}', 600)}")
    typer.echo(f"{failures} failed." if failures else "Nothing failed.")
    raise typer.Exit(1 if failures else 0)
