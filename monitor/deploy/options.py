"""Turns the command's options into the template's parameters: where the instance goes, and what it boots from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError

from monitor.deploy.stack import AwsAccount, code_of, refusal


def why_cut_off(account: AwsAccount, subnet: Mapping[str, Any]) -> str | None:
    """Says why a subnet has no way out. Returns None if it has one, or if we may not see its routes."""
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
    """Returns the subnet's own route table, or else the main one of its VPC."""
    in_vpc = _filter("vpc-id", subnet["VpcId"])
    for association in (_filter("association.subnet-id", subnet["SubnetId"]), _filter("association.main", "true")):
        try:
            tables = account["ec2"].describe_route_tables(Filters=in_vpc + association)["RouteTables"]
        except ClientError:  # deploying does not need this permission
            return None
        if tables:
            return dict(tables[0])
    return None


def _leads_out(route: Mapping[str, Any]) -> bool:
    """Returns whether a route leads out. What lies past a NAT or transit gateway or a firewall is taken on trust."""
    if route.get("State") == "blackhole":
        return False
    if "DestinationPrefixListId" in route:  # it may hold any address, unless it is that of an endpoint such as S3's
        return not route.get("GatewayId", "").startswith("vpce-")
    return str(route.get("DestinationCidrBlock")).endswith(("/0", "/1"))  # all of IPv4, whole or in halves


_LATEST_IMAGE = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-{}"
_LEAST_MEMORY = 2048  # MiB


def architecture_of(account: AwsAccount, instance_type: str) -> str:
    try:
        found = account["ec2"].describe_instance_types(InstanceTypes=[instance_type])["InstanceTypes"]
    except ClientError as error:
        if not code_of(error).startswith("InvalidInstanceType"):
            raise
        found = []
    if not found:
        raise refusal(f"--instance-type: {account.region} has no `{instance_type}`; give one such as t3.medium")
    if found[0]["MemoryInfo"]["SizeInMiB"] < _LEAST_MEMORY:
        raise refusal(f"--instance-type: a {instance_type} is too small for a browser; choose one with 2 GiB or more")
    return "arm64" if "arm64" in found[0]["ProcessorInfo"]["SupportedArchitectures"] else "x86_64"


def network(account: AwsAccount, subnet: str | None, instance_type: str, *, launching: bool) -> dict[str, str]:
    """Returns the template's parameters for that subnet, or for a default one whose zone has this type of instance.

    Only a new instance needs the subnet's way out: one that is running may have been given an address by hand.
    """
    ec2 = account["ec2"]
    offers = ec2.describe_instance_type_offerings(
        LocationType="availability-zone", Filters=_filter("instance-type", instance_type)
    )
    zones = {offer["Location"] for offer in offers["InstanceTypeOfferings"]}
    wanted = _filter("subnet-id", subnet) if subnet else _filter("default-for-az", "true")
    if not (subnets := ec2.describe_subnets(Filters=wanted)["Subnets"]):
        missing = f"`{subnet}`" if subnet else "default VPC"
        raise refusal(f"{account.region} has no {missing}; pass --subnet with one that reaches the internet")
    if not (usable := [found for found in subnets if found["AvailabilityZone"] in zones]):
        raise refusal(f"the subnet's zone has no {instance_type}; pass another --instance-type or --subnet")
    usable.sort(key=lambda found: found["AvailabilityZone"])
    chosen = _first_with_a_way_out(account, usable) if launching else usable[0]
    return {key: chosen[key] for key in ("VpcId", "SubnetId", "AvailabilityZone")}


def _first_with_a_way_out(account: AwsAccount, subnets: list[dict[str, Any]]) -> dict[str, Any]:
    reasons = []
    for subnet in subnets:
        if not (reason := why_cut_off(account, subnet)):
            return subnet
        reasons.append(f"an instance in {subnet['SubnetId']} could not reach the internet: {reason}")
    raise refusal(f"{reasons[0]}; fix that, or pass --subnet with one that has public addresses or a NAT gateway")


def _filter(name: str, value: str) -> list[dict[str, Any]]:
    return [{"Name": name, "Values": [value]}]


