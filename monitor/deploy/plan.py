"""What a deployment or a teardown will do, worked out by reading alone, so that a dry run is the same plan."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from monitor.config.references import MODEL_ON_DEMAND
from monitor.deploy import instance
from monitor.deploy.account import AwsAccount, DeployFailed
from monitor.deploy.parameters import Parameters
from monitor.deploy.references import UNNAMED
from monitor.deploy.shipment import Shipment
from monitor.deploy.stack import Stack

NEVER_MADE = ("", "ROLLBACK_COMPLETE", "ROLLBACK_FAILED")


@dataclass(frozen=True)
class DeployStep:
    what: str
    do: Callable[[], object]


def deployment(
    account: AwsAccount, stack: Stack, parameters: Mapping[str, str], shipment: Shipment
) -> Iterator[DeployStep]:
    store = Parameters(account, stack.name)
    stored, variables, release = store.read(), shipment.variables, shipment.release
    yield from _stack_steps(stack, parameters)
    if changed := {name: value for name, value in sorted(variables.items()) if stored.get(name) != value}:
        names = ", ".join(f"{name} ({'changed' if name in stored else 'new'})" for name in changed)
        yield DeployStep(f"Store in SSM under {store.folder}: {names}", partial(store.write, changed))
    shipped = f"release {release.id} ({', '.join(release.project_files)})"
    if parameters["Launch"] == "true":
        what = f"Ship {shipped} to {stack.outputs['InstanceId']}, which keeps the one before if this is not healthy"
        yield DeployStep(what, partial(instance.ship, account, stack, release))
    else:
        what = f"Launch a {parameters['InstanceType']} with {shipped}. It builds its image, which takes some minutes"
        yield DeployStep(what, partial(instance.launch, account, stack, parameters, release))
    # Last, since the release before may need them. An unnamed one with another value is somebody else's choice.
    kept = {name for name in (*UNNAMED, MODEL_ON_DEMAND) if stored.get(name) != shipment.unwanted.get(name)}
    if unused := sorted(stored.keys() - variables.keys() - kept):
        yield DeployStep(f"Remove from SSM, as no longer used: {', '.join(unused)}", partial(store.delete, unused))


def teardown(account: AwsAccount, stack: Stack) -> Iterator[DeployStep]:
    store = Parameters(account, stack.name)
    if stack.status:
        yield DeployStep(f"Delete the stack {stack.name}, with its instance, topic, alarm and logs", stack.delete)
    if names := sorted(store.read()):
        yield DeployStep(f"Remove from SSM: {', '.join(names)}", partial(store.delete, names))


def _stack_steps(stack: Stack, parameters: Mapping[str, str]) -> Iterator[DeployStep]:
    if stack.status in NEVER_MADE:
        if stack.status:
            yield DeployStep("Delete what is left of the stack that could not be created", stack.delete)
        bucket = f"the bucket {parameters['ExistingBucket']}" if parameters["ExistingBucket"] else "a bucket"
        topic = f"a topic for {parameters['AlertEmail']}, " if parameters["AlertEmail"] else ""
        what = f"{topic}{bucket}, a role, and a volume beside {parameters['SubnetId']}"
        yield DeployStep(f"Create the stack, with {what}", partial(stack.create, parameters))
        return
    if stack.status.endswith("_FAILED"):
        raise DeployFailed(f"The stack {stack.name} is stuck in {stack.status}. CloudFormation's console says why.")
    before = stack.parameters
    changes = [f"{key} to {value or 'none'}" for key, value in parameters.items() if before.get(key, "") != value]
    if before["Launch"] != parameters["Launch"]:
        # The volume must be free before another instance can have it.
        what = f"Terminate {stack.outputs['InstanceId']}, keeping the state volume. Checks stop until the next is up"
        yield DeployStep(what, partial(stack.update, parameters))
    elif changes := changes + ([] if stack.template_is_current() else ["its template to this version's"]):
        yield DeployStep(f"Update the stack: {', '.join(changes)}", partial(stack.update, parameters))
