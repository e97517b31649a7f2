"""Against moto, which boots nothing and never fails. Where a test needs a failure, it edits moto's answer."""

import json
import uuid
from functools import cache

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from typer.testing import CliRunner

from monitor.cli.app import app
from tests.alerts.cloud import REGION
from tests.deploy.projects import PASSWORD, profile_with, unpacked, write

pytestmark = pytest.mark.filterwarnings("ignore:Tried to parse")
EMAIL = ("--email", "oncall@example.com")


class Cloud:
    def __init__(self, root):
        self.root, self.stack = root, f"s{uuid.uuid4().hex[:8]}"
        self.calls, self.edits = [], {}
        self.client = cache(lambda service: boto3.client(service, REGION))

    def deploy(self, *options, files=None, code=0, typed=None):
        write(self.root, files)
        self.calls.clear()
        arguments = ["deploy", "--project", str(self.root), "--stack", self.stack, *options]
        result = CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert PASSWORD not in result.output
        return result.output

    @property
    def changes(self):
        return [name for name, _ in self.calls if not name.startswith(("Describe", "Get", "List", "Head"))]

    def sent(self, operation):
        return [arguments for name, arguments in self.calls if name == operation]

    def output(self, key):
        [stack] = self.client("cloudformation").describe_stacks(StackName=self.stack)["Stacks"]
        return next(one["OutputValue"] for one in stack["Outputs"] if one["OutputKey"] == key)

    def current_flow(self, prefix="synthmon"):
        found = self.client("s3").get_object(Bucket=self.output("BucketName"), Key=f"{prefix}/releases/current.tar.gz")
        return unpacked(found["Body"].read())["project/flows/chat.yaml"].decode()

    def secrets(self):
        found = self.client("ssm").get_parameters_by_path(Path=f"/synthmon/{self.stack}/env", WithDecryption=True)
        assert all(one["Type"] == "SecureString" for one in found["Parameters"])
        return {one["Name"].rpartition("/")[2]: one["Value"] for one in found["Parameters"]}


@pytest.fixture
def cloud(aws, tmp_path, monkeypatch):
    cloud, really_call = Cloud(tmp_path), BaseClient._make_api_call

    def call(client, operation, arguments):
        cloud.calls.append((operation, arguments))
        answer = really_call(client, operation, arguments)
        cloud.edits.get(operation, lambda _: None)(answer)
        return answer

    monkeypatch.setattr(BaseClient, "_make_api_call", call)
    # A new session for each client would read botocore's models again, which takes most of these tests' time.
    monkeypatch.setattr(boto3, "Session", _shared_session)
    return cloud


_shared_session = cache(boto3.Session)


def parameters_of(request):
    return {one["ParameterKey"]: one["ParameterValue"] for one in request["Parameters"]}


def test_a_stack_from_its_dry_run_through_an_update_to_its_deletion(cloud):
    said = cloud.deploy(*EMAIL, "--dry-run")
    assert "Create the stack" in said and "PASSWORD (new)" in said and cloud.changes == []

    said = cloud.deploy(*EMAIL)
    assert cloud.changes == ["CreateStack", "PutParameter", "PutObject", "DeleteObject", "UpdateStack"]
    assert "Update:Replace" in cloud.sent("CreateStack")[0]["StackPolicyBody"]
    instance = cloud.output("InstanceId")
    assert "Confirm the subscription" in said and f"--target {instance}" in said
    assert cloud.secrets() == {"PASSWORD": PASSWORD} and "every 5m" in cloud.current_flow()

    files = {
        "flows/chat.yaml": "profile: acme\nschedule: every 9m\nsteps: [chat]",
        "profiles/acme.yaml": "url: https://acme.example\npassword: ${NEWER}",
        ".env": "NEWER=rotated",
    }
    cloud.deploy(files=files)
    assert cloud.changes == ["PutParameter", "PutObject", "SendCommand", "DeleteObject", "PutObject", "DeleteParameter"]
    [command], candidate = cloud.sent("SendCommand"), cloud.sent("PutObject")[0]["Key"]
    assert command["InstanceIds"] == [instance] == [cloud.output("InstanceId")]
    assert command["Parameters"]["commands"] == [candidate.replace("synthmon/releases/", "/opt/synthmon/install ")]
    assert cloud.secrets() == {"NEWER": "rotated"} and "every 9m" in cloud.current_flow()

    cloud.deploy("--delete", typed="n\n", code=1)
    assert cloud.changes == []
    bucket = cloud.output("BucketName")
    assert f"s3://{bucket}/synthmon/" in cloud.deploy("--delete", "--yes")
    assert cloud.secrets() == {}
    assert "there is no stack" in cloud.deploy("--delete", "--yes", code=2)


