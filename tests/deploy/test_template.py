"""What moto and cfn-lint do not look at."""

import re
from fnmatch import fnmatchcase

import boto3
import pytest
from botocore import xform_name
from botocore.client import BaseClient
from botocore.session import get_session

from monitor.alerts import self_checks
from monitor.alerts.channels.sns import Topic
from monitor.alerts.notice import Notice
from monitor.alerts.s3 import Bucket
from monitor.config.aws import parameter
from monitor.config.references import alerts_for
from monitor.config.settings import Heartbeat, Settings
from monitor.deploy.options import DEFAULTS
from monitor.deploy.plan import folder_of
from tests.deploy import template
from tests.deploy.template import ACCOUNT, REGION, REPOSITORY, STACK, TOPIC
from tests.store.results import failed

RESOURCES = template.resources()
# S3 names a bucket's region even as it refuses HeadBucket, and `deploy` refuses Secrets Manager without --policy.
LEFT_OUT = {("s3", "HeadBucket"), ("secretsmanager", "GetSecretValue")}


def properties(name):
    return RESOURCES[name]["Properties"]


def statements(**given):
    [policy] = template.resources(**given)["Role"]["Properties"]["Policies"]
    listed = policy["PolicyDocument"]["Statement"]
    return [one | {"Action": [one["Action"]] if isinstance(one["Action"], str) else one["Action"]} for one in listed]


def allowed(action, resource, namespace=None, **given):
    return any(
        action in one["Action"]
        and fnmatchcase(resource, one["Resource"])
        and one.get("Condition") in (None, {"StringEquals": {"cloudwatch:namespace": namespace}})
        for one in statements(**given)
    )


def calls_in_the_source():
    """Every operation that a file names, of each service that it makes a client for."""
    for path in (REPOSITORY / "monitor").rglob("*.py"):
        text = path.read_text()
        for service in set(re.findall(r'\bclient\("(\w+)"', text)):
            names = set(re.findall(r'[."](\w+)[("]', text))
            operations = get_session().get_service_model(service).operation_names
            yield from ((service, one) for one in operations if xform_name(one) in names)


def test_the_role_allows_each_call_that_the_product_makes(aws, tmp_path, monkeypatch):
    for line in template.written_by_user_data("stack.env").splitlines():
        monkeypatch.setenv(*line.split("=", 1))
    boto3.client("sns", REGION).create_topic(Name=TOPIC.rpartition(":")[2])
    boto3.client("s3", "us-east-1").create_bucket(Bucket="new-bucket")
    boto3.client("ssm", REGION).put_parameter(Name=f"{folder_of(STACK)}/pin", Value="1234", Type="SecureString")
    (tmp_path / "result.json").write_text("{}")
    calls, really_call = [], BaseClient._make_api_call

    def record(client, operation, arguments):
        calls.append((client.meta.service_model.service_name, operation, arguments))
        return really_call(client, operation, arguments)

    monkeypatch.setattr(BaseClient, "_make_api_call", record)
    alerts = alerts_for(Settings(), None, None, tmp_path)
    topic, bucket = Topic(alerts.sns_topic_arn, tmp_path), Bucket(alerts, tmp_path)
    topic.send(Notice("Subject", "Body", {}))
    topic.subscribers()
    bucket.try_out()
    bucket.upload(failed(), tmp_path)
    parameter(f"{folder_of(STACK)}/pin", tmp_path)
    self_checks.senders(Heartbeat(), tmp_path)["the CloudWatch heartbeat"]()

    assert {call[:2] for call in calls} | LEFT_OUT == set(calls_in_the_source())
    shapes = {
        "s3": "arn:aws:s3:::{Bucket}/{Key}",
        "sns": "{TopicArn}",
        "ssm": f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter{{Name}}",
        "cloudwatch": "*",
    }
    for service, operation, arguments in calls:
        if (service, operation) not in LEFT_OUT:
            assert allowed(f"{service}:{operation}", shapes[service].format(**arguments), arguments.get("Namespace"))
    [metric], alarm = calls[-1][2]["MetricData"], properties("HeartbeatAlarm")
    assert calls[-1][2]["Namespace"] == alarm["Namespace"]
    assert (metric["MetricName"], metric["Dimensions"]) == (alarm["MetricName"], alarm["Dimensions"])


