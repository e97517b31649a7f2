"""What to tell the user afterwards."""

from collections.abc import Iterator

from monitor.deploy.account import AwsAccount
from monitor.deploy.stack import Stack


def next_steps(account: AwsAccount, stack: Stack) -> Iterator[str]:
    outputs, region, email = stack.outputs, f"--region {account.region}", stack.parameters["AlertEmail"]
    session = f"aws ssm start-session {region} --target {outputs['InstanceId']}"
    if location := stack.parameters.get("WorkerLocation"):
        yield f"The worker of {location} is running on {outputs['InstanceId']}."
        yield f"Add {location} to a flow's `locations`, and try it with `synthmon doctor`. Follow its log:"
        yield f"  aws logs tail {region} --follow {outputs['LogGroup']}"
        return
    pages = account["sns"].get_paginator("list_subscriptions_by_topic").paginate(TopicArn=outputs["TopicArn"])
    arns = [one["SubscriptionArn"] for page in pages for one in page["Subscriptions"] if one["Endpoint"] == email]
    yield f"synthmon is running on {outputs['InstanceId']}."
    if not any(arn.startswith("arn:") for arn in arns):
        yield f"Confirm the subscription: open the link that AWS mailed to {email}. No alert reaches you until then."
        yield "If that mail is lost or over two days old, ask for another:"
        yield (
            f"  aws sns subscribe {region} --topic-arn {outputs['TopicArn']} "
            f"--protocol email --notification-endpoint {email}"
        )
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
