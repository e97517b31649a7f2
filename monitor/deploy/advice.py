"""What to tell the user afterwards."""

from collections.abc import Iterator

from monitor.deploy.account import AwsAccount
from monitor.deploy.stack import Stack


def next_steps(account: AwsAccount, stack: Stack) -> Iterator[str]:
    outputs, region = stack.outputs, f"--region {account.region}"
    session = f"aws ssm start-session {region} --target {outputs['InstanceId']}"
    if location := stack.parameters.get("WorkerLocation"):
        yield f"The worker of {location} is running on {outputs['InstanceId']}."
        yield f"Add {location} to a flow's `locations`, and try it with `synthmon doctor`. Follow its log:"
        yield f"  aws logs tail {region} --follow {outputs['LogGroup']}"
        return
    yield f"synthmon is on {outputs['InstanceId']}."
    yield "Open the dashboard at http://localhost:8080 while this runs:"
    yield f"  {session} \\"
    yield "    --document-name AWS-StartPortForwardingSession --parameters portNumber=8080,localPortNumber=8080"
    yield "Send yourself a test alert:"
    yield f"  {session}"
    yield "  sudo docker exec synthmon synthmon doctor --send-test-alert"
    yield "Follow the log:"
    yield f"  aws logs tail {region} --follow {outputs['LogGroup']}"


def what_is_kept(stack: Stack) -> Iterator[str]:
    """Ask before the stack is deleted."""
    if bucket := stack.outputs.get("BucketName"):
        yield "Two things are kept, and billed, until you delete them:"
        yield f"  the evidence and the release in s3://{bucket}/{stack.parameters['Prefix']}/"
        yield "  a snapshot of the state volume, under Snapshots in the EC2 console"
