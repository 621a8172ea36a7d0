"""The values worth trying in each column, and the rows of them that a source's contract and own checks allow."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from random import Random
from string import ascii_lowercase
from typing import Any
from zoneinfo import ZoneInfo

from dq_assets.checks.kinds.not_null import NotNull
from dq_assets.core.calendar import ONE_DAY, days_between
from dq_assets.engines.types import TIMESTAMP
from dq_assets.project.tables import Silver
from dq_assets.testkit.generator.guarantees import guarantees
from dq_assets.testkit.generator.hints import Hints
from dq_assets.testkit.generator.rules import Rules
from dq_assets.testkit.rows import Row
from dq_assets.testkit.values import is_number, parse

FIRST_DAY = date(2025, 6, 2)
ORDINARY = 20


@dataclass(frozen=True)
class Candidates:
    ordinary: list[Any]
    """The plainest first. Columns of one type have the same ones, so that rows join and tie."""
    edges: list[Any]


def candidates(column: str, kind: str, hints: Hints, zone: ZoneInfo, windows: Iterable[int]) -> Candidates:
    """`windows` are the `days_back` of the project's models."""

    def typed(texts: Iterable[object]) -> list[Any]:
        found = []
        for text in filter(None, map(str, texts)):  # An empty cell is NULL, so no source holds an empty text.
            with suppress(ValueError):
                found.append(parse(text, kind, zone))
        return found

    constants, usual = typed(hints.constants(column)), typed(hints.usual(column))
    if kind == "BOOLEAN":
        return Candidates([False, True], [])
    if is_number(kind):
        limits = [Decimal(str(constant)) for constant in constants]
        beside = [limit + step for limit in limits for step in (0, 1, -1)]
        beyond = [limit + step for limit in limits for step in range(2, ORDINARY)]
        ordinary = typed([*range(1, ORDINARY), *beyond, "0.5", "0.25"]) + usual
        return Candidates(ordinary, typed([0, -1, "0.01", "2.5", *beside]))
    if kind not in ("DATE", TIMESTAMP):
        return Candidates([*usual, *ascii_lowercase[:ORDINARY]], constants)

    days = [FIRST_DAY + timedelta(n) for n in range(ORDINARY)]
    reach = [FIRST_DAY + timedelta(n) for window in windows for n in (window, window + 1)]
    edges: list[object] = [FIRST_DAY + timedelta(5), *reach, date(2024, 12, 31)]
    beside = [c + step for c in constants if 1900 < c.year < 9000 for step in (timedelta(), ONE_DAY, -ONE_DAY)]
    if kind == "DATE":
        edges += [change.astimezone(zone).date() for change in clock_changes(zone)]
        return Candidates(days + usual, typed(edges) + beside)
    edges = [f"{day} 12:00" for day in edges] + [days[1], f"{FIRST_DAY} {time(23, 59, 59)}"]
    edges += [change + timedelta(minutes=minutes) for change in clock_changes(zone) for minutes in (-30, 30)]
    return Candidates(typed(f"{day} 12:00" for day in days) + usual, typed(edges) + beside)


@cache
def clock_changes(zone: ZoneInfo) -> list[datetime]:
    """The moments, in the year before the first day, at which the zone's clocks went forward or back."""
    changes = []
    for day in days_between(FIRST_DAY - timedelta(365), FIRST_DAY):
        start = datetime.combine(day, time(), UTC)
        offset = start.astimezone(zone).utcoffset()
        if (start + ONE_DAY).astimezone(zone).utcoffset() != offset:
            moments = (start + timedelta(minutes=15 * n) for n in range(97))
            changes.append(next(moment for moment in moments if moment.astimezone(zone).utcoffset() != offset))
    return changes


COMMON = 3
"""How many ordinary values a column takes. They are few so that rows often agree."""
MOST_EDGES = 16
RANDOM_ROWS = 200


@dataclass(frozen=True)
class Domain:
    rules: Rules
    pools: dict[str, list[Any]]
    """For each column, the values to try, plainest first. None is among them unless it is ruled out."""
    spares: dict[str, list[Any]]
    """More values, with which to tell keys apart."""
    valid: tuple[Row, ...]
    """Rows that meet the rules, plainest first. Empty if none could be found."""

    @classmethod
    def of(cls, rules: Rules, offered: Mapping[str, Candidates], known: Sequence[Row]) -> "Domain":
        """`offered` have passed `rules.allowed`. `known` are rows that the project's cases give."""
        source = rules.table.source
        required = {*source.key, source.event_time} - set(source.nullable_key)
        for check in guarantees(rules.table):
            required.update(check.not_null if isinstance(check, NotNull) and not check.where else ())
        pools, spares = {}, {}
        for column, values in offered.items():
            spares[column] = list(dict.fromkeys(values.ordinary + values.edges))
            null = [] if column in required else rules.allowed(column, [None])
            pools[column] = list(dict.fromkeys(spares[column][:COMMON] + values.edges[:MOST_EDGES] + null)) or [None]

        plain, chance = {column: pool[0] for column, pool in pools.items()}, Random(0)
        tries = [plain, *({**plain, column: value} for column, pool in pools.items() for value in pool[1:])]
        tries += [{**plain, **{c: value for c, value in row.items() if value is not None}} for row in known]
        for n in range(RANDOM_ROWS):
            tries.append(
                {c: chance.choice(pool) if chance.random() < n / RANDOM_ROWS else pool[0] for c, pool in pools.items()}
            )

        def oddness(row: Row) -> int:
            ranks = (pool.index(row[c]) if row[c] in pool else 1 for c, pool in pools.items())
            return sum(100 + rank for rank in ranks if rank) + 100 * list(row.values()).count(None)

        batches = (tries[n : n + 1000] for n in range(0, len(tries), 1000))
        return cls(rules, pools, spares, tuple(sorted((r for b in batches for r in rules.passing(b)), key=oddness)))

    @property
    def table(self) -> Silver:
        return self.rules.table

    def plainest_with(self, column: str) -> list[Row]:
        """For each value that the column may have, the plainest row that has it."""
        found: dict[object, Row] = {}
        for row in self.valid:
            found.setdefault(row[column], row)
        return list(found.values())[: COMMON + MOST_EDGES + 1]

    def keyed_apart(self, rows: Iterable[Row], sparing: str | None = None) -> list[Row]:
        """The rows, with a new key for each that repeats one. The column `sparing` is left as it is."""
        key = self.table.key
        found: dict[object, Row] = {}
        for n, row in enumerate(rows):
            others = ({**row, c: value} for c in reversed(key) if c != sparing for value in self.spares[c])
            for option in (row, *others):
                if (identity := tuple(option[c] for c in key) or n) not in found:
                    found[identity] = option
                    break
        return list(found.values())
