"""Where the instance goes, and what it boots from."""

from typing import Any

from botocore.exceptions import ClientError

from monitor.deploy.account import AwsAccount, code_of, refusal
from monitor.deploy.routes import why_cut_off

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


def latest_image(account: AwsAccount, architecture: str) -> str:
    return str(account["ssm"].get_parameter(Name=_LATEST_IMAGE.format(architecture))["Parameter"]["Value"])


def network(account: AwsAccount, subnet: str | None, instance_type: str, *, launching: bool) -> dict[str, str]:
    """The template's parameters for that subnet, or for a default one whose zone has this type of instance.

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
    if not (usable := [one for one in subnets if one["AvailabilityZone"] in zones]):
        raise refusal(f"the subnet's zone has no {instance_type}; pass another --instance-type or --subnet")
    usable.sort(key=lambda one: one["AvailabilityZone"])
    chosen = _first_with_a_way_out(account, usable) if launching else usable[0]
    return {key: chosen[key] for key in ("VpcId", "SubnetId", "AvailabilityZone")}


def _first_with_a_way_out(account: AwsAccount, subnets: list[dict[str, Any]]) -> dict[str, Any]:
    reasons = []
    for subnet in subnets:
        if not (reason := why_cut_off(account, subnet)):
            return subnet
        reasons.append(f"an instance in {subnet['SubnetId']} could not reach the internet: {reason}")
    raise refusal(f"{reasons[0]}; put that right, or pass --subnet with one that has public addresses or a NAT gateway")


def _filter(name: str, value: str) -> list[dict[str, Any]]:
    return [{"Name": name, "Values": [value]}]
