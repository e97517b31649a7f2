"""The set-up that every scenario starts from."""

import re

from monitor.authoring.plan import NO_SEED, SIGN_IN, Unusable
from monitor.authoring.services import AuthoringServices
from monitor.authoring.step_data import StepData
from monitor.config.errors import suggest
from monitor.config.flow import name_of


def seed_name(written: str | None, services: AuthoringServices) -> str:
    """A flow's name, SIGN_IN or NO_SEED. Raises Unusable."""
    if not written:
        return SIGN_IN if services.has_account else NO_SEED
    flows = services.project.flows
    if (name := name_of(written)) in flows:
        return name
    if re.fullmatch(r"(?i)none|no|-", name):
        return NO_SEED
    if not re.fullmatch(r"(?i)(sign|log)[ -]?in", name):
        raise Unusable(
            f"the seed `{name}` is not a flow; {suggest(name, flows, 'name one in flows/, `login` or `none`')}"
        )
    if not services.has_account:
        raise Unusable(
            f"profile `{services.profile.name}` has no account to sign in with; add one, or use the seed `none`"
        )
    return SIGN_IN


def seed_steps(seed: str) -> list[StepData]:
    return [] if seed == NO_SEED else [{"login": None} if seed == SIGN_IN else {"use": seed}]
