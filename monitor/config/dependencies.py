"""`depends_on`: which checks a check needs, and the mistakes that can be made in saying so."""

from collections.abc import Callable, Iterator, Mapping

from monitor.config.errors import Problem, suggest
from monitor.config.files import FlowFile
from monitor.config.flow import Flow


def mistakes(name: str, files: Mapping[str, FlowFile]) -> Iterator[Problem]:
    def flow_named(other: str) -> Flow | None:
        return files[other].flow if other in files else None

    source, flow = files[name].source, flow_named(name)
    for wanted in flow.depends_on if flow else ():
        if wanted not in files:
            fix = suggest(wanted, files.keys() - {name}, f"add flows/{wanted}.yaml")
            yield source.problem(("depends_on",), f"no flow is named `{wanted}`; {fix}")
    if cycle := _paths_from(name, flow_named).get(name):
        yield source.problem(("depends_on",), f"makes a cycle: {' → '.join(cycle)}; remove one of these")


def checks_needed(flow: Flow, profile: str, flows: Mapping[str, Flow]) -> tuple[tuple[str, ...], ...]:
    """For each flow that it needs, however indirectly: its checks with this profile, or all if it has none."""
    reached = _paths_from(flow.name, flows.get)
    if flow.name in reached:  # each in a cycle would hold the others' notices
        return ()
    needed = [flows[name] for name in reached if name in flows and flows[name].enabled]
    return tuple(
        tuple(check for own in ([profile] if profile in one.profile else one.profile) for check in one.check_names(own))
        for one in needed
    )


def _paths_from(start: str, flow_named: Callable[[str], Flow | None]) -> dict[str, tuple[str, ...]]:
    """The shortest way to each flow that it depends on."""
    paths: dict[str, tuple[str, ...]] = {}
    frontier: list[tuple[str, ...]] = [(start,)]
    for path in frontier:
        flow = flow_named(path[-1])
        for name in flow.depends_on if flow else ():
            if name not in paths:
                paths[name] = (*path, name)
                frontier.append(paths[name])
    return paths
