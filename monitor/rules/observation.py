"""What the rules of every step are given. It is plain data, so a test can write one down."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.checks.expect import Reveal
from monitor.domain.page import Page
from monitor.domain.script import StepScript
from monitor.domain.session import KnownForm
from monitor.domain.steps import Expectation
from monitor.domain.traffic import Hold, Interaction, Request


@dataclass(frozen=True)
class File:
    name: str
    start: bytes | None  # None where the browser is on another machine


@dataclass(frozen=True, kw_only=True)
class Observation:
    page: Page
    interactions: Sequence[Interaction] = ()  # the actions that are being judged
    requests: Sequence[Request] = ()  # all that the step's actions caused
    own: Sequence[Request] = ()  # of those, the ones that asked the site to do something
    traffic: Sequence[Request] = ()  # every request, whatever its cause
    script: StepScript | None = None
    sign_in_form: KnownForm | None = None  # where the credentials went in, while the monitor is signed in
    hold: Hold | None = None  # on what the last press may send
    is_last: bool = True  # no step follows that could bring more evidence
    timeout: float = 20
    reveal: Reveal = str
    # What only some steps have:
    subject: str = ""  # the flow's words for what it acts on
    text: str = ""  # what it typed or chose, with placeholders for secrets
    expectation: Expectation | None = None
    files: Sequence[File] = ()
    opinion: tuple[bool, str] | None = None  # the model's, and its reason
