"""Sort files into feeds by their shape, and find which of a feed's headers are one column under several names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from dq_assets.core.column_names import words
from dq_assets.core.names import DAY, DELIVERY, FAILED_CHECKS, LOADED_AT, SOURCE_FILE
from dq_assets.core.sql import Sql, empty, join, name, sql
from dq_assets.engines.duck_calls import parquet
from dq_assets.ingest.cells import cell
from dq_assets.ingest.values import as_text
from dq_assets.scaffold.survey import Surveyed

_FILE = "dq file"
FILE = name(_FILE)
"""In a feed's rows: which of its files each came from, counted from 0."""


@dataclass(frozen=True)
class FeedColumn:
    name: str
    headers: tuple[str, ...]
    """Newest first."""
    held_as: str
    absent_from: int
    """How many of the files lack it."""


@dataclass(frozen=True)
class FileGroup:
    files: Sequence[Surveyed]
    columns: Sequence[FeedColumn]

    def rows(self) -> Sql:
        """Every file's cells, under the columns' names."""
        alike = defaultdict(list)
        for number, file in enumerate(self.files):
            if file.cells:
                alike[file.headers, file.types].append((number, file.cells))
        selects = []
        for (headers, types), files in alike.items():
            cells = join(sql("{e} as {c}", e=_cell(c, headers, types), c=name(c.name)) for c in self.columns)
            selects.append(
                sql(
                    "select [{numbers}][cast(file_index as bigint) + 1] as {file}, {cells} from {files} as t({names})",
                    numbers=join(number for number, _ in files),
                    file=FILE,
                    cells=cells,
                    files=parquet([path for _, path in files]),
                    names=join(map(cell, range(len(headers)))),
                )
            )
        if not selects:
            return empty({_FILE: "INTEGER"} | {column.name: column.held_as for column in self.columns})
        return sql("({q})", q=join(selects, " union all "))


def _cell(column: FeedColumn, headers: Sequence[str], types: Sequence[str]) -> Sql:
    for at, header in enumerate(headers):
        if header in column.headers:
            return cell(at) if types[at] == column.held_as else as_text(cell(at), types[at])
    return sql("cast(null as {t})", t=Sql(column.held_as))


def sort_into_feeds(files: Sequence[Surveyed]) -> list[FileGroup]:
    groups: list[list[Surveyed]] = []
    for file in files:
        joined = [group for group in groups if any(_one_feed(file, other) for other in (group[-1], group[0]))]
        groups = [group for group in groups if not any(group is other for other in joined)]
        groups.append([*(member for group in joined for member in group), file])
    order = {id(file): number for number, file in enumerate(files)}
    ordered = (sorted(group, key=lambda file: order[id(file)]) for group in groups)
    return [feed for group in ordered if (feed := FileGroup(group, _columns(group))).columns]


def _one_feed(one: Surveyed, other: Surveyed) -> bool:
    """Files that are named alike may have drifted far apart. Others must have nearly the same columns."""
    ours, theirs = ({"".join(words(header)) for header in file.headers} - {""} for file in (one, other))
    shared = len(ours & theirs)
    if _layout(one) != _layout(other):
        return False
    if re.sub(r"\d+", "#", f"{one.path}{one.member}") == re.sub(r"\d+", "#", f"{other.path}{other.member}"):
        return 3 * shared >= min(len(ours), len(theirs))
    return shared > 2 and shared >= 0.8 * len(ours | theirs)


def _layout(file: Surveyed) -> object:
    """What one source cannot say in two ways."""
    settings = {key: guess.value for key, guess in file.settings.items() if guess.value is not None}
    return settings, file.placed


def _columns(files: Sequence[Surveyed]) -> list[FeedColumn]:
    layouts = list(dict.fromkeys(file.headers for file in reversed(files)))
    known: list[list[str]] = []
    for header in dict.fromkeys(header for layout in layouts for header in layout if header.strip()):
        beside = {other for layout in layouts if header in layout for other in layout}
        free = [headers for headers in known if beside.isdisjoint(headers)]
        likeness, nearest = max(((_likeness(header, headers[0]), headers) for headers in free), default=(0, []))
        if likeness >= 0.8:
            nearest.append(header)
        else:
            known.append([header])
    columns, taken = [], {DAY, DELIVERY, FAILED_CHECKS, LOADED_AT, SOURCE_FILE}
    reserved = {header.lower() for headers in known for header in headers}
    for headers in known:
        newest, own = headers[0].strip(), {header.lower() for header in headers}
        column = newest if newest.isidentifier() else "_".join(words(newest.replace("%", " pct"))) or "column"
        while column.lower() in taken or column.lower() in reserved - own:
            column += "_2"
        taken.add(column.lower())
        types = [
            kind for file in files for header, kind in zip(file.headers, file.types, strict=True) if header in headers
        ]
        held_as = types[0] if len(set(types)) == 1 else "VARCHAR"
        columns.append(FeedColumn(column, tuple(headers), held_as, len(files) - len(types)))
    return columns


def _likeness(one: str, other: str) -> float:
    """From 0 to 1. `Lat` is like `Latitude`, but `q1` is not like `q2`, nor `price` like `price_eur`."""
    short, long = sorted(("".join(words(one)), "".join(words(other))), key=len)
    if short == long:
        return 1
    if re.findall(r"\d+", one) != re.findall(r"\d+", other) or len(words(one)) != len(words(other)):
        return 0
    pairs = [sorted(pair, key=len) for pair in zip(words(one), words(other), strict=True)]
    if all(a == b or (len(a) > 2 and a[0] == b[0] and re.search(".*".join(a), b)) for a, b in pairs):
        return 0.9
    return min(SequenceMatcher(None, a, b).ratio() for a, b in pairs)