DEFAULTS = {"InstanceType": "t3.medium", "ExistingBucket": "", "Prefix": "synthmon", "ExtraPolicyArn": ""}
_S3 = r"(?:s3://)?([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:/[A-Za-z0-9_.-]+)*)/?"
_SHAPES = {
    "stack": (r"[A-Za-z][A-Za-z0-9-]{0,63}", "up to 64 letters, digits and -, starting with a letter"),
    "region": (r"[a-z]+(-[a-z]+)+-\d+", "a region such as eu-west-1"),
    "email": (r"[^@\s,]+@[^@\s,]+\.[^@\s,]+", "one address, such as oncall@example.com"),
    "bucket": (_S3, "s3://BUCKET or s3://BUCKET/PREFIX, with letters, digits, _, . and - in the prefix"),
    "policy": (r"none|arn:[a-z-]+:iam::\w+:policy/.+", "a managed policy's ARN, or none"),
}


@dataclass(frozen=True)
class DeployOptions:
    """Holds the command's options, where None keeps what the stack has. Raises ConfigError for a malformed one."""

    stack: str
    region: str | None = None
    email: str | None = None
    instance_type: str | None = None
    subnet: str | None = None
    bucket: str | None = None
    policy: str | None = None
    replace_instance: bool = False
    worker: str = ""  # its location

    def __post_init__(self) -> None:
        for name, (pattern, wanted) in _SHAPES.items():
            if (value := getattr(self, name)) is not None and not re.fullmatch(pattern, value):
                raise refusal(f"--{name}: give {wanted}")


def stack_name_for(root: Path, worker: str = "") -> str:
    """Names the stack after the project's folder, so that two projects do not overwrite each other."""
    words = [word for word in re.findall(r"[a-z0-9]+", root.name.lower()) if word != "synthmon"]
    ending = f"-{worker.replace('_', '-')}" if worker else ""
    return "-".join(["synthmon", *words])[: 64 - len(ending)] + ending


def parameters_for(account: AwsAccount, options: DeployOptions, before: Mapping[str, str]) -> dict[str, str]:
    """Merges the options into `before`, which a new stack lacks. Raises ConfigError for a change it cannot take."""
    given = {"AlertEmail": options.email, "InstanceType": options.instance_type, "ExtraPolicyArn": options.policy}
    wanted = DEFAULTS | dict(before) | {key: value for key, value in given.items() if value}
    if options.policy == "none":
        wanted["ExtraPolicyArn"] = ""
    if before and (was := before.get("WorkerLocation", "")) != options.worker:
        role, fix = (f"the worker of {was}", f"pass --worker {was}") if was else ("a coordinator", "leave out --worker")
        raise refusal(f"the stack {options.stack} is {role}; {fix}, or name another with --stack")
    wanted["WorkerLocation"] = options.worker
    if options.worker:
        wanted |= {"AlertEmail": "", "StateGigabytes": "1"}  # it sends no alerts, and keeps no history
    if "AlertEmail" not in wanted:
        raise refusal(
            f"there is no stack {options.stack} in {account.region} yet; to create it, pass --email with the address "
            "for alerts, or name the one you have with --stack and --region"
        )
    if options.bucket:
        wanted |= _existing_bucket(account, options.bucket)
    architecture = architecture_of(account, wanted["InstanceType"])
    launching = before.get("Launch") != "true" or options.replace_instance
    if options.subnet or options.instance_type or launching:
        subnet = options.subnet or before.get("SubnetId")
        wanted |= network(account, subnet, wanted["InstanceType"], launching=launching)
    if before and wanted["AvailabilityZone"] != before["AvailabilityZone"]:
        raise refusal(f"--subnet: the state volume is in {before['AvailabilityZone']}; choose a subnet there")
    if launching:
        image = account["ssm"].get_parameter(Name=_LATEST_IMAGE.format(architecture))["Parameter"]["Value"]
        return wanted | {"ImageId": image, "Launch": "false"}
    moved = any(wanted[key] != before[key] for key in ("SubnetId", "ExistingBucket", "Prefix"))
    if moved or (options.instance_type and architecture != architecture_of(account, before["InstanceType"])):
        raise refusal("another subnet, bucket or architecture needs a new instance; add --replace-instance")
    return wanted


def _existing_bucket(account: AwsAccount, uri: str) -> dict[str, str]:
    name, _, prefix = uri.removeprefix("s3://").rstrip("/").partition("/")
    try:
        account["s3"].head_bucket(Bucket=name)
    except ClientError as error:
        raise refusal(f"--bucket: S3 answered {code_of(error)} for {name}; name a bucket that you can use") from None
    return {"ExistingBucket": name, "Prefix": prefix or DEFAULTS["Prefix"]}
