import boto3
import pytest

from tests.alerts.cloud import REGION, moto_endpoint, use_only


@pytest.fixture(scope="package")
def endpoint():
    with moto_endpoint() as url:
        _connect_default_vpc(url)
        yield url


def _connect_default_vpc(endpoint):
    """At AWS it comes with an internet gateway, and in moto it does not."""
    ec2 = boto3.client("ec2", REGION, endpoint_url=endpoint, aws_access_key_id="a", aws_secret_access_key="b")
    [vpc] = ec2.describe_vpcs(Filters=[{"Name": "is-default", "Values": ["true"]}])["Vpcs"]
    [table] = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc["VpcId"]]}])["RouteTables"]
    if len(table["Routes"]) == 1:  # moto's state outlives its server
        gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc["VpcId"])
        ec2.create_route(RouteTableId=table["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)


@pytest.fixture
def aws(endpoint, monkeypatch):
    use_only(endpoint, monkeypatch)
    monkeypatch.setenv("AWS_REGION", REGION)
