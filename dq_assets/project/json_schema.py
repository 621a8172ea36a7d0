"""JSON Schemas of a project's YAML files, made from the settings themselves, for editors to complete and check."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from dq_assets.channels.base import channel_kinds, declared_channel
from dq_assets.checks.registry import declared_check, declared_kinds
from dq_assets.core.kinds import part_of_table_kind, table_kinds
from dq_assets.core.names import traits_of
from dq_assets.core.settings import listed
from dq_assets.load_modes.base import load_mode_name, load_modes
from dq_assets.project.model import ModelSettings
from dq_assets.project.settings import ProjectSettings
from dq_assets.project.source import SourceSettings

_TABLE_KINDS = {layer: part_of_table_kind(layer, "tables") for layer in reversed(table_kinds())}
KINDS: dict[str, type[BaseModel]] = {
    "project": ProjectSettings,
    "source": SourceSettings,
    "model": ModelSettings,
    **{layer: kind.SETTINGS for layer, kind in _TABLE_KINDS.items() if kind and traits_of(layer).has_settings_files},
}
FOLDER = ".schemas"

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


class _AsWritten(GenerateJsonSchema):
    """dq takes every scalar as text, and fills in `${NAME}`. An editor sees `7` as a number, and the name unfilled."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        text = super().str_schema(schema) | {"type": ["string", "number", "boolean"]}
        return {"anyOf": [text, _VARIABLE]} if "pattern" in text else text

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), _VARIABLE]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"anyOf": [super().bool_schema(schema), _VARIABLE]}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        written = super().function_before_schema(schema)
        if schema["function"]["function"] is listed and "items" in written:
            return {"anyOf": [written["items"], written]}
        return written

    def function_plain_schema(self, schema: core_schema.PlainValidatorFunctionSchema) -> JsonSchemaValue:
        validator = schema["function"]["function"]
        if validator is declared_check:
            return {"anyOf": [*map(self._of_kind, declared_kinds().values())]}
        if validator is declared_channel:
            kinds = channel_kinds().items()
            return {"anyOf": [self._of_kind(kind) | {"properties": {"type": {"const": name}}} for name, kind in kinds]}
        if validator is load_mode_name:
            return self.literal_schema(core_schema.literal_schema(list(load_modes())))
        return super().function_plain_schema(schema)

    def _of_kind(self, kind: type[BaseModel]) -> JsonSchemaValue:
        kind.model_rebuild()
        return self.generate_inner(kind.__pydantic_core_schema__)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        # Other defaults would be shown as Python holds them: PT2S for 2s.
        if isinstance(schema.get("default"), str | int):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(kind: str | None = None) -> dict[str, Any]:
    """Of one of the KINDS of file, or else of any."""
    models = [KINDS[kind]] if kind else list(KINDS.values())
    references, definitions = models_json_schema([(m, "validation") for m in models], schema_generator=_AsWritten)
    choices = list(references.values())
    return {"$schema": _AsWritten.schema_dialect, **(choices[0] if kind else {"anyOf": choices}), **definitions}


def schema_files() -> dict[str, str]:
    """By their path in a project."""
    return {f"{FOLDER}/{kind}.json": json.dumps(json_schema(kind), indent=1) + "\n" for kind in KINDS}


def schema_link(kind: str, depth: int) -> str:
    """The comment that points an editor to the schema, from a file that is `depth` folders into the project."""
    return f"# yaml-language-server: $schema={'../' * depth or './'}{FOLDER}/{kind}.json"
