"""The rows that one source may hold, given its contract and its own checks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from dq_assets.checks.kinds.not_null import NotNull
from dq_assets.project.tables import Silver
from dq_assets.testkit.generator.candidates import Candidates
from dq_assets.testkit.generator.guarantees import guarantees
from dq_assets.testkit.generator.rules import Rules
from dq_assets.testkit.rows import Row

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
