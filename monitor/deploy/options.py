"""From the command's options to the template's parameters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from botocore.exceptions import ClientError

from monitor.deploy.account import AwsAccount, code_of, refusal
from monitor.deploy.placement import architecture_of, latest_image, network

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
    """None keeps what the stack has. Raises ConfigError."""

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
    """From the folder's name, so that two projects do not overwrite each other."""
    words = [word for word in re.findall(r"[a-z0-9]+", root.name.lower()) if word != "synthmon"]
    ending = f"-{worker.replace('_', '-')}" if worker else ""
    return "-".join(["synthmon", *words])[: 64 - len(ending)] + ending


def parameters_for(account: AwsAccount, options: DeployOptions, before: Mapping[str, str]) -> dict[str, str]:
    """`before` is empty for a new stack. Raises ConfigError for a change that the stack cannot take."""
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
        return wanted | {"ImageId": latest_image(account, architecture), "Launch": "false"}
    moved = any(wanted[key] != before[key] for key in ("SubnetId", "ExistingBucket", "Prefix"))
    if moved or (options.instance_type and architecture != architecture_of(account, before["InstanceType"])):
        raise refusal("another subnet, bucket or architecture takes a new instance; add --replace-instance")
    return wanted


def _existing_bucket(account: AwsAccount, uri: str) -> dict[str, str]:
    name, _, prefix = uri.removeprefix("s3://").rstrip("/").partition("/")
    try:
        account["s3"].head_bucket(Bucket=name)
    except ClientError as error:
        raise refusal(f"--bucket: S3 answered {code_of(error)} for {name}; name a bucket that you can use") from None
    return {"ExistingBucket": name, "Prefix": prefix or DEFAULTS["Prefix"]}