def test_only_a_replacement_takes_a_newer_image_and_it_frees_the_volume_first(cloud):
    cloud.deploy(*EMAIL)
    first = parameters_of(cloud.sent("UpdateStack")[0])["ImageId"]
    newer = next(one["ImageId"] for one in cloud.client("ec2").describe_images()["Images"] if one["ImageId"] != first)
    cloud.edits["GetParameter"] = lambda answer: answer["Parameter"].update(Value=newer)

    cloud.deploy("--email", "other@example.com")
    assert [parameters_of(one)["ImageId"] for one in cloud.sent("UpdateStack")] == [first]
    assert "add --replace-instance" in cloud.deploy("--instance-type", "t4g.medium", code=2)

    # moto never makes a resource again once its condition has been false.
    output = {"OutputKey": "InstanceId", "OutputValue": cloud.output("InstanceId")}
    cloud.edits["DescribeStacks"] = lambda answer: answer["Stacks"][0]["Outputs"].append(output)
    cloud.deploy("--replace-instance")
    updates = [parameters_of(one) for one in cloud.sent("UpdateStack")]
    assert [(one["Launch"], one["ImageId"]) for one in updates] == [("false", newer), ("true", newer)]
    assert updates[-1]["AlertEmail"] == "other@example.com"


def test_a_release_that_the_instance_refuses_does_not_become_the_current_one(cloud):
    cloud.client("s3").create_bucket(Bucket=cloud.stack, CreateBucketConfiguration={"LocationConstraint": REGION})
    cloud.deploy(*EMAIL, "--bucket", f"s3://{cloud.stack}/ops/mon/")
    refused = {"Status": "Failed", "StandardErrorContent": "The one before is running again."}
    cloud.edits["GetCommandInvocation"] = lambda answer: answer.update(refused)
    files = {"flows/chat.yaml": "profile: acme\nsteps: [chat]", "profiles/acme.yaml": "url: https://acme.example"}
    assert "The one before is running again." in cloud.deploy(files=files, code=1)
    assert "every 5m" in cloud.current_flow("ops/mon") and cloud.secrets() == {"PASSWORD": PASSWORD}


