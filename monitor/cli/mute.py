"""`synthmon mute`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse
from monitor.config.durations import in_words, parse_duration
from monitor.config.errors import SecretUnavailable, suggest
from monitor.config.flow import name_of
from monitor.config.last_good import LastGood
from monitor.config.project import home_of
from monitor.store import mutes
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.home import Home
from monitor.store.incident_log import check_states
from monitor.store.mutes import Kind

NameArgument = Annotated[
    str | None, typer.Argument(metavar="NAME", help="A flow, a check such as chat/acme, a profile or a tag.")
]
ProfileOption = Annotated[str | None, typer.Option(metavar="NAME", help="Every check with this profile.")]
TagOption = Annotated[str | None, typer.Option(metavar="NAME", help="Every check whose flow has this tag.")]


def command(
    name: NameArgument = None,
    length: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 30m, 2h or 1d.")] = "1h",
    profile: ProfileOption = None,
    tag: TagOption = None,
    everything: Annotated[bool, typer.Option("--all", help="Every check.")] = False,
    project: ProjectOption = None,
) -> None:
    """Hold notices for a while. The checks still run, and one that is failing afterwards alerts then."""
    try:
        seconds = parse_duration(length)
    except ValueError as error:
        refuse([f"--for: {error}"])
    if not seconds:
        refuse(["--for: must be longer than zero; write a duration such as 2h"])
    now = datetime.now(UTC)
    until = now + timedelta(seconds=seconds)
    with changing(project) as (home, files):
        target, kind = target_of(home, files, name, profile, tag, everything)
        mutes.mute(home, target, now, until, kind)
    typer.echo(
        f"{mutes.in_words(target, kind)} is muted for {in_words(seconds)}, until {until:%Y-%m-%d %H:%M:%S} UTC. "
        "Its checks still run."
    )


@contextmanager
def changing(project: Path | None) -> Iterator[tuple[Home, LastGood]]:
    """It reads what it can of the files, so that a broken project can be muted too."""
    root = project_root(project)
    if not (files := LastGood(root)).flow_files:
        refuse([f"there are no flows in {root / 'flows'}; pass the project's folder to --project"])
    try:
        home = Home(home_of(root))
        home.create()
        yield home, files
    except (SecretUnavailable, *STORAGE_ERRORS) as error:
        refuse([f"nothing was changed: {error}"])


def target_of(
    home: Home, files: LastGood, name: str | None, profile: str | None, tag: str | None, everything: bool
) -> tuple[str, Kind]:
    if sum(map(bool, (name, profile, tag, everything))) != 1:
        refuse(["name one thing: a flow, a check, --profile NAME, --tag NAME or --all"])
    if everything:
        return "", "all"
    known, written = _known(home, files), str(name or profile or tag).strip()
    spellings: dict[Kind, str] = {
        "check": written,
        "flow": name_of(written),
        "profile": name_of(written),
        "tag": written.lower(),
    }
    kinds: list[Kind] = ["profile"] if profile else ["tag"] if tag else [*spellings]
    if name and "/" in written and written.partition("/")[0] in known["flow"]:  # or billing/acme would mute all of acme
        kinds = ["check"]
    found = [kind for kind in kinds if spellings[kind] in known[kind]]
    if found == ["profile", "tag"]:
        refuse([f"`{written}` is both a profile and a tag; write --profile {written} or --tag {written}"])
    if not found:
        wanted = kinds[0] if len(kinds) == 1 else "flow"
        otherwise = "" if known[wanted] else f"the project has no {wanted}"
        fix = suggest(spellings[wanted], known[wanted], otherwise)
        refuse([f"no {wanted} is named `{spellings[wanted]}`; {fix}"])
    return spellings[found[0]], found[0]


def _known(home: Home, files: LastGood) -> dict[Kind, list[str]]:
    flows = [file.flow for file in files.flow_files.values() if file.flow]
    checks = [check for flow in flows for profile in flow.profile for check in flow.check_names(profile)]
    checks += [check_state.check for check_state in check_states(home)]
    known: dict[Kind, list[str]] = {
        "check": [*checks, *(check.partition("[")[0] for check in checks)],
        "flow": [*files.flow_files],
        "profile": [*files.profiles],
        "tag": [tag for flow in flows for tag in flow.tags],
    }
    for one in mutes.in_force(home, datetime.now(UTC)):  # which can be ended after what it names has gone
        known.setdefault(one.kind, []).append(one.name)
    return {kind: sorted(set(names)) for kind, names in known.items()}
