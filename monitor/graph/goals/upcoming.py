"""Whether a page has newly got what the next step needs, which shows that a sign-in worked."""

from collections.abc import Sequence

from monitor.checks.expect import is_positive, unmet
from monitor.checks.login import new_controls
from monitor.domain.page import Page
from monitor.domain.script import Job
from monitor.domain.steps import Chat, Click, Download, Expect, Fill, Select, Step, Tick, Upload
from monitor.domain.vault import Vault
from monitor.pilots import builtin
from monitor.pilots.builtin.labels import fit
from monitor.pilots.eligible import eligible
from monitor.pilots.want import Want


def is_ready_for(step: Step | None, page: Page, before: Sequence[Page], vault: Vault) -> bool:
    new = new_controls(page, before)
    for want in map(Want, [Job.MESSAGE, *[Job.LAUNCHER] * isinstance(step, Chat)]):
        if builtin.locate(want, eligible(want, page), page) in new:
            return True
    match step:
        case Click(target=target) | Tick(target=target) | Download(target=target):
            return any(fit(control, vault.scrub(target.text)) for control in new)
        case Fill(fields=fields) | Select(fields=fields) | Upload(fields=fields):
            return any(fit(control, vault.scrub(fields[0][0])) for control in new)
        case Expect(expectation=wanted) if is_positive(wanted):
            return not unmet(wanted, page, vault.reveal) and all(unmet(wanted, one, vault.reveal) for one in before)
    return False