def test_a_key_from_the_shell_leaves_ssm_once_nothing_asks_for_it(cloud, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    cloud.deploy(*EMAIL, files={"synthmon.yaml": "model: {enabled: true}"})
    assert cloud.secrets()["OPENAI_API_KEY"] == "sk-mine"
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-a-colleague")
    cloud.deploy(files={"synthmon.yaml": "retries: 1"})
    assert cloud.secrets()["OPENAI_API_KEY"] == "sk-mine"
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    cloud.deploy(files={"synthmon.yaml": "retries: 1"})
    assert cloud.secrets() == {"PASSWORD": PASSWORD}


def test_a_key_that_one_flow_needed_serves_no_other_until_the_project_asks(cloud, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    cloud.deploy(*EMAIL, files={"flows/look.yaml": "profile: acme\nsteps: [judge: It is tidy]"})
    monkeypatch.delenv("OPENAI_API_KEY")
    cloud.deploy(files={"flows/look.yaml": "profile: acme\nsteps: [expect: Tidy]"})
    assert cloud.secrets().keys() == {"PASSWORD", "OPENAI_API_KEY", "SYNTHMON_MODEL_ON_DEMAND"}
    cloud.deploy(files={".env": "PASSWORD=a\nOPENAI_API_KEY=sk-ours"})
    assert cloud.secrets() == {"PASSWORD": "a", "OPENAI_API_KEY": "sk-ours"}


def fail_the_update(cloud, reason, log=None):
    def fail(_):
        if log:
            cloud.client("s3").put_object(**cloud.sent("DeleteObject")[0], Body=log)
        event = {"EventId": "1", "LogicalResourceId": "Instance", "ResourceStatus": "CREATE_FAILED"}
        event["ResourceStatusReason"] = reason
        cloud.edits["DescribeStackEvents"] = lambda answer: answer["StackEvents"].insert(0, event)
        cloud.edits["DescribeStacks"] = lambda answer: answer["Stacks"][0].update(
            StackStatus="UPDATE_ROLLBACK_COMPLETE"
        )

    cloud.edits["UpdateStack"] = fail


def test_a_failed_launch_prints_the_stacks_reason_and_the_instances_log(cloud):
    fail_the_update(cloud, "Received FAILURE signal", log=b"The image did not build.\n")
    said = cloud.deploy(*EMAIL, code=1)
    assert "Instance: Received FAILURE signal" in said and "The image did not build." in said


def test_a_free_plans_refusal_names_a_type_that_it_allows_and_does_not_blame_the_subnet(cloud):
    reason = 'Resource handler returned message: "The specified instance type is not eligible for Free Tier. For a'
    fail_the_update(cloud, reason)
    said = cloud.deploy(*EMAIL, code=1)
    assert "Free plan" in said and "--instance-type c7i-flex.large" in said
    assert "Nothing is monitoring" in said and "reaches the internet" not in said


def test_a_subnet_is_refused_until_it_has_both_a_route_and_public_addresses(cloud):
    ec2 = cloud.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24", AvailabilityZone=f"{REGION}a")["Subnet"]["SubnetId"]
    options = (*EMAIL, "--subnet", subnet)
    assert "has no working route to 0.0.0.0/0" in cloud.deploy(*options, code=2) and cloud.changes == []

    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    table = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
    ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    assert "has no working route" in cloud.deploy(*options, code=2)
    ec2.associate_route_table(RouteTableId=table, SubnetId=subnet)
    assert "assigns no public IPv4 address" in cloud.deploy(*options, code=2)

    ec2.modify_subnet_attribute(SubnetId=subnet, MapPublicIpOnLaunch={"Value": True})
    cloud.deploy(*options)

    # The instance keeps its address, and so must not be given up for one that would have none.
    ec2.modify_subnet_attribute(SubnetId=subnet, MapPublicIpOnLaunch={"Value": False})
    cloud.deploy(*options, "--dry-run")
    assert "assigns no public IPv4 address" in cloud.deploy("--replace-instance", code=2) and cloud.changes == []


@pytest.mark.parametrize(
    ("route", "code"),
    [
        ({"DestinationCidrBlock": "0.0.0.0/0", "NatGatewayId": "nat-1"}, 0),
        ({"DestinationCidrBlock": "128.0.0.0/1", "TransitGatewayId": "tgw-1"}, 0),
        ({"DestinationCidrBlock": "0.0.0.0/0", "GatewayId": "vpce-firewall"}, 0),
        ({"DestinationPrefixListId": "pl-ours", "NatGatewayId": "nat-1"}, 0),
        ({"DestinationCidrBlock": "0.0.0.0/0", "NatGatewayId": "nat-1", "State": "blackhole"}, 2),
        ({"DestinationCidrBlock": "10.0.0.0/8", "TransitGatewayId": "tgw-1"}, 2),
        ({"DestinationIpv6CidrBlock": "::/0", "EgressOnlyInternetGatewayId": "eigw-1"}, 2),
        ({"DestinationPrefixListId": "pl-s3", "GatewayId": "vpce-s3"}, 2),
    ],
)
def test_a_private_subnet_needs_a_live_ipv4_route_to_everywhere(cloud, route, code):
    cloud.edits["DescribeSubnets"] = lambda answer: [one.update(MapPublicIpOnLaunch=False) for one in answer["Subnets"]]
    cloud.edits["DescribeRouteTables"] = lambda answer: [one.update(Routes=[route]) for one in answer["RouteTables"]]
    assert ("could not reach the internet" in cloud.deploy(*EMAIL, "--dry-run", code=code)) == (code == 2)


def test_a_default_subnet_with_no_way_out_is_passed_over_but_not_when_routes_may_not_be_read(cloud):
    subnets = []

    def make_the_first_private(answer):
        subnets[:] = sorted(answer["Subnets"], key=lambda one: one["AvailabilityZone"])
        subnets[0]["MapPublicIpOnLaunch"] = False

    def refuse(_):
        raise ClientError({"Error": {"Code": "UnauthorizedOperation"}}, "DescribeRouteTables")

    cloud.edits["DescribeSubnets"] = make_the_first_private
    said = cloud.deploy(*EMAIL, "--dry-run")
    assert f"beside {subnets[1]['SubnetId']}" in said
    cloud.edits["DescribeRouteTables"] = refuse
    said = cloud.deploy(*EMAIL, "--dry-run")
    assert f"beside {subnets[0]['SubnetId']}" in said


def test_a_secret_out_of_reach_is_refused_unless_the_role_is_widened(cloud):
    cloud.client("secretsmanager").create_secret(Name=cloud.stack, SecretString="1234")
    files = profile_with(f"secrets: {{pin: '${{secretsmanager:{cloud.stack}}}'}}")
    assert "profiles/acme.yaml:4: secrets.pin: " in cloud.deploy(*EMAIL, files=files, code=2)
    assert cloud.changes == []
    cloud.deploy(*EMAIL, "--policy", "arn:aws:iam::123456789012:policy/pins", "--dry-run", files=files)


def test_somebody_elses_stack_is_left_alone(cloud):
    body = '{"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}'
    cloud.client("cloudformation").create_stack(StackName=cloud.stack, TemplateBody=body)
    assert "is not one of synthmon's" in cloud.deploy("--delete", "--yes", code=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "pass --email"),
        (("--email", "nobody"), "--email: give one address"),
        (("--stack", "a; b"), "--stack: give up to 64 letters"),
        ((*EMAIL, "--bucket", "s3://ours/a'b"), "--bucket: give s3://BUCKET"),
        ((*EMAIL, "--bucket", "s3://not-there"), "--bucket: S3 answered 404"),
        ((*EMAIL, "--subnet", "subnet-0"), "has no `subnet-0`"),
        ((*EMAIL, "--instance-type", "t3.nano"), "too small"),
        ((*EMAIL, "--instance-type", "t3.medum"), "has no `t3.medum`"),
        (("--delete", "--replace-instance"), "pass only one of"),
    ],
)
def test_a_bad_option_is_refused_before_anything_changes(cloud, options, message):
    assert message in cloud.deploy(*options, code=2)
    assert cloud.changes == []


