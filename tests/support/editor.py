"""A file as an editor sees it: parsed with numbers and booleans, and held against its JSON Schema."""

import json
from functools import cache

import yaml
from jsonschema import Draft7Validator

from monitor.config.json_schema import as_text


@cache
def schema(kind):
    return json.loads(as_text(kind))


def complaints(kind, text):
    data = json.loads(json.dumps(yaml.safe_load(text), default=str))  # every key as text
    return [f"{error.json_path}: {error.message}" for error in Draft7Validator(schema(kind)).iter_errors(data)]
