"""Joins, among them those that DuckDB makes of subqueries."""

from dataclasses import dataclass

from dq_assets.engines.spark.translation.kinds import BIGINT, BOOLEAN, Node, NotTranslatable
from dq_assets.engines.spark.translation.relations import Builder, SparkQuery, clause, keys
from dq_assets.engines.spark.translation.terms import Term, call

_KEYWORDS = {"INNER": "inner", "LEFT": "left", "RIGHT": "right", "FULL": "full", "SEMI": "semi", "ANTI": "anti"}
_COMPARISONS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "!=",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
    "COMPARE_NOT_DISTINCT_FROM": "<=>",
    "COMPARE_DISTINCT_FROM": "is distinct from",
}


@dataclass(frozen=True)
class Match:
    left: str
    op: str
    right: str

    def __str__(self) -> str:
        return f"({self.left} {self.op} {self.right})"


def join(node: Node, left: SparkQuery, right: SparkQuery, builder: Builder) -> SparkQuery:
    how, both = node.get("join_type", "INNER"), (*left.columns, *right.columns)
    matches, others = [], [builder.read(node["condition"], both)] if "condition" in node else []
    for condition in node.get("conditions", ()):
        if "right" not in condition:
            others.append(builder.read(condition["left"], both))
            continue
        left, [a] = builder.compute(left, [builder.read(condition["left"], left.columns)])
        right, [b] = builder.compute(right, [builder.read(condition["right"], right.columns)])
        op = _COMPARISONS[condition["comparison"]]
        if a.kind.parts and op not in ("<=>", "is distinct from") and (op != "=" or how == "MARK"):
            raise NotTranslatable("matching rows by a list or a struct", "Match on its members")
        matches.append(Match(keys([a])[0], op, b.text))
    if how != "INNER":
        left, right, others = _one_sided(left, right, others, builder)
    conditions = [*map(str, matches), *map(builder.scalars.spark, others)]
    shown = left.mapped(node.get("left_projection_map")).columns

    if how == "MARK":
        if not others and [match.op for match in matches if match.op != "<=>"] in ([], ["="]):
            left, found = _mark_by_joins(left, right, matches, builder)
        else:
            found = _mark(right, matches, conditions[len(matches) :])
        marked, mark = builder.add(left, [(found, BOOLEAN)])
        return marked.showing([*shown, *mark])
    if how not in ("SEMI", "ANTI"):
        shown += right.mapped(node.get("right_projection_map")).columns
    if node["type"] == "LOGICAL_ASOF_JOIN":
        right, nearest = _nearest(right, matches, others, builder)
        conditions.append(nearest)
    if how == "SINGLE":
        return _single(left, right, matches, others, builder).showing(shown)
    if how not in _KEYWORDS:
        raise NotTranslatable(f"a {how} join")
    on = " and ".join(conditions) or "true"
    return SparkQuery(f"(select * from {left.source} {_KEYWORDS[how]} join {right.source} on {on})", shown)


def _one_sided(
    left: SparkQuery, right: SparkQuery, terms: list[Term], builder: Builder
) -> tuple[SparkQuery, SparkQuery, list[Term]]:
    """Computes ahead what only DuckDB can, since Spark calls no such function within an outer join's condition."""
    sides = [left, right]

    def ahead(term: Term) -> Term:
        if builder.scalars.is_native(term):
            return term
        used = {part for part in term.walk() if part.op == "column"}
        for n, side in enumerate(sides):
            if used <= set(side.columns):
                sides[n], [column] = builder.compute(side, [term])
                return column
        whole = call(term.op, term.kind, [ahead(arg) for arg in term.args])
        if not builder.scalars.is_native(whole):
            raise NotTranslatable(
                f"`{term.op}` over both sides of an outer join", "Make it an inner join, or move it to WHERE"
            )
        return whole

    terms = [ahead(term) for term in terms]
    return sides[0], sides[1], terms


def _mark_by_joins(
    left: SparkQuery, right: SparkQuery, matches: list[Match], builder: Builder
) -> tuple[SparkQuery, str]:
    """As `_mark`, for equalities. Spark's optimizer fails on a correlated EXISTS over a UNION, and not on a join."""
    source = left.source

    def look_up(on: list[Match], measure: str) -> str:
        nonlocal source
        found, *names = (builder.column(BOOLEAN).text for _ in range(len(on) + 1))
        chosen = [f"{measure} as {found}", *(f"{m.right} as {n}" for m, n in zip(on, names, strict=True))]
        by = clause("group by", [m.right for m in on])
        condition = " and ".join(str(Match(m.left, m.op, n)) for m, n in zip(on, names, strict=True)) or "true"
        grouped = f"(select {', '.join(chosen)} from {right.source}{by})"
        source = f"(select * from {source} left join {grouped} on {condition})"
        return found

    mark = f"({look_up(matches, 'bool_or(true)')} is not null)"
    for equal in (match for match in matches if match.op == "="):
        has_null = look_up([match for match in matches if match is not equal], f"bool_or({equal.right} is null)")
        mark = f"if({mark}, true, if({has_null} or ({has_null} is not null and {equal.left} is null), null, false))"
    return SparkQuery(source, left.columns), mark


def _mark(right: SparkQuery, matches: list[Match], others: list[str]) -> str:
    """EXISTS or IN, as a column. IN is NULL when nothing matches but something might have."""
    certain = [*(str(match) for match in matches if match.op == "<=>"), *others]
    doubtful = [match for match in matches if match.op != "<=>"]

    def exists(*conditions: str) -> str:
        return f"exists (select 1 from {right.source} where {' and '.join([*certain, *conditions]) or 'true'})"

    if not doubtful:
        return exists()
    if len(doubtful) == 1:
        unknown = f"({doubtful[0].left} is null and {exists()}) or {exists(f'{doubtful[0].right} is null')}"
    else:
        unknown = exists(f"({' and '.join(map(str, doubtful))}) is null")
    return f"if({exists(*map(str, doubtful))}, true, if({unknown}, null, false))"


def _nearest(right: SparkQuery, matches: list[Match], others: list[Term], builder: Builder) -> tuple[SparkQuery, str]:
    """For ASOF: a row of the right is the nearest if the next one along does not match."""
    [along] = [match for match in matches if match.op[0] in "<>" and match.op != "<=>"]
    if others or any(match.op not in ("=", "<=>") for match in matches if match is not along):
        raise NotTranslatable("an ASOF join on more than equalities and one inequality")
    parts = ", ".join(match.right for match in matches if match is not along) or "true"
    way = "asc" if along.op[0] == ">" else "desc"
    lead = f"lead({along.right}) over (partition by {parts} order by {along.right} {way} nulls last)"
    right, [following] = builder.add(right, [(lead, BIGINT)])
    return right, f"not coalesce({along.left} {along.op} {following.text}, false)"


def _single(
    left: SparkQuery, right: SparkQuery, matches: list[Match], others: list[Term], builder: Builder
) -> SparkQuery:
    """A subquery that is used as a value."""
    if others or any(match.op not in ("=", "<=>") for match in matches):
        raise NotTranslatable("this subquery", "Write it as a join")
    parts = ", ".join(match.right for match in matches) or "true"
    right, [rows] = builder.add(right, [(f"count(*) over (partition by {parts})", BIGINT)])
    on = " and ".join(map(str, matches)) or "true"
    joined = SparkQuery(f"(select * from {left.source} left join {right.source} on {on})", ())
    return joined.where(f"if({rows.text} > 1, raise_error('More than one row returned by a subquery'), true)")
