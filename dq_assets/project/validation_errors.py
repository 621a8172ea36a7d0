"""pydantic's objection to a setting, in the words of someone who writes YAML."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from dq_assets.core.errors import suggest

_PLAINLY = {
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
    "string_type": "should be one value",
    "too_short": "should not be empty",
    "string_pattern_mismatch": "is not written as expected",
}


def complaint(error: ErrorDetails, kind: type[BaseModel], key: str, written: str | None) -> str:
    """`key` is the nearest that is in the file, and `written` its value, if that is a single one."""
    match error["type"]:
        case "extra_forbidden" if re.fullmatch(r"\d+\)", key):
            return 'inside { }, quote a type that has a comma: "decimal(18,2)"'
        case "extra_forbidden":
            return f"unknown key `{key}`. {suggest(key, _keys_beside(kind, error['loc']))}"
        case "missing":
            return f"`{error['loc'][-1]}` is required" + (f" in `{key}`" if key else "")
    said = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    problem = _PLAINLY.get(error["type"], said)
    setting = key if written is None else f"{key}: {written}"
    return f"`{setting}`: {problem}" if key else problem


def _keys_beside(kind: type[BaseModel], place: Sequence[str | int]) -> set[str]:
    """The keys that would be valid where this one is."""
    from dq_assets.channels.base import channel_kinds
    from dq_assets.checks.registry import declared_kinds

    declared_kinds()  # Only the kinds that have been imported are found as subclasses.
    channel_kinds()
    classes = {kind}
    for step in place[:-1]:
        fields = [f for cls in classes for name, f in cls.model_fields.items() if step in (name, f.alias)]
        classes = {cls for field in fields for cls in _classes_in(field.annotation)} or classes
    return {field.alias or name for cls in classes for name, field in cls.model_fields.items()}


def _classes_in(annotation: Any) -> Iterable[type[BaseModel]]:
    """Subclasses too, for a setting that has kinds."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        for subclass in annotation.__subclasses__():
            yield from _classes_in(subclass)
    for inner in get_args(annotation):
        yield from _classes_in(inner)
