"""Find the hooks that write to a table by its own name, which no staging schema would catch."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_WRITE = re.compile(
    r"""\b(?:insert\s+into|merge\s+into|delete\s+from|truncate(?:\s+table)?|update(?=\s+(?:\{\{.*?\}\}|\S)+\s+(?:\w+\s+){0,2}set\b)
    |refresh\s+materialized\s+view|call(?=\s+[\w."]+\s*\()(?!\s+(?:statement|noop_statement)\b)
    |(?:create|drop|alter)\s+(?:or\s+replace\s+)?(?:unlogged\s+|materialized\s+)?(?:table|view))
    \s+(?:if\s+(?:not\s+)?exists\s+)?(?:only\s+)?((?:\{\{.*?\}\}|[\w."])+)""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_IN_STAGING = re.compile(r"\{\{-?\s*(?:this\b|ref\()")
_COMMENT = re.compile(r"\{#.*?#\}|--[^\n]*|/\*.*?\*/", re.DOTALL)
_DBTS_OWN = ("dbt", "dbt_postgres", "dbt_duckdb")


def writes_outside(node: Mapping[str, Any], macros: Mapping[str, Any]) -> Iterator[str]:
    """Of the node's hooks, and of the macros that they call. A hook of the whole run is a node of its own."""
    config = node.get("config", {})
    hooks = [hook["sql"] for when in ("pre-hook", "post-hook") for hook in config.get(when) or ()]
    for hook in [node["raw_code"]] if node["resource_type"] == "operation" else hooks:
        targets = _targets(hook, _IN_STAGING)
        # A macro that is handed `this` calls it by another name.
        in_staging = re.compile(
            _IN_STAGING.pattern + (r"|\{\{-?\s*\w+\s*-?\}\}$" if re.search(r"\bthis\b", hook) else "")
        )
        targets += [target for code in _called_by(hook, macros) for target in _targets(code, in_staging)]
        if targets:
            yield f"a hook of {node['name']} ({node['original_file_path']}) writes to {targets[0]}"


def _targets(code: str, in_staging: re.Pattern[str]) -> list[str]:
    return [target for target in _WRITE.findall(_COMMENT.sub(" ", code)) if not in_staging.match(target)]


def _called_by(code: str, macros: Mapping[str, Any]) -> Iterator[str]:
    called = set(re.findall(r"(\w+)\s*\(", code))
    waiting, seen = [id_ for id_, macro in macros.items() if macro["name"] in called], set()
    while waiting:
        if (id_ := waiting.pop()) not in seen and id_ in macros and macros[id_]["package_name"] not in _DBTS_OWN:
            seen.add(id_)
            waiting += macros[id_].get("depends_on", {}).get("macros", ())
            yield macros[id_]["macro_sql"]
