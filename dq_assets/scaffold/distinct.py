"""The distinct values of a text column, and questions about them. They are judged by the reader's own SQL."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from dq_assets.core.sql import Sql, join, sql
from dq_assets.engines.base import Engine
from dq_assets.ingest import numbers
from dq_assets.ingest.spellings import CURRENCY, NULL_WORDS
from dq_assets.ingest.values import Typing, trimmed
from dq_assets.project.contract import Column, Contract

VALUE = Sql("v")
PLAIN = Contract.model_construct(columns={})


@dataclass(frozen=True)
class Distinct:
    engine: Engine
    values: Sql
    """Trimmed, and without the empty cell and the words for NULL."""
    null_words: tuple[str, ...]
    example: str | None

    @classmethod
    def of(cls, engine: Engine, text: Sql, rows: Sql) -> Self:
        query = "(select {trimmed} as v from (select distinct {text} as v from {rows}))"
        every = engine.materialize(sql(query, trimmed=trimmed(VALUE), text=text, rows=rows))
        words = engine.rows(sql("select distinct v from {r} where v in ({w}) order by v", r=every, w=join(NULL_WORDS)))
        values = sql("(select v from {r} where v not in ({w}))", r=every, w=join(("", *NULL_WORDS)))
        [example] = engine.row(sql("select min(v) from {r}", r=values))
        return cls(engine, values, tuple(word for (word,) in words), example)

    def measure(self, template: str, **parts: object) -> tuple[Any, ...]:
        return self.engine.row(sql("select {what} from {r}", what=sql(template, **parts), r=self.values))

    def one_where(self, condition: Sql) -> str | None:
        found = self.engine.rows(sql("select v from {r} where {c} limit 1", r=self.values, c=condition))
        return found[0][0] if found else None

    def matching(self, pattern: str) -> str | None:
        return self.one_where(sql("regexp_matches(v, {p})", p=pattern))

    def first_invalid(self, column: Column, contract: Contract = PLAIN) -> str | None:
        return self.one_where(sql("({v}) is null", v=Typing(VALUE, "VARCHAR", column, contract, lenient=False).value))

    @cached_property
    def currencies(self) -> list[str]:
        query = sql("select distinct {s} from {r} order by 1 limit 4", s=numbers.currency(VALUE, ()), r=self.values)
        return [sign for (sign,) in self.engine.rows(query) if sign]

    @property
    def are_percentages(self) -> bool:
        if not (self.example or "").endswith(("%", "0")) or not self.matching("%$"):
            return False
        return not self.one_where(sql("not regexp_full_match(v, {p})", p="0|[-+]?[\\d.,]+[ \u00a0\u202f]?%"))

    @property
    def without_percent(self) -> "Distinct":
        values = sql("(select rtrim(v, {signs}) as v from {r})", signs="% \u00a0\u202f", r=self.values)
        return replace(self, values=values)

    @cached_property
    def bare(self) -> "Distinct":
        """Without currency signs, and with accounting's negatives as plain ones."""
        if not self.matching(rf"{CURRENCY}|^\(|-$|^−|^- "):
            return self
        values = self.engine.materialize(sql("(select {v} as v from {r})", v=numbers.bare(VALUE, ()), r=self.values))
        return replace(self, values=values)
