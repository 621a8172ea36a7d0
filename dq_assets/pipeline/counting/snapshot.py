"""For `snapshot`: the deliveries that make up the newest one."""

from collections.abc import Sequence
from datetime import date, timedelta

from dq_assets.checks.context import Ambiguity
from dq_assets.core import phrases
from dq_assets.core.deliveries import Load
from dq_assets.pipeline.counting import ActiveLoads
from dq_assets.pipeline.counting.names import day_in_name
from dq_assets.pipeline.counting.overlap import shares_a_key
from dq_assets.project.source import SourceSettings
from dq_assets.relations.parquet import ParquetRelation

TOGETHER = timedelta(hours=3)
"""Files that land within this of each other may be parts of one snapshot."""

Files = dict[str, Load]
"""Each path's newest content, the newest last."""


def newest_snapshot(source: SourceSettings, bronze: ParquetRelation, loads: Sequence[Load], today: date) -> ActiveLoads:
    files: Files = {}
    for load in loads:
        for path in load.paths or (load.path,):
            files.pop(path, None)
            files[path] = load
    parts = source.arrives.files if source.arrives else 1
    groups = _by_name(files, today) or _by_time(files, parts)
    if not (whole := next((group for group in groups if len(group) >= parts), None)):
        return ActiveLoads(tuple(loads[-1:]), ambiguities=(_incomplete(groups[0], parts),) if groups else ())
    chosen = {load.content: load for load in list(whole.values())[-parts:]}
    newest = list(chosen.values())[-1]
    beside = [load for load in whole.values() if load.content not in chosen and load.stats.rows][-1:]
    if beside and (not newest.stats.rows or abs(newest.landed - beside[0].landed) > TOGETHER):
        beside = []
    left_out = [x for x in beside if not any(shares_a_key(source, bronze, x, part) for part in chosen.values())]
    return ActiveLoads(tuple(chosen.values()), left_out=next(iter(left_out), None))


def _by_name(files: Files, today: date) -> list[Files]:
    """Newest first. A correction to last week's file does not make that the current one."""
    days = {path: day_in_name(path) for path in files}
    last = days[next(reversed(days))] if days else None
    if last is None or last > today:
        return []
    groups: dict[date, Files] = {}
    for path, day in days.items():
        if day and day <= today:
            groups.setdefault(day, {})[path] = files[path]
    return [groups[day] for day in sorted(groups, reverse=True)]


def _by_time(files: Files, parts: int) -> list[Files]:
    if len(files) <= parts:  # The names are used again, and a part that has not changed keeps its old time.
        return [files] if files else []
    groups: list[Files] = []
    previous = None
    for path, load in files.items():
        if previous is None or abs(load.landed - previous.landed) > TOGETHER:
            groups.append({})
        groups[-1][path] = previous = load
    return groups[::-1]


def _incomplete(files: Files, parts: int) -> Ambiguity:
    paths = list(files)
    message = f"the snapshot comes in {parts} parts, and only {phrases.some(paths, separator=', ')} came together"
    return Ambiguity(paths[-1], message, "Deliver all of its parts, or correct `arrives.files`")
