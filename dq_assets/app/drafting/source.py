"""Draft one feed's source, and a first model of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from dq_assets.app.drafting import meanings, texts
from dq_assets.app.drafting.column_types import choose_types
from dq_assets.app.drafting.days import choose_days
from dq_assets.app.drafting.feeds import FILE, Feed, FeedColumn
from dq_assets.app.drafting.guess import Guess
from dq_assets.app.drafting.loads import Loading
from dq_assets.core.phrases import count
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.base import Engine
from dq_assets.ingest.values import Typing
from dq_assets.project.contract import Column, Contract, header_key


@dataclass(frozen=True)
class DraftedSource:
    name: str
    files: int
    rows: int
    columns: Mapping[str, Guess[object]]
    settings: Mapping[str, Guess[object]]
    texts: Mapping[str, str]
    """The files to write, by their path in the project."""


def draft_source(engine: Engine, source: str, feed: Feed, opening: Mapping[str, Guess[object]]) -> DraftedSource:
    """`opening` has the settings that find and open its files."""
    with engine.scratch():
        chosen = choose_types(engine, feed, feed.rows())
        types = {column: guess.value.type for column, guess in chosen.columns.items()}
        rows = _typed(engine, feed, chosen.contract)
        sizes = dict(engine.rows(sql("select {f}, count(*) from {r} group by 1", f=FILE, r=rows)))
        event_time, closed = choose_days(engine, rows, types)
        loading = Loading(engine, feed, rows, types, sizes).choose()
        segment = None if event_time.value else _segment(engine, rows, types)
    columns = {c.name: _declared(c, chosen.columns[c.name], len(feed.files)) for c in feed.columns}
    settings = {**chosen.settings, **loading, "event_time": event_time, "closed": closed}
    measured = [column.headers[0].strip() for column in feed.columns if types[column.name] != "text"]
    if measured and all(re.fullmatch(r"[-+]?\d[\d.,:/ TZ+-]*", header) for header in measured):
        doubt = f'The header "{measured[0]}" looks like a value. If the files have no header, they need one.'
        settings["header"] = Guess(None, doubt, undecided=True)
    written = {
        f"sources/{source}.yaml": texts.source_text(opening, columns, settings),
        **texts.model_texts(source, types, bool(event_time.value), segment),
    }
    return DraftedSource(source, len(feed.files), sum(sizes.values()), columns, {**opening, **settings}, written)


def _typed(engine: Engine, feed: Feed, contract: Contract) -> Sql:
    typings = {c.name: Typing(name(c.name), c.held_as, contract.columns[c.name], contract) for c in feed.columns}
    columns = join(
        sql("case when not {null} then {value} end as {c}", null=typing.is_null, value=typing.value, c=name(column))
        for column, typing in typings.items()
    )
    rows = sql("(select {f}, {columns} from {r})", f=FILE, columns=columns, r=feed.rows())
    parsed = any(typing.held_as == "VARCHAR" and typing.column.type != "text" for typing in typings.values())
    return engine.keep(rows) if parsed else rows


def _declared(column: FeedColumn, guess: Guess[Column], files: int) -> Guess[object]:
    others = {header_key(header): header.strip() for header in column.headers}
    others.pop(header_key(column.name), None)
    extras = {"from": list(others.values()), "optional": bool(column.absent_from), "formats": guess.value.formats}
    given = {key: setting for key, setting in extras.items() if setting}
    renamed = len({header_key(header) for header in column.headers}) > 1
    evidence = [
        guess.evidence,
        "Renamed: the headers are alike, and never meet." if renamed else "",
        f"Absent from {column.absent_from:,} of {count(files, 'file')}." if column.absent_from else "",
    ]
    declared = {"type": guess.value.type, **given} if given else guess.value.type
    return Guess(declared, " ".join(filter(None, evidence)), guess.undecided)


def _segment(engine: Engine, rows: Sql, types: Mapping[str, str]) -> str | None:
    """The first text column that sorts the rows into a few groups."""
    for column, kind in types.items():
        if kind == "text" and not meanings.PROSE(column) and column.lower() != "row_count":
            query = "select count(*), count({c}), count(distinct {c}) from {r}"
            total, filled, groups = engine.row(sql(query, c=name(column), r=rows))
            if total == filled and 1 < groups <= min(300, total / 2):
                return column
    return None
