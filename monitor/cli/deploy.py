"""`synthmon deploy` puts a project or a location's worker on EC2, or takes it away."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, open_project, project_root, refuse
from monitor.config.aws import one_session
from monitor.config.envfile import environment
from monitor.config.errors import ConfigError
from monitor.config.project import Project
from monitor.config.settings import worker_location
from monitor.deploy.options import DeployOptions, parameters_for, stack_name_for
from monitor.deploy.plan import NEVER_MADE, DeployStep, deployment, folder_of, teardown, variables_folder
from monitor.deploy.release import TEMPLATE, Shipment, out_of_reach, pack, pack_worker, references_in
from monitor.deploy.stack import (
    MINUTES_TO_CONFIRM,
    AwsAccount,
    DeployFailed,
    Stack,
    Subscription,
    next_steps,
    translating_aws_errors,
    what_is_kept,
)


def deploy_command(
    email: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Where alerts go. Needed the first time.")
    ] = None,
    stack: Annotated[
        str | None, typer.Option(metavar="NAME", help="The CloudFormation stack. Default: synthmon-FOLDER.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the region in your AWS settings.")
    ] = None,
    instance_type: Annotated[
        str | None, typer.Option(metavar="TYPE", help="An x86 or Graviton type. Default: t3.medium.")
    ] = None,
    subnet: Annotated[str | None, typer.Option(metavar="ID", help="Default: a subnet of the default VPC.")] = None,
    bucket: Annotated[
        str | None,
        typer.Option(
            metavar="s3://BUCKET/PREFIX",
            help="Where to keep releases and evidence. Give your own bucket a lifecycle rule for PREFIX/evidence/, "
            "and pass --policy if it has a customer-managed KMS key. Default: a new bucket.",
        ),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="ARN", help="A managed policy to add to the instance's role, or `none`.")
    ] = None,
    worker: Annotated[
        str | None, typer.Option(metavar="LOCATION", help="Deploy only this location's worker, in a stack of its own.")
    ] = None,
    replace_instance: Annotated[
        bool,
        typer.Option(
            "--replace-instance",
            help="Move to a new instance with the latest operating system. History and scripts are kept.",
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")] = False,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the release to this file, to install by hand. Deploys nothing."),
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the stack and its secrets in SSM.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With --delete: do not ask first.")] = False,
    project: ProjectOption = None,
) -> None:
    """Deploy the project to an EC2 instance, or update it there.

    The CloudFormation stack remembers options such as --email and --instance-type, so you give them only once. Exits 1
    if AWS or the instance fails. Exits 2, with nothing changed, if the project or an option has a mistake.
    """
    jobs = [job for job in (delete, replace_instance, bundle) if job]
    if len(jobs) > 1 or (bundle and dry_run):
        refuse("pass only one of --delete, --replace-instance and --bundle, and do not pass --dry-run with --bundle")
    root = project_root(project)
    try:
        location = _location(worker, email)
        name = stack_name_for(root, location) if stack is None else stack
        options = DeployOptions(name, region, email, instance_type, subnet, bucket, policy, replace_instance, location)
        # Before the region changes: the key may be in the coordinator's.
        for_worker = _warned(pack_worker(root, location)) if location and not delete else None
        if region:
            os.environ["AWS_REGION"] = region  # for the project's own ${ssm:...} too
        with one_session(), translating_aws_errors():
            if delete:
                _delete(root, name, dry_run=dry_run, ask=not yes)
                return
            if for_worker:
                loaded, shipment = None, for_worker
            else:
                loaded = open_project(project)
                shipment = _warned(pack(loaded))
            if bundle:
                _write_bundle(shipment, loaded, name, bundle)
            else:
                _deploy(root, shipment, loaded, options, dry_run)
    except OSError as error:
        refuse(str(error))
    except DeployFailed as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None


def _location(worker: str | None, email: str | None) -> str:
    if worker is not None and email:
        refuse(
            "--email: a worker sends no alerts, and the coordinator alerts you if the worker stops answering; leave "
            "this out"
        )
    try:
        return "" if worker is None else worker_location(worker)
    except ValueError as error:
        refuse(f"--worker: {error}")


def _deploy(root: Path, shipment: Shipment, project: Project | None, options: DeployOptions, dry_run: bool) -> None:
    """Deploys a shipment. `project` is None for a worker's."""
    account, stack = _connect(root, options.stack)
    parameters = parameters_for(account, options, {} if stack.status in NEVER_MADE else stack.parameters)
    if project and not parameters["ExtraPolicyArn"]:  # with one, the instance finds out for itself before it switches
        bucket = parameters["ExistingBucket"] or stack.outputs.get("BucketName")
        evidence = f"s3://{bucket}/{parameters['Prefix']}/evidence" if bucket else ""
        if problems := list(out_of_reach(project, folder_of(stack.name), stack.outputs.get("TopicArn", ""), evidence)):
            raise ConfigError(problems)
    _take(list(deployment(account, stack, parameters, shipment)), dry_run=dry_run)
    if not dry_run:
        typer.echo("\n".join(["", *next_steps(account, stack)]))
        if project:
            _say_who_is_mailed(account, stack)


