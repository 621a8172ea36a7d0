"""Write a term as Spark SQL: natively where that is the same, and otherwise as a call to DuckDB on the workers."""

import hashlib
from dataclasses import dataclass

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, name, sql
from dq_assets.engines.spark.translation.binder import Binder
from dq_assets.engines.spark.translation.kinds import EXACT, INSTANT, TIMES, DataType, NotTranslatable, string
from dq_assets.engines.spark.translation.native import CONDITIONAL, template
from dq_assets.engines.spark.translation.terms import Term, in_duckdb


@dataclass(frozen=True)
class WorkerFunction:
    """An expression in DuckDB's dialect over the columns `a0`, `a1`, ...

    It gives a struct of `value` and `error`. Spark calls such a function before it applies any filter, so a row
    that fails may be one that the query would have left out; the error is raised only if the value is used.
    """

    expression: Sql
    returns: DataType

    @property
    def name(self) -> str:
        return "dq_" + hashlib.sha256(repr(self).encode()).hexdigest()[:16]


class Scalars:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self.functions: set[WorkerFunction] = set()

    def spark(self, term: Term) -> str:
        if term.op == "column":
            return term.text
        if term.op == "constant":
            return self._literal(term) or self._on_workers(term)
        form = template(term)
        if form is None or (term.op in CONDITIONAL and not self.is_native(term) and not _raises(term)):
            return self._on_workers(term)
        written = form.format(*map(self.spark, term.args))
        typed = term.kind.id in (*EXACT, "UBIGINT") or term.op == "error"
        return f"cast({written} as {term.kind.spark})" if typed and term.op != "cast" else written

    def is_native(self, term: Term) -> bool:
        return all(
            self._literal(part) if part.op == "constant" else part.op == "column" or template(part)
            for part in term.walk()
        )

    def _literal(self, term: Term) -> str | None:
        kind, text = term.kind, Sql(term.text)
        if kind.id == "INTERVAL":
            return None
        if kind.id == "VARCHAR" and isinstance(term.value, str):
            return string(term.value)
        spark = kind.spark
        try:
            value = self.binder.evaluate(text)
        except QueryError as error:  # DuckDB too fails only if some row needs it.
            return f"cast(raise_error({string(str(error))}) as {spark})"
        if value is None:
            return f"cast(null as {spark})"
        if kind.parts:
            return None
        if kind.id in TIMES and value.endswith("infinity"):
            raise NotTranslatable("an infinite date", "Use 9999-12-31")
        if kind.id == INSTANT:
            return f"timestamp_micros({self.binder.evaluate(sql('epoch_us({t})', t=text))}L)"
        if kind.id == "BLOB":
            return f"X'{self.binder.evaluate(sql('hex({b})', b=text))}'"
        return f"cast({string('nan' if (value, kind.id) == ('-nan', 'DOUBLE') else value)} as {spark})"

    def _on_workers(self, term: Term) -> str:
        columns = list(dict.fromkeys(part for part in term.walk() if part.op == "column"))
        given = {c: sql("cast({a} as {t})", a=name(f"a{n}"), t=c.kind.duck) for n, c in enumerate(columns)}
        expression = sql("cast({e} as {t})", e=in_duckdb(term, given), t=term.kind.carrier.duck)
        if not self.binder.binds(expression, {f"a{n}": c.kind.carrier.duck for n, c in enumerate(columns)}):
            raise NotTranslatable(f"this use of {term.op}")
        function = WorkerFunction(expression, term.kind)
        self.functions.add(function)
        answer = f"{function.name}({', '.join(column.text for column in columns) or '0'})"
        return f"if({answer}.error is null, {answer}.value, raise_error({answer}.error))"


def _raises(term: Term) -> bool:
    return any(part.op == "error" for part in term.walk())
