"""Probes of what a run needs: secrets, a place for its result, a browser and perhaps a model."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial

from monitor.alerts import self_checks
from monitor.config.errors import SecretUnavailable
from monitor.config.project import Project
from monitor.config.references import asks_for_model, environment, resolve_settings, resolve_site
from monitor.config.review import unresolved, warnings
from monitor.config.settings import ModelSettings
from monitor.doctor.outcome import ProbeFailed, ProbeResult, tried
from monitor.domain.scrub import Scrubber
from monitor.domain.site import Site
from monitor.domain.vault import Vault
from monitor.domain.verdict import StepFailed
from monitor.net.errors import MailboxFailed
from monitor.net.mailbox import Inbox
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incident_log import check_states

_TRIAL_TOKENS = 50_000  # room for a model that thinks at length
_TOOL = {
    "type": "function",
    "function": {
        "name": "ready",
        "description": "Say you are ready.",
        "parameters": {"type": "object", "properties": {}},
    },
}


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
        ProbeResult("FAIL" if fault.cause == "disk_full" else "warn", "state", fault.description)
        for fault in self_checks.disk(home.path)
    ]
    yield from disk or [ProbeResult("ok", "state", f"{home.path} can be written, and has room")]


def browser(project: Project) -> Iterator[ProbeResult]:
    yield tried("browser", partial(_start_browser, project))


def mailboxes(project: Project) -> Iterator[ProbeResult]:
    for name, profile in project.profiles.items():
        with suppress(SecretUnavailable):  # `secrets` has said so
            if profile.mailbox:
                yield tried(f"mailbox of {name}", partial(_open_mailbox, resolve_site(profile, project.root)))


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
        yield ProbeResult("skip", "model", "none is on; `login`, `chat` and labelled steps need none")
    for name in filter(None, (settings.name, settings.escalate_to)) if settings.on else ():
        yield tried("model", partial(_ask, settings, name))


def _open_mailbox(site: Site) -> str:
    assert site.mailbox
    try:
        Inbox(site.mailbox, site.ca).close()
    except MailboxFailed as error:
        raise ProbeFailed(Vault(site).scrub(str(error))) from None
    return f"{site.mailbox.folder} can be read at {site.mailbox.host}"


def _start_browser(project: Project) -> str:
    from monitor.browser.errors import BrowserFailed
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
    """Two turns with a tool, as a pilot takes them: some servers refuse only when a call is sent back."""
    from langchain_core.messages import HumanMessage, ToolMessage

    from monitor.llm.client import Model
    from monitor.llm.turns import with_calls

    settings = settings.model_copy(update={"name": name})
    client = Model(settings, allowance=_TRIAL_TOKENS, deadline=math.inf, scrub=Scrubber())
    question, who = HumanMessage("Call the tool `ready`."), name
    try:
        answer = client.ask_for_call([question], _TOOL)
        if answer is None:
            raise ProbeFailed(f"{name} answered without calling a tool; choose a model and a server that support tools")
        turn, who = with_calls(answer), f"{name}, on its second turn"
        replies = [ToolMessage("Noted. Now say goodbye.", tool_call_id=call["id"]) for call in turn.tool_calls]
        client.ask([question, turn, *replies], [_TOOL])
    except StepFailed as error:
        raise ProbeFailed(f"{who}: {str(error).removesuffix(' The site may be fine.')}") from None
    api = "the Responses API" if settings.uses_responses_api else "Chat Completions"
    return f"{name} answered with a tool call and took its reply, over {api}"