@pytest.mark.parametrize(
    ("action", "resource"),
    [
        ("s3:GetObject", "arn:aws:s3:::new-bucket/synthmon/releases/current.tar.gz"),
        ("s3:GetObject", "arn:aws:s3:::new-bucket/synthmon/releases/candidates/1.tar.gz"),
        ("s3:PutObject", "arn:aws:s3:::new-bucket/synthmon/evidence/boot.log"),
        ("ssm:GetParametersByPath", f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/synthmon/{STACK}/env"),
        ("cloudformation:SignalResource", template.STACK_ID),
        ("logs:PutLogEvents", f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:Logs:log-stream:1"),
    ],
)
def test_the_role_allows_what_the_host_does(action, resource):
    assert allowed(action, resource)


def test_the_role_has_no_wildcard_action_and_reaches_nothing_else():
    assert properties("Role")["ManagedPolicyArns"] == []
    assert [one["Effect"] for one in statements()] == ["Allow"] * len(statements())
    assert not [action for one in statements() for action in one["Action"] if "*" in action]
    assert [one["Sid"] for one in statements() if one["Resource"] == "*"] == ["Heartbeat", "Agent"]
    assert not allowed("s3:PutObject", "arn:aws:s3:::new-bucket/synthmon/releases/current.tar.gz")
    assert not allowed("ssm:GetParameter", f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/synthmon/{STACK}-2/env/A")
    assert not allowed("sns:Publish", f"{TOPIC}-2")
    assert not allowed("cloudwatch:PutMetricData", "*", "AWS/EC2")


def test_an_existing_bucket_is_used_under_its_prefix_alone():
    given = {"ExistingBucket": "ours", "Prefix": "ops/mon"}
    assert "Bucket" not in template.resources(**given)
    assert allowed("s3:PutObject", "arn:aws:s3:::ours/ops/mon/evidence/x", **given)
    assert not allowed("s3:GetObject", "arn:aws:s3:::ours/ops/payroll", **given)
    assert "S3_BUCKET=ours\nS3_PREFIX=ops/mon/evidence\n" in template.user_data(**given)


def test_a_new_bucket_is_private_and_encrypted_and_never_expires_the_current_release():
    bucket = properties("Bucket")
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    expiring = [rule["Prefix"] for rule in bucket["LifecycleConfiguration"]["Rules"] if "ExpirationInDays" in rule]
    assert expiring == ["synthmon/evidence/", "synthmon/releases/candidates/"]


def test_the_instance_is_closed_and_must_say_that_it_is_healthy():
    options = properties("Instance")["MetadataOptions"]
    assert options == {"HttpTokens": "required", "HttpPutResponseHopLimit": 1, "HttpProtocolIpv6": "disabled"}
    assert properties("Instance")["SecurityGroupIds"] == ["SecurityGroup.GroupId"]
    assert "SecurityGroupIngress" not in template.PATH.read_text()
    assert RESOURCES["Instance"]["CreationPolicy"]["ResourceSignal"]["Timeout"]


def test_state_outlives_the_instance_whose_image_never_changes_by_itself():
    assert RESOURCES.keys() - template.resources(Launch="false").keys() == {"Instance", "HeartbeatAlarm"}
    assert RESOURCES["StateVolume"]["DeletionPolicy"] == "Snapshot" and properties("StateVolume")["Encrypted"]
    assert properties("Instance")["Volumes"] == [{"Device": "/dev/sdf", "VolumeId": "StateVolume"}]
    assert template.parsed()["Parameters"]["ImageId"]["Type"] == "String"


def test_silence_is_mailed():
    alarm = properties("HeartbeatAlarm")
    assert (alarm["TreatMissingData"], alarm["AlarmActions"]) == ("breaching", [TOPIC])
    assert (alarm["Statistic"], alarm["ComparisonOperator"], alarm["Threshold"]) == ("Sum", "LessThanThreshold", 1)
    assert properties("Subscription") == {"TopicArn": TOPIC, "Protocol": "email", "Endpoint": "oncall@example.com"}
    assert "KmsMasterKeyId" not in properties("Topic")


def test_it_fits_the_limits_and_takes_no_secret():
    assert len(template.user_data(ExistingBucket="b" * 63, Prefix="p" * 900).encode()) < 16_384
    assert template.PATH.stat().st_size < 51_200
    assert not re.search(r"(?i)password|noecho|\{\{resolve:|_key=", template.PATH.read_text())


def test_the_command_and_the_template_have_the_same_defaults():
    declared = template.parsed()["Parameters"]
    assert {name: declared[name]["Default"] for name in DEFAULTS} == DEFAULTS
