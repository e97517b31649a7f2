"""The commands that review what a check has learned: `heals` and `accept`."""

import difflib
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
import yaml

from monitor.authoring import sharing
from monitor.cli.common import ProjectOption, open_project, printable, project_root, refuse
from monitor.config.envfile import environment
from monitor.config.learned import FOLDER, learned_path
from monitor.config.project import Project, load_around_mistakes
from monitor.domain.script import StepScript
from monitor.domain.values import name_of
from monitor.store import scripts
from monitor.store.files import locked
from monitor.store.home import Home
from monitor.store.scripts import Heal, HealError, ScriptFolder


class Review(StrEnum):
    LIST = "list"
    SHOW = "show"
    APPROVE = "approve"
    REJECT = "reject"
    REVERT = "revert"
    FORGET = "forget"
    PULL = "pull"
    EXPORT = "export"


def heals_command(
    action: Annotated[Review, typer.Argument(case_sensitive=False, metavar="ACTION")] = Review.LIST,
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="ID", help="A heal's id, or its last characters. For `forget` and `pull`, a flow's name."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="With list or show: one line of JSON per heal.")] = False,
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="FILE", help="With pull: a file with the output of `export`, or - for standard input."
        ),
    ] = None,
    ec2: Annotated[bool, typer.Option("--ec2", help="With pull: read the instance that `deploy` made.")] = False,
    stack: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --ec2: the CloudFormation stack. Default: synthmon-FOLDER.")
    ] = None,
    region: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --ec2: the region. Default: the region in your AWS settings."),
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Review heals, and copy learned controls into the project.

    `list` and `show ID` print heals. `approve ID` keeps a heal. `reject ID` refuses a pending heal, and `revert ID`
    undoes an applied heal. After `reject` or `revert`, that control is not chosen again unless you approve the heal
    later.

    `forget FLOW` sets a flow's scripts aside, so that its next run learns the site again. That run still starts from
    learned/FLOW.yaml, unless you delete the file.

    `pull` writes the controls that flows have learned to learned/, for you to commit. It reads this machine by default,
    or the deployed instance with --ec2. To read any other machine, run `export` there and pass its output to --from.
    `pull` exits 1 if AWS fails.
    """
    ec2 = ec2 or stack is not None or region is not None
    if (ec2 or source is not None) and action != Review.PULL:
        refuse("--from, --ec2, --stack and --region go only with `heals pull`")
    if ec2 and source is not None:
        refuse("--from and --ec2 each name a machine to pull from; give one of them")
    loaded = _sound_flows(project) if action == Review.EXPORT else open_project(project)
    root = Home(loaded.home).scripts
    if action in (Review.PULL, Review.EXPORT):
        flows = [loaded.checks([name])[0].flow.name] if name else list(loaded.flows)
        if action == Review.EXPORT:
            typer.echo(sharing.export(loaded, flows).model_dump_json(exclude_defaults=True))
        elif ec2:
            _pull(loaded, flows, _parsed(_from_instance(loaded, stack, region), "the instance's answer"))
        elif source is not None:
            _pull(loaded, flows, _parsed(_from_file(source), "the input" if source == "-" else source))
        else:
            _pull(loaded, flows, sharing.export(loaded, flows))
        return
    if action == Review.LIST:
        lines = [heal.model_dump_json() if as_json else _line(heal) for heal in reversed(scripts.all_heals(root))]
        typer.echo("\n".join(lines) or ("" if as_json else "Nothing has been healed."), nl=bool(lines) or not as_json)
        return
    if not name:
        refuse(f"`heals {action}` needs {'a flow' if action == Review.FORGET else 'an id from `synthmon heals list`'}")
    try:
        if action == Review.FORGET:
            for check in scripts.forget_scripts(root, name_of(name)):
                typer.echo(f"{check} will be learned afresh on its next run.")
            if learned_path(loaded.root, name_of(name)).exists():
                typer.echo(f"It will start from {FOLDER}/{name_of(name)}.yaml. Delete that to start from nothing.")
            return
        folder, heal = scripts.find_heal(root, name)
        if action == Review.SHOW:
            typer.echo(heal.model_dump_json() if as_json else _details(folder, heal))
            return
        scripts.review_heal(folder, heal, scripts.REVIEWS[action])
    except HealError as error:
        refuse(str(error))
    typer.echo(_line(scripts.find_heal(root, heal.id)[1]))


def _sound_flows(option: Path | None) -> Project:
    """A machine goes on checking while a flow is broken, so that must not keep the others from being exported."""
    project, files = load_around_mistakes(project_root(option))
    for problem in files.problems:
        typer.echo(f"warning: {problem}", err=True)
    return project


def _pull(project: Project, flows: list[str], export: sharing.Export) -> None:
    try:
        pulled = sharing.pull(project, flows, export)
    except OSError as error:
        fix = "pipe `synthmon heals export` here into `synthmon heals pull --from -` in your checkout"
        refuse(f"cannot write to {project.root / FOLDER} ({error.strerror}); {fix}")
    for line in pulled.lines:
        typer.echo(printable(line))
    if pulled.has_written:
        typer.echo(f"Read the diff, and commit {FOLDER}/.")
    elif any(export.flows.get(flow) for flow in flows):
        typer.echo(f"{FOLDER}/ is up to date.")
    else:
        others = "Pull from the machine that runs the checks, with --ec2 or --from."
        typer.echo(f"No control has been learned for the steps as they are now. {others}")


def _parsed(content: bytes, origin: str) -> sharing.Export:
    try:
        return sharing.parse_export(content)
    except ValueError as error:
        refuse(f"{origin} {error}")


def _from_file(source: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if source == "-" else Path(source).expanduser().read_bytes()
    except OSError as error:
        refuse(f"--from: cannot read {source} ({error.strerror}); name a file that `synthmon heals export` wrote")


def _from_instance(project: Project, name: str | None, region: str | None) -> bytes:
    # boto3 is slow to load.
    from monitor.deploy.options import stack_name_for
    from monitor.deploy.plan import exported_controls
    from monitor.deploy.stack import AwsAccount, DeployFailed, Stack, translating_aws_errors

    name = stack_name_for(project.root) if name is None else name
    if region:
        os.environ["AWS_REGION"] = region
    try:
        with translating_aws_errors():
            account = AwsAccount(environment(project.root))
            stack = Stack(account, name, typer.echo)
            if "InstanceId" not in stack.outputs:
                refuse(f"no stack {name} has an instance in {account.region}; name yours with --stack and --region")
            if stack.parameters.get("WorkerLocation"):
                refuse(
                    f"the stack {name} is a worker, which stores no scripts; name the coordinator's stack with --stack"
                )
            return exported_controls(account, stack)
    except DeployFailed as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None


def _line(heal: Heal) -> str:
    return f"{heal.id}  {heal.status:<10}  {heal.check}  {'; '.join(heal.changes)}"


def _details(folder: ScriptFolder, heal: Heal) -> str:
    lines = [f"Heal {heal.id} of {heal.check} is {heal.status}."]
    for step in heal.steps:
        lines += ["", f"{step.after.step}: {'; '.join(swap.in_words() for swap in step.swaps)}", ""]
        for line in difflib.unified_diff(_yaml(step.before), _yaml(step.after), "before", "after", lineterm=""):
            lines.append(typer.style(line, fg={"-": "red", "+": "green"}.get(line[0])))
        lines.append("")
        for swap in step.swaps:
            for when, control in (("before", swap.old), ("after", swap.new)):
                if control and (path := folder.path / scripts.picture_name(control)).exists():
                    lines.append(f"Screenshot {when}: {path}")
    undo = {"pending": f"approve {heal.id}` or `synthmon heals reject", "applied": "revert"}.get(heal.status)
    if undo:
        lines += ["", f"Next: `synthmon heals {undo} {heal.id}`"]
    return "\n".join(lines)


def _yaml(script: StepScript) -> list[str]:
    actions = script.model_dump(mode="json", exclude_defaults=True, exclude={"step", "key", "reply"})
    return yaml.safe_dump(actions, sort_keys=False, allow_unicode=True).splitlines()


def accept_command(
    name: Annotated[
        str, typer.Argument(metavar="CHECK", help="A check such as chat/acme, or a flow to mean all of its checks.")
    ],
    project: ProjectOption = None,
) -> None:
    """Accept the change that made a check degraded as normal, and print what was accepted.

    You can accept broken images, JavaScript errors and refused requests on the check's pages. You can also accept a
    slow step, a changed reply, a reply that no longer streams, or a new model behind a chat API.

    You cannot accept anything that makes a check unhealthy. To ignore a request that never matters, list it under the
    profile's `ignore_requests`.
    """
    home, wanted = Home(open_project(project).home), name.strip().casefold()
    known = scripts.all_folders(home.scripts)
    folders = [found for found in known if wanted in (found.check.casefold(), found.check.casefold().partition("[")[0])]
    folders = folders or [found for found in known if found.check.startswith(f"{name_of(name)}/")]
    if not folders:
        refuse(f"no check or flow named `{name}` has passed yet; `synthmon status` lists the checks")
    for folder in folders:
        with locked(home.lock("check", folder.check)):  # a run under way would save what it had read before
            taken = scripts.accept_changes(folder)
        typer.echo(f"{folder.check} now takes these as normal:" if taken else f"{folder.check} has found nothing new.")
        for phrase in taken:
            typer.echo(f"  {phrase}")
