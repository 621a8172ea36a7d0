"""Draft a watched table from what its database declares of it, and from what its rows show."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from itertools import combinations

from dq_assets.checks.kinds.unique import repeats_among
from dq_assets.core import column_names, personal
from dq_assets.core.calendar import days_between
from dq_assets.core.days import Day
from dq_assets.core.names import DAY
from dq_assets.core.phrases import count
from dq_assets.core.settings import WEEKDAYS
from dq_assets.core.sql import all_of, join, name, names, sql
from dq_assets.engines.databases.columns import OTHER
from dq_assets.engines.databases.observed import Rhythm
from dq_assets.engines.databases.runner import DatabaseRunner
from dq_assets.engines.databases.sessions import Constraints
from dq_assets.engines.databases.settings import joined_name
from dq_assets.relations.database import DatabaseRelation
from dq_assets.scaffold.guess import Guess
from dq_assets.table_kinds.watched.rhythm import possible_event_times, recent_days, rhythm_of

SAMPLE_ROWS = 5000
ENOUGH_ROWS = 50
"""With fewer, that a column has no NULL or no repeat may be chance."""
MOST_SEGMENTS, MOST_KEYS_TRIED = 12, 4
CHANGES_LATER = column_names.Meaning("status state stage")


@dataclass(eq=False)
class WatchedDraft:
    runner: DatabaseRunner
    schema: str
    table: str
    now: datetime
    """In the project's zone."""
    checks: list[Guess[object]] = field(default_factory=list)

    @cached_property
    def rows(self) -> DatabaseRelation:
        return self._dated_by(None)

    @cached_property
    def constraints(self) -> Constraints:
        return self.runner.session.constraints(self.schema, self.table)

    @property
    def full_name(self) -> str:
        return joined_name(self.schema, self.table)

    @cached_property
    def settings(self) -> dict[str, Guess[object]]:
        found: dict[str, Guess[object]] = {"table": Guess(self.full_name, f"{count(self.rows.row_count, 'row')}.")}
        found |= {"key": self.key, **self._days()}
        if marked := personal.columns(self.table, self._sample):
            found["sensitive"] = Guess(dict.fromkeys(marked, True), "These look personal, and will never be quoted.")
        return found

    @cached_property
    def key(self) -> Guess[tuple[str, ...] | None]:
        if declared := next((key for key in self.constraints.keys if key and set(key) <= set(self._filled)), None):
            return Guess(declared, "The database declares it.")
        if self.rows.row_count >= ENOUGH_ROWS:
            for key, _ in zip(self._possible_keys(), range(MOST_KEYS_TRIED), strict=False):
                if not repeats_among(self.runner, self.rows.all(), key, None)[0]:
                    return Guess(key, f"Different in each of {count(self.rows.row_count, 'row')}.")
        return Guess(
            None, "No `key` is declared, and the rows show none. Without one, repeats go unseen.", undecided=True
        )

    def draft_checks(self, others: Mapping[str, "WatchedDraft"]) -> set[str]:
        """Returns those of `others` that it refers to. What is only inferred warns."""
        references = list(self._references(others))
        self.checks = [check for _, check in references]
        judged = {*(self.key.value or ()), self.settings["event_time"].value}
        if self.rows.row_count >= ENOUGH_ROWS and (filled := [c for c in self._filled if c not in judged]):
            check = {"name": "filled_in", "not_null": filled, "on_fail": "warn"}
            self.checks.append(Guess(check, f"No NULL in {count(self.rows.row_count, 'row')}."))
        return {other for other, _ in references}

    def _dated_by(self, column: str | None) -> DatabaseRelation:
        columns = self.runner.session.columns(self.schema, self.table)
        return DatabaseRelation.named(self.runner, self.schema, self.table, columns, column)

    @cached_property
    def _filled(self) -> list[str]:
        counts = join(sql("count({c})", c=name(column)) for column in self.rows.columns)
        found = self.runner.row(sql("select {c} from {r}", c=counts, r=self.rows.all()))
        return [column for column, rows in zip(self.rows.columns, found, strict=True) if rows == self.rows.row_count]

    @cached_property
    def _sample(self) -> dict[str, tuple[object, ...]]:
        columns = [column for column, kind in self.rows.columns.items() if kind != OTHER]
        query = sql("select {c} from {r} limit {n}", c=names(columns), r=self.rows.all(), n=SAMPLE_ROWS)
        return dict(zip(columns, zip(*self.runner.rows(query), strict=True), strict=True)) if columns else {}

    def _possible_keys(self) -> Iterator[tuple[str, ...]]:
        """An identifier, or else a few of the columns that say which and when. Never an amount or a moment."""
        kinds = {column: self.rows.columns[column] for column in self._filled if column in self._sample}
        identifiers = [c for c, kind in kinds.items() if kind in ("VARCHAR", "BIGINT") and column_names.IDENTIFIER(c)]
        parts = [
            column
            for column, kind in kinds.items()
            if column in identifiers
            or kind == "DATE"
            or (kind == "BIGINT" and column_names.PERIOD(column))
            or (kind == "VARCHAR" and 2 * len(set(self._sample[column])) <= len(self._sample[column]))
        ][:10]
        singles = [(column,) for column in parts if column in identifiers or kinds[column] == "DATE"]
        for key in (*singles, *combinations(parts, 2), *combinations(parts, 3)):
            values = list(zip(*(self._sample[column] for column in key), strict=True))
            if len(set(values)) == len(values):
                yield key

    def _days(self) -> dict[str, Guess[object]]:
        candidates = [column for column in possible_event_times(self.rows.declared) if column in self._filled]
        for column in candidates[:3]:
            rows = self._dated_by(column)
            # The column has no NULL, so a row with no day has a time such as infinity. A run will name it.
            in_range: dict[Day, int] = {day: count for day, count in rows.counts.items() if day}
            if (rhythm := rhythm_of(column, in_range, self.now.date())).regular:
                days, others = sorted(filter(None, rows.counts)), [other for other in candidates if other != column]
                evidence = f"Rows on {count(len(days), 'day')}, from {days[0]} to {days[-1]}."
                evidence += f" It could also be {' or '.join(others[:3])}." if others else ""
                return {"event_time": Guess(column, evidence, undecided=bool(others)), **self._deadline(rows, rhythm)}
        why = (
            f"{candidates[0]} has too few rows on too few days"
            if candidates
            else "no column says when each row happened"
        )
        return {"event_time": Guess(None, f"No event_time: {why}. So each run judges the whole table.")}

    def _deadline(self, rows: DatabaseRelation, rhythm: Rhythm) -> dict[str, Guess[object]]:
        recent = recent_days(rows.counts, self.now.date())
        found: dict[str, Guess[object]] = {}
        if rhythm.closed:
            found["closed"] = Guess(rhythm.closed, "None of these has had a row in four weeks.")
        since = days_between(recent[-1], self.now.date())[1:]
        behind = sum(WEEKDAYS[day.weekday()] not in rhythm.closed for day in since[:-1])
        if behind <= 2:
            arrives = {"by": f"{self.now.minute} {self.now.hour} * * *"} | ({"lag": behind + 1} if behind else {})
            evidence = (
                f"It has rows on each open day, and by {self.now:%H:%M} they reach {recent[-1]}. When is it loaded?"
            )
            found["arrives"] = Guess(arrives, evidence, undecided=True)
        else:
            found["arrives"] = Guess(None, f"No `arrives`: its rows stop at {recent[-1]}.", undecided=True)
        return found | dict(self._segments(rows, [day for day in recent if day < self.now.date()]))

    def _segments(self, rows: DatabaseRelation, days: list[date]) -> Iterator[tuple[str, Guess[object]]]:
        marked = personal.columns(self.table, self._sample)
        texts = [c for c in self._filled if self.rows.columns[c] == "VARCHAR" and c not in marked]
        for column in [c for c in texts if len(set(self._sample[c])) <= MOST_SEGMENTS and not CHANGES_LATER(c)][:3]:
            query = "select count(distinct {d}) from {r} group by {c} limit {n}"
            day = name(rows.day_column or DAY)
            seen_on = [
                n for (n,) in self.runner.rows(sql(query, d=day, r=rows.on(days), c=name(column), n=MOST_SEGMENTS + 1))
            ]
            if 1 < len(seen_on) <= MOST_SEGMENTS and 2 * seen_on.count(len(days)) > len(seen_on):
                yield "volume", Guess({"by": [column]}, f"Most of its {len(seen_on)} values have rows every day.")
                return

    def _references(self, others: Mapping[str, "WatchedDraft"]) -> Iterator[tuple[str, Guess[object]]]:
        named: set[str] = set()
        for called, other in others.items():
            for columns, to, declared in self._links_to(other):
                check_name = re.sub(r"[^A-Za-z0-9_]", "_", f"known_{'_'.join(columns)}")[:100]
                if check_name not in named and self._all_match(columns, other, to):
                    named.add(check_name)
                    target = {"columns": columns, "table": f"watched.{called}"} | ({"to": to} if to != columns else {})
                    check: dict[str, object] = {"name": check_name, "references": target}
                    if may_be_null := [self.runner.translator.quoted(c) for c in columns if c not in self._filled]:
                        check["where"] = " and ".join(f"{column} is not null" for column in may_be_null)
                    evidence = "The database declares it." if declared else "Every row has a match."
                    yield called, Guess(check if declared else check | {"on_fail": "warn"}, evidence)

    def _links_to(self, other: "WatchedDraft") -> Iterator[tuple[tuple[str, ...], tuple[str, ...], bool]]:
        for columns, table, to in self.constraints.references:
            if (self.schema, table) == (other.schema, other.table):
                yield columns, to, True
        if other.schema == self.schema and len(to := other.key.value or ()) == 1 and column_names.IDENTIFIER(to[0]):
            spellings = {f"{other.table.removesuffix('s')}_{to[0]}".lower(), to[0].lower()} - {"id"}
            for column, kind in self.rows.columns.items():
                if column.lower() in spellings and kind == other.rows.columns[to[0]] and (column,) != self.key.value:
                    yield (column,), to, False

    def _all_match(self, columns: tuple[str, ...], other: "WatchedDraft", to: tuple[str, ...]) -> bool:
        pairs = list(zip(map(name, columns), map(name, to), strict=True))
        query = sql(
            "select 1 from {r} as ours where {whole} and not exists (select 1 from {t} as theirs where {same}) limit 1",
            r=self.rows.all(),
            t=other.rows.all(),
            whole=all_of(sql("ours.{c} is not null", c=column) for column, _ in pairs),
            same=all_of(sql("ours.{c} = theirs.{t}", c=column, t=theirs) for column, theirs in pairs),
        )
        return not self.runner.rows(query)