def _say_who_is_mailed(account: AwsAccount, stack: Stack) -> None:
    """Says whether alerts will arrive. It comes last, where it cannot be missed."""
    subscription = Subscription(account, stack)
    if not subscription.is_confirmed and _is_interactive():
        typer.echo(f"\nOpen the link that AWS mailed to {subscription.email}. No alert reaches you until then.")
        typer.echo(f"Waiting up to {MINUTES_TO_CONFIRM} minutes for that. Ctrl-C stops waiting, and undoes nothing.")
        with suppress(KeyboardInterrupt):
            subscription.wait()
    if subscription.is_confirmed:
        typer.secho(f"\nDeployed. Alerts are mailed to {subscription.email}.", bold=True)
    else:
        typer.secho("\n".join(["", *subscription.warning()]), fg="red", bold=True)


def _is_interactive() -> bool:
    return sys.stdout.isatty()


def _delete(root: Path, name: str, *, dry_run: bool, ask: bool) -> None:
    account, stack = _connect(root, name)
    steps, kept = list(teardown(account, stack)), list(what_is_kept(stack))
    if not steps:
        refuse(f"there is no stack {name} in {account.region}; name yours with --stack and --region")
    if ask and not dry_run:
        typer.confirm("Stop monitoring, and delete it?", abort=True)
    _take(steps, dry_run=dry_run)
    for line in kept:
        typer.echo(line)


def _write_bundle(shipment: Shipment, project: Project | None, stack: str, file: Path) -> None:
    file.write_bytes(shipment.release.archive)
    typer.echo(f"Wrote release {shipment.release.id} to {file}. The template is {TEMPLATE.resolve()}")
    written = {reference.variable: reference.written for reference in references_in(project)} if project else {}
    for name in sorted(shipment.variables):
        typer.echo(f"It needs {written.get(name, name)} as the SecureString {variables_folder(stack)}/{name}")


def _warned(shipment: Shipment) -> Shipment:
    for warning in shipment.warnings:
        typer.echo(f"warning: {warning}", err=True)
    return shipment


def _connect(root: Path, name: str) -> tuple[AwsAccount, Stack]:
    account = AwsAccount(environment(root))
    typer.secho(f"Stack {name}, in account {account.number}, {account.region}", bold=True)
    stack = Stack(account, name, typer.echo)
    if stack.busy:
        typer.echo(f"Waiting for the change that is under way ({stack.status}).")
        stack.settle()
    return account, stack


def _take(steps: Iterable[DeployStep], *, dry_run: bool) -> None:
    if dry_run:
        typer.echo("This is a dry run, so nothing is changed. The steps would be:")
    for step in steps:
        typer.echo(f"- {step.what}.")
        if not dry_run:
            step.do()
