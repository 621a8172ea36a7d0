"""Write rows as a case that can be pasted into tests/."""

import re
from collections.abc import Mapping
from zoneinfo import ZoneInfo

from dq_assets.core.names import TableName
from dq_assets.project.yaml_text import quoted
from dq_assets.testkit.rows import Rows
from dq_assets.testkit.values import as_text

_NEEDS_NO_QUOTES = re.compile(r"(?!(null|Null|NULL)$)-?\w([\w.+\- ]|:\d)*(?<! )", re.ASCII)


def as_case(name: str, model: TableName, given: Mapping[TableName, Rows], zone: ZoneInfo) -> str:
    lines = [f"- name: {as_yaml(name, zone)}", f"  model: {model}", "  given:" if given else "  given: {}"]
    for table, rows in given.items():
        lines.append(f"    {table}:" if rows else f"    {table}: []")
        lines += [f"      - {as_yaml(record, zone)}" for record in rows.records]
    return "\n".join(lines)


def as_yaml(value: object, zone: ZoneInfo) -> str:
    if value is None:
        return "null"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key, zone)}: {as_yaml(item, zone)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        # In a list, a plain `null` is read as that word.
        return "[" + ", ".join('!!null ""' if item is None else as_yaml(item, zone) for item in value) + "]"
    text = as_text(value, zone)
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else quoted(text)
