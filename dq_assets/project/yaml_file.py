"""Read a YAML file into settings. Every complaint gives its file and line, in the words of YAML."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dq_assets.core import variables
from dq_assets.core.errors import UsageError, suggest

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
"""With aliases expanded."""
MAX_DEPTH = 40

Place = tuple[str | int, ...]
Problems = Iterator[tuple[Place, str]]
S = TypeVar("S", bound=BaseModel)

_SHOWN_AS_THEY_ARE = {"name", "environment", "timezone", "schedule", "owner", "pipeline_owner"}
_SHOWN_AS_THEY_ARE |= {"dagster_url", "console_url"}
"""Every alert has these, or links to them."""
_STAND_INS = {"timezone": "UTC", "remote": "sc://unset.invalid", "memory": "1GB"}
_STAND_INS |= dict.fromkeys(("email", "from", "to"), "unset@unset.invalid")
_CREDENTIALS = re.compile(r"://.*[@?].*")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_PLAINLY = {
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
    "string_type": "should be one value",
    "too_short": "should not be empty",
    "string_pattern_mismatch": "is not written as expected",
}


def read_text(file: Path, shown: str) -> str:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UsageError(f"{shown}: the file is larger than the limit of {MAX_BYTES:,} bytes")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{shown}: the file is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{shown}: {error.strerror}") from None


class YamlFile:
    """`data` holds every scalar as the text that was written, so that `NO`, `007` and `17:00` stay what they are."""

    def __init__(self, file: Path, project_folder: Path, unset: set[str] | None = None) -> None:
        """With `unset`, a variable that is not set gets a stand-in, and its name is added there."""
        self.unset = unset
        self._stand_ins: dict[Place, str] = {}
        self.shown = file.relative_to(project_folder).as_posix()
        self._lines: dict[Place, int] = {}
        self._written: dict[Place, str] = {}
        self._values = 0
        text = read_text(file, self.shown)
        yaml = YAML(typ="safe", pure=True)
        yaml.max_depth = MAX_DEPTH
        try:
            node = yaml.compose(text)
        except MaxDepthExceededError:
            raise UsageError(f"{self.shown}: the file is nested past the limit of {MAX_DEPTH} levels") from None
        except MarkedYAMLError as error:
            hint = " (indent with spaces, not tabs)" if "'\\t'" in str(error.problem) else ""
            if pasted := re.search(r"[:-]\xa0|^ *\xa0", text, re.MULTILINE):
                line = text.count("\n", 0, pasted.end()) + 1
                hint = f" (line {line} has a no-break space, U+00A0; type a plain one)"
            problem = " ".join(filter(None, (error.context, error.problem)))
            raise UsageError(f"{self.shown}, line {error.problem_mark.line + 1}: not YAML: {problem}{hint}") from None
        except YAMLError:
            raise UsageError(f"{self.shown}: not YAML: it has control characters") from None
        self.data: Any = {} if node is None else self._plain(node, ())

    def settings(self, kind: type[S], data: Any = None, place: Place = ()) -> S:
        """The whole file as settings; or some `data` that was found in it at `place`."""
        try:
            return kind.model_validate(self.data if data is None else data)
        except ValidationError as invalid:
            errors = invalid.errors()
            # A misspelt key is also a missing one, and the first is the better news.
            errors = [error for error in errors if error["type"] == "extra_forbidden"] or errors
            messages = {self._known((*place, *e["loc"])): self._explain(kind, place, e) for e in reversed(errors)}
            raise UsageError("\n".join(reversed(messages.values()))) from None

    def error(self, place: Place, message: str) -> UsageError:
        if variable := self._stand_ins.get(place):
            message = f"the environment variable {variable} is not set"
        return UsageError(f"{self.shown}, line {self._lines.get(self._known(place), 1)}: {variables.hide(message)}")

    def refuse(self, problems: Iterable[tuple[Place, str]]) -> None:
        if messages := [str(self.error(place, message)) for place, message in problems]:
            raise UsageError("\n".join(messages))

    def _known(self, place: Place) -> Place:
        """The place, less the steps that are not in the file."""
        known: Place = ()
        for step in place:
            known += (step,) if (*known, step) in self._lines else ()
        return known

    def _explain(self, kind: type[BaseModel], at: Place, error: ErrorDetails) -> str:
        place = (*at, *error["loc"])
        known = self._known(place)
        key = next((step for step in reversed(known) if isinstance(step, str)), "")
        return str(self.error(place, complaint(error, kind, key, self._written.get(known))))

    def _plain(self, node: Node, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            limit = f"{MAX_DEPTH} levels" if len(place) > MAX_DEPTH else f"{MAX_VALUES:,} values"
            raise self.error(place, f"with its aliases expanded, the file is past the limit of {limit}")
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*place, n)) for n, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        if str(node.tag).endswith(":null") and place and (isinstance(place[-1], str) or not node.value):
            return None
        self._written[place] = _CREDENTIALS.sub("://…", " ".join(node.value.split()))[:80]
        text = _VARIABLE.sub(lambda match: self._variable(match, place), node.value)
        read = {name: os.environ[name] for name, _ in _VARIABLE.findall(node.value) if name in os.environ}
        if read and place and place[0] not in _SHOWN_AS_THEY_ARE:
            variables.note(node.value, text, read)
        return text

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise UsageError(
                    f"{self.shown}, line {line}: a key must be plain text; quote a value that starts with {{"
                )
            self._lines[(*place, key)] = line
            if key in own:
                raise self.error((*place, key), f"`{key}` is given twice")
            if key == "<<":
                others = self._plain(value, (*place, key))
                for other in others if isinstance(others, list) else [others]:
                    if not isinstance(other, dict):
                        raise self.error((*place, key), "`<<` takes a mapping")
                    merged = other | merged
            else:
                own[key] = self._plain(value, (*place, key))
        return merged | own

    def _variable(self, match: re.Match[str], place: Place) -> str:
        if (value := os.environ.get(match[1], match[2])) is not None:
            return value
        if self.unset is None:
            raise self.error(place, f"the environment variable {match[1]} is not set")
        self.unset.add(match[1])
        self._stand_ins[place] = match[1]
        return _stand_in(place) if match.start() == 0 else "1"


def _stand_in(place: Place) -> str:
    key = next((step for step in reversed(place) if isinstance(step, str)), "")
    if key == "state" or place == ("database", "url") or (place[0], key) == ("connections", "url"):
        return "postgresql://unset.invalid/unset"
    if key.endswith("url"):
        return "https://unset.invalid"
    return _STAND_INS.get(key, "1")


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


def quoted(text: str) -> str:
    """For a file that dq drafts or suggests, on one line.

    JSON's escapes would spell an emoji as two halves, which YAML does not join.
    """
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in json.dumps(text, ensure_ascii=False))
