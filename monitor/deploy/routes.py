"""Whether an instance in a subnet would reach the internet, which it must to build its image and to report in."""

from collections.abc import Mapping
from typing import Any

from botocore.exceptions import ClientError

from monitor.deploy.account import AwsAccount


def why_cut_off(account: AwsAccount, subnet: Mapping[str, Any]) -> str | None:
    """None when the subnet has a way out, and when its routes are not ours to see."""
    if not (table := _route_table(account, subnet)):
        return None
    ways_out = [route for route in table["Routes"] if _leads_out(route)]
    if not ways_out:
        return f"its route table {table['RouteTableId']} has no working route to 0.0.0.0/0"
    needs_address = all(route.get("GatewayId", "").startswith("igw-") for route in ways_out)
    if needs_address and not subnet["MapPublicIpOnLaunch"]:
        return "it goes out through an internet gateway, but assigns no public IPv4 address"
    return None


def _route_table(account: AwsAccount, subnet: Mapping[str, Any]) -> dict[str, Any] | None:
    """The subnet's own, or else the main one of its VPC."""
    in_vpc = {"Name": "vpc-id", "Values": [subnet["VpcId"]]}
    own = {"Name": "association.subnet-id", "Values": [subnet["SubnetId"]]}
    main = {"Name": "association.main", "Values": ["true"]}
    for association in (own, main):
        try:
            tables = account["ec2"].describe_route_tables(Filters=[in_vpc, association])["RouteTables"]
        except ClientError:  # deploying does not need this permission
            return None
        if tables:
            return dict(tables[0])
    return None


def _leads_out(route: Mapping[str, Any]) -> bool:
    """What lies past a NAT gateway, a transit gateway or a firewall is taken on trust."""
    if route.get("State") == "blackhole":
        return False
    if "DestinationPrefixListId" in route:  # it may hold any address, unless it is that of an endpoint such as S3's
        return not route.get("GatewayId", "").startswith("vpce-")
    return str(route.get("DestinationCidrBlock")).endswith(("/0", "/1"))  # all of IPv4, whole or in halves
