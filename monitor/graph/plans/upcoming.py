"""What a page has of what the next step needs, which shows that a sign-in worked."""

from collections.abc import Sequence

from monitor.checks.expect import is_positive, unmet
from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.steps import Chat, Click, Download, Expect, Fill, Select, Step, Tick, Upload
from monitor.domain.vault import Vault
from monitor.pilots import builtin
from monitor.pilots.eligible import eligible
from monitor.pilots.labels import fit
from monitor.pilots.selector import Selector


def awaited_controls(step: Step | None, page: Page, vault: Vault) -> list[Control]:
    """A message box counts whatever comes next."""
    wants = (
        [Selector(Purpose.MESSAGE), Selector(Purpose.LAUNCHER)]
        if isinstance(step, Chat)
        else [Selector(Purpose.MESSAGE)]
    )
    found = [control for selector in wants if (control := builtin.locate(selector, eligible(selector, page), page))]
    match step:
        case Click(target=target) | Tick(target=target) | Download(target=target):
            label = target.text
        case Fill(fields=fields) | Select(fields=fields) | Upload(fields=fields):
            label = fields[0][0]
        case _:
            return found
    return [*found, *(control for control in page.controls if fit(control, vault.scrub(label)))]


def next_text_appeared(step: Step | None, page: Page, before: Sequence[Page], vault: Vault) -> bool:
    if not isinstance(step, Expect) or not is_positive(wanted := step.expectation):
        return False
    return not unmet(wanted, page, vault.reveal) and all(unmet(wanted, one, vault.reveal) for one in before)
