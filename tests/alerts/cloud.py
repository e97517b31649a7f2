"""SNS and S3 as moto serves them on loopback. A queue subscribed to a topic stands in for a mailbox."""

import json
import os
import uuid
from contextlib import contextmanager

import boto3
from moto.server import ThreadedMotoServer

REGION = "eu-west-1"


@contextmanager
def moto_endpoint():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


def use_only(endpoint, monkeypatch):
    """Nothing in the developer's own environment may lead a test to a real account."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "SNS_", "S3_", "OPENAI_", "SYNTHMON_HOME")):
            monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1,localhost",
    }.items():
        monkeypatch.setenv(name, value)


def _client(service, endpoint):
    keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
    return boto3.client(service, endpoint_url=endpoint, region_name=REGION, **keys)


class Mailbox:
    def __init__(self, endpoint):
        name, sns, self._sqs = uuid.uuid4().hex, _client("sns", endpoint), _client("sqs", endpoint)
        self.topic = sns.create_topic(Name=name)["TopicArn"]
        self._queue = self._sqs.create_queue(QueueName=name)["QueueUrl"]
        queue = self._sqs.get_queue_attributes(QueueUrl=self._queue, AttributeNames=["QueueArn"])["Attributes"]
        sns.subscribe(TopicArn=self.topic, Protocol="sqs", Endpoint=queue["QueueArn"])

    def new_mail(self):
        """Each has a `Subject` and a `Message`."""
        received = self._sqs.receive_message(QueueUrl=self._queue, MaxNumberOfMessages=10, VisibilityTimeout=3600)
        return [json.loads(message["Body"]) for message in received.get("Messages", [])]


class Storage:
    def __init__(self, endpoint):
        self.bucket, self._s3 = uuid.uuid4().hex, _client("s3", endpoint)
        self._s3.create_bucket(Bucket=self.bucket, CreateBucketConfiguration={"LocationConstraint": REGION})

    def content_types(self):
        keys = [item["Key"] for item in self._s3.list_objects_v2(Bucket=self.bucket).get("Contents", [])]
        return {key: self._s3.head_object(Bucket=self.bucket, Key=key)["ContentType"] for key in keys}

    def read(self, key):
        return self._s3.get_object(Bucket=self.bucket, Key=key)["Body"].read()
