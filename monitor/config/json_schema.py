"""JSON Schemas for editors, made from the models that validate the files.

They describe a file as an editor parses it, with numbers, booleans and nulls where the loader sees only text.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from monitor.config.flow import Flow
from monitor.config.profile import Profile
from monitor.config.settings import Settings
from monitor.config.step_parser import VERBS, class_of, entry_of, options_of
from monitor.domain.options import ConfigModel
from monitor.domain.text import in_words
from monitor.domain.values import DURATION_PATTERN

FOLDER = ".schemas"
FileKind = Literal["flow", "profile", "settings"]
_MODELS: dict[FileKind, type[ConfigModel]] = {"flow": Flow, "profile": Profile, "settings": Settings}
_EMPTY = {"type": "null"}


def schema_of(kind: FileKind) -> dict[str, Any]:
    schema = _MODELS[kind].model_json_schema(schema_generator=_AsWritten, ref_template="#/definitions/{model}")
    definitions = schema.pop("$defs")
    # The draft that every editor knows.
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"synthmon {kind}"}
    return heading | schema | {"definitions": definitions}


def as_text(kind: FileKind) -> str:
    return json.dumps(schema_of(kind), indent=2) + "\n"


def schema_files(root: Path) -> Iterator[tuple[Path, str]]:
    """Yields the path at which a project keeps each schema, and its text."""
    return ((root / FOLDER / f"{kind}.json", as_text(kind)) for kind in _MODELS)


def modeline(kind: FileKind) -> str:
    """Returns the comment by which an editor finds a file's schema."""
    return f"# yaml-language-server: $schema={'.' if kind == 'settings' else '..'}/{FOLDER}/{kind}.json\n"


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {"type": ["string", "number", "boolean"]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"enum": [True, False, "yes", "no", "on", "off"]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        choices = schema["expected"]
        return {"enum": [*choices, False] if "off" in choices else choices}  # as YAML 1.1 reads it

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # whether a key may be empty is its model's to say

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        inner, default = self.generate_inner(schema["schema"]), schema.get("default")
        if default in (None, (), {}):
            return inner
        is_duration = inner.get("anyOf", [inner])[0].get("pattern") == DURATION_PATTERN
        return inner | {"default": in_words(default) if is_duration else self.encode_default(default)}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        [items] = schema["items_schema"]
        item = self.generate_inner(items)
        listed = {"type": "array", "items": item}
        are_steps = items["type"] == "json-or-python"  # any other list is `Many`
        return listed if are_steps else _either(listed, item)

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        values = schema["values_schema"]
        may_be_empty = (values["schema"] if values["type"] == "function-wrap" else values)["type"] == "str"
        each = self.generate_inner(values)
        return {"type": "object", "additionalProperties": _either(each, _EMPTY) if may_be_empty else each}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        model: type[ConfigModel] = schema["cls"]
        written = self.generate_inner(schema["schema"])
        keys = {key: value for key, value in written["properties"].items() if key not in model.not_in_files}
        keys = {key: _either(value, _EMPTY) if model.null_means_absent(key) else value for key, value in keys.items()}
        keys |= {other: keys[key] | {"doNotSuggest": True} for other, key in model.also_spelled.items()}
        mapping: JsonSchemaValue = {"type": "object", "properties": keys, "additionalProperties": False}
        for key in written.get("required", ()):
            spellings = [key, *(other for other, meant in model.also_spelled.items() if meant == key)]
            mapping.setdefault("allOf", []).append({"anyOf": [{"required": [spelling]} for spelling in spellings]})
        if model.just_one_of:
            mapping["oneOf"] = [{"required": [key]} for key in model.just_one_of]
        if model.shorthand:
            return _either(mapping | {"minProperties": 1}, keys[model.shorthand])
        return mapping if "required" in written else mapping | {"type": ["object", "null"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        """Describes a step, which is the only dataclass in the models."""
        keys: JsonSchemaValue = {}
        for verb in VERBS:
            entry = entry_of(verb)
            entry.model_rebuild()
            keys |= self.resolve_ref_schema(self.generate_inner(entry.__pydantic_core_schema__))["properties"]
        mapping = {"type": "object", "properties": keys, "additionalProperties": False}
        one_verb = {"oneOf": [{"required": [verb]} for verb in VERBS]}
        bare = [verb for verb in VERBS if (options := options_of(verb)) and options.may_be_bare()]
        words = {"enum": bare, "enumDescriptions": [class_of(verb).__doc__ for verb in bare]}
        return _either(mapping | one_verb, words)


def _either(first: JsonSchemaValue, second: JsonSchemaValue) -> JsonSchemaValue:
    """Allows either schema, with the description and the default of the first."""
    notes = {key: first[key] for key in ("description", "default") if key in first}
    rest = {key: value for key, value in first.items() if key not in notes}
    return notes | {"anyOf": [*rest.get("anyOf", [rest]), second]}
