"""The template as CloudFormation would fill it in. Run as a module, it writes the boot scripts into a folder."""

import re
import sys
from functools import cache
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).parents[2]
PATH = REPOSITORY / "cloudformation" / "synthmon.yaml"
STACK, REGION, ACCOUNT = "synthmon-acme", "eu-west-1", "123456789012"
STACK_ID = f"arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/{STACK}/1"
TOPIC = f"arn:aws:sns:{REGION}:{ACCOUNT}:alerts"
_VALUES = {
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::AccountId": ACCOUNT,
    "AWS::StackName": STACK,
    "AWS::StackId": STACK_ID,
    "AlertEmail": "oncall@example.com",
    "Launch": "true",
    "Topic": TOPIC,
    "Bucket": "new-bucket",
}


class _Loader(yaml.SafeLoader):
    pass


def _function(loader, name, node):
    return {name: loader.construct_scalar(node) if node.id == "scalar" else loader.construct_sequence(node, deep=True)}


_Loader.add_multi_constructor("!", _function)


@cache
def parsed():
    return yaml.load(PATH.read_text(), _Loader)


def resources(**given):
    """Those whose conditions hold. A reference with no value here gives its own name."""
    template = parsed()
    values = {name: one["Default"] for name, one in template["Parameters"].items() if "Default" in one}
    values |= _VALUES | given

    def fill(node):
        match node:
            case {"Ref": name} | {"GetAtt": name}:
                return values.get(name, name)
            case {"Equals": [one, other]}:
                return fill(one) == fill(other)
            case {"And": conditions}:
                return all(map(fill, conditions))
            case {"If": [condition, then, otherwise]}:
                return fill(then if fill(template["Conditions"][condition]) else otherwise)
            case {"Sub": str(text)}:
                return fill({"Sub": [text, {}]})
            case {"Sub": [text, own]}:
                known = values | fill(own)
                text = re.sub(r"\$\{([\w:.]+)\}", lambda found: str(known.get(found[1], found[1])), text)
                return text.replace("${!", "${")
            case dict():
                return {key: fill(value) for key, value in node.items()}
            case list():
                return [fill(item) for item in node]
        return node

    wanted = template["Resources"].items()
    return {name: fill(one) for name, one in wanted if fill(template["Conditions"].get(one.get("Condition"), True))}


def user_data(**given):
    return resources(**given)["Instance"]["Properties"]["UserData"]["Fn::Base64"]


def written_by_user_data(name):
    return re.search(rf"cat >{name} <<'END'\n(.*?\n)END\n", user_data(), re.DOTALL)[1]


if __name__ == "__main__":
    Path(sys.argv[1], "user-data").write_text(user_data())
    Path(sys.argv[1], "install").write_text(written_by_user_data("install"))