def test_a_worker_gets_a_stack_with_the_key_and_nothing_of_the_sites(cloud):
    key = "a key that the workers share"
    files = {"synthmon.yaml": f"temporal: {{address: temporal.example, encryption_key: {key}}}\nmodel: {{api_key: k}}"}
    assert "sends no alerts" in cloud.deploy("--worker", "north", *EMAIL, files=files, code=2)
    assert "The worker of north is running" in cloud.deploy("--worker", "North")
    assert cloud.secrets() == {"TEMPORAL_ENCRYPTION_KEY": key}
    release = unpacked(cloud.sent("PutObject")[0]["Body"].getvalue())
    assert [name for name in release if not name.startswith("source/")] == [
        "host.sh",
        "image-tag",
        "location",
        "project/synthmon.yaml",
    ]
    temporal = {
        "address": "temporal.example:7233",
        "namespace": "default",
        "tls": False,
        "encryption_key": "${TEMPORAL_ENCRYPTION_KEY}",
    }
    assert (release["location"], json.loads(release["project/synthmon.yaml"])["temporal"]) == (b"north", temporal)
    resources = cloud.client("cloudformation").list_stack_resources(StackName=cloud.stack)["StackResourceSummaries"]
    assert {"Instance", "HeartbeatAlarm", "Subscription"} & {one["LogicalResourceId"] for one in resources} == {
        "Instance"
    }
    assert "is the worker of north" in cloud.deploy(*EMAIL, code=2) and cloud.changes == []


def subscribed(*subscriptions):
    listed = [{"Endpoint": address, "SubscriptionArn": arn} for address, arn in subscriptions]
    return lambda answer: answer.update(Subscriptions=listed)


def test_it_ends_by_saying_who_will_be_mailed_and_at_a_terminal_waits_for_the_link_to_be_opened(cloud, monkeypatch):
    pending, confirmed = (EMAIL[1], "PendingConfirmation"), (EMAIL[1], "arn:aws:sns:x:1:topic:1")
    cloud.edits["ListSubscriptionsByTopic"] = subscribed(pending, ("left@example.com", "Deleted"))
    said = cloud.deploy(*EMAIL)
    assert "NOBODY WILL BE MAILED" in said.split("\n\n")[-1] and "Deployed." not in said

    cloud.edits["ListSubscriptionsByTopic"] = subscribed(pending, ("boss@example.com", confirmed[1]))
    said = cloud.deploy()
    assert f"{EMAIL[1]} WILL NOT BE MAILED" in said and "NOBODY" not in said

    answers = [subscribed(confirmed), subscribed(pending), subscribed(pending)]
    cloud.edits["ListSubscriptionsByTopic"] = lambda answer: (answers.pop() if answers[1:] else answers[0])(answer)
    monkeypatch.setattr("monitor.cli.deploy._is_interactive", lambda: True)
    monkeypatch.setattr("monitor.deploy.stack.POLL_SECONDS", 0)
    said = cloud.deploy()
    assert "Waiting" in said and said.endswith(f"Deployed. Alerts are mailed to {EMAIL[1]}.\n")
