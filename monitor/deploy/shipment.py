"""A project, checked and packed for the instance."""

from dataclasses import dataclass, field

from monitor.config.errors import ConfigError, Problem, in_order
from monitor.config.project import Project
from monitor.config.review import unresolved, warnings
from monitor.deploy.references import unasked_for, variables_for
from monitor.deploy.release import Release, build_release
from monitor.deploy.review import doubts, misfits


@dataclass(frozen=True)
class Shipment:
    release: Release
    variables: dict[str, str] = field(repr=False)
    warnings: list[Problem]
    unwanted: dict[str, str] = field(default_factory=dict, repr=False)  # values that must not stay on the instance


def pack(project: Project) -> Shipment:
    """Raises ConfigError with all that `validate` would refuse, or else all that the instance would."""
    if problems := unresolved(project):
        raise ConfigError(problems)
    variables = variables_for(project)
    if problems := list(misfits(project, variables)):
        raise ConfigError(problems)
    doubtful = in_order([*warnings(project), *doubts(project)])
    return Shipment(build_release(project), variables, doubtful, unasked_for(project, variables))
