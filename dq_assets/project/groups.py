"""`publish_together` in dq.yaml, and the order in which a run takes the tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.names import TableName
from dq_assets.project.tables import Table
from dq_assets.project.yaml_file import YamlFile

SETTING = "publish_together"
Tables = Mapping[TableName, Table]


def in_order(tables: Tables, groups: Sequence[Sequence[TableName]], file: YamlFile) -> list[Table]:
    """Each after all that it depends on. The tables of a group follow one another, and each knows its group."""
    _refuse_unfit(tables, groups, file)
    group_of: dict[TableName, tuple[TableName, ...]] = {name: (name,) for name in tables}
    for group in groups:
        group_of |= dict.fromkeys(group, _within(group, tables))
    graph = {
        group: [group_of[other] for name in group for other in tables[name].depends_on if group_of[other] != group]
        for group in group_of.values()
    }
    try:
        ordered = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1]
        if not (together := next((group for group in cycle if len(group) > 1), None)):
            raise _cycle([name for (name,) in cycle], tables) from None
        between = ", ".join(name for group in dict.fromkeys(cycle) if group != together for name in group)
        message = f"{between} must be built after one of {', '.join(together)} and before another. List them together"
        raise file.error((SETTING,), message) from None
    if reads_itself := next((name for name, table in tables.items() if name in table.inputs), None):
        raise _cycle([reads_itself, reads_itself], tables)
    return [replace(tables[name], together=group) if group[1:] else tables[name] for group in ordered for name in group]


def _refuse_unfit(tables: Tables, groups: Sequence[Sequence[TableName]], file: YamlFile) -> None:
    seen: set[TableName] = set()
    for n, group in enumerate(groups):
        if len(group) < 2:
            raise file.error((SETTING, n), "a group has two tables or more: [[gold.totals, gold.detail]]")
        for name in group:
            if name not in tables:
                raise file.error((SETTING, n), f"there is no table {name}. {suggest(name, tables)}")
            if name.layer not in ("silver", "gold"):
                raise file.error((SETTING, n), f"a group is of silver and gold tables, and {name} is neither")
            if name in seen:
                raise file.error((SETTING, n), f"{name} is listed twice. Groups that share a table are one group")
            seen.add(name)


def _within(group: Collection[TableName], tables: Tables) -> tuple[TableName, ...]:
    """Checks may name each other's tables, since all are staged before any is judged. What decides rows may not."""

    def ordered(needs: Mapping[TableName, Iterable[TableName]]) -> tuple[TableName, ...]:
        graph = {name: [other for other in needs[name] if other in group and other != name] for name in group}
        return tuple(TopologicalSorter(graph).static_order())

    try:
        return ordered({name: tables[name].depends_on for name in group})
    except CycleError:
        sorted_by = {name: [t for check in tables[name].quarantines for t in check.tables()] for name in group}
    try:
        return ordered({name: [*tables[name].inputs, *sorted_by[name]] for name in group})
    except CycleError as error:
        raise _cycle(error.args[1], tables) from None


def _cycle(names: Sequence[TableName], tables: Tables) -> UsageError:
    message = f"{tables[names[0]].file.shown}: these depend on each other: {' -> '.join(names)}"
    if all(before not in tables[after].inputs for before, after in pairwise(names)):
        message += f". Tables whose checks name each other are listed in `{SETTING}`"
    return UsageError(message)
