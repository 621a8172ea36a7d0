"""Which versions must stay."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import pairwise

from dq_assets.core.names import TableName
from dq_assets.project.project import Project
from dq_assets.state.decisions import pinned_by, version_before
from dq_assets.state.store import State

Published = Mapping[TableName, Mapping[int, datetime]]
Key = tuple[TableName, int]


def to_keep(published: Published, project: Project, state: State, now: datetime) -> set[Key]:
    """Those wanted for their own sake, and all that any of them was built from or checked against."""
    cutoff, kept = now - project.settings.retain, set[Key]()
    wanted = [
        (table, number)
        for table, versions in published.items()
        if _in_project_until(table, project, state, now) >= cutoff or pinned_by(state.decisions.about(table))
        for number in _wanted(table, versions, state, cutoff)
    ]
    while wanted:
        table, number = key = wanted.pop()
        if key not in kept and number in published.get(table, ()):
            kept.add(key)
            wanted.append((table, max(published[table])))  # A removed table stays while another is built on it.
            for name, used in state.versions.inputs(table, number).items():
                wanted += [(name, n) for n in range(used, state.versions.corrections_after(name, used) + 1)]
    return kept


def _wanted(table: TableName, versions: Mapping[int, datetime], state: State, cutoff: datetime) -> Iterator[int]:
    """The one being served, the one that a rollback would go to, and those that a reader may still have open."""
    yield (served := max(versions))
    yield version_before(served, state.decisions.about(table))
    numbers = list(versions)
    for place, (number, successor) in enumerate(pairwise(numbers)):
        replaced_at = versions[successor]
        if replaced_at < versions[number]:  # One of the two clocks was wrong, so the version after them decides.
            replaced_at = max(replaced_at, *(versions[n] for n in numbers[place + 1 : place + 3]))
        if replaced_at > cutoff:
            yield number


def _in_project_until(table: TableName, project: Project, state: State, now: datetime) -> datetime:
    """Counted from when it was first missed, so that a project that has not run for a while loses nothing at once."""
    if table in project.tables or table in state.project_tables.owners():
        return now
    bookmarks, name = state.bookmarks, f"missed {table}"
    last_result = last.id if (last := state.results.last_of(table)) else None
    noted_after, _, since = bookmarks.get(name).partition(" ")
    if noted_after == str(last_result):
        return datetime.fromisoformat(since)
    bookmarks.set(name, f"{last_result} {now.isoformat()}")
    return now
