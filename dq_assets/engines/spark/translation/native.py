"""The scalar operations that Spark computes exactly as DuckDB does. Each is in the differential test.

Anything else is still right, only slower, so a doubtful case stays out of this list.
"""

from dq_assets.engines.spark.translation.kinds import EXACT, FLOATS, INSTANT, INTEGERS, TIMES, DataType, string
from dq_assets.engines.spark.translation.terms import Term, keyword_form

DIGEST = "dq digest"
"""As the first argument of hash(), it says that any hash function will do."""

CONDITIONAL = ("case", "coalesce", "and", "or")
"""These spare some of their arguments from being evaluated."""

_COMPARISONS = {
    **{op: f"({{0}} {op} {{1}})" for op in ("=", "!=", "<>", "<", "<=", ">", ">=")},
    "IS NOT DISTINCT FROM": "({0} <=> {1})",
    "IS DISTINCT FROM": "(not {0} <=> {1})",
}
_COMPARABLE = (*EXACT, *FLOATS, *TIMES, "UBIGINT", "BOOLEAN", "VARCHAR", "BLOB")
_DATE_PARTS = {
    **{part: f"{part}({{0}})" for part in ("year", "quarter", "month", "day", "dayofmonth", "dayofyear")},
    "dayofweek": "dayofweek({0}) - 1",
    "isodow": "weekday({0}) + 1",
    "week": "weekofyear({0})",
}
_BY_SIGNATURE = {
    ("+", "DATE", "INTEGER"): "date_add({0}, {1})",
    ("-", "DATE", "INTEGER"): "date_sub({0}, {1})",
    ("-", "DATE", "DATE"): "datediff({0}, {1})",
    # Spark raises an error where DuckDB gives an infinity or NaN.
    ("/", "DOUBLE", "DOUBLE"): "if({1} = 0, {0} * power({1}, -1), {0} / {1})",
    ("isnan", "DOUBLE"): "({0} = double('nan'))",
    ("isfinite", "DOUBLE"): "(abs({0}) < double('inf'))",
    ("||", "VARCHAR", "VARCHAR"): "concat({0}, {1})",
    ("length", "VARCHAR"): "char_length({0})",
    ("contains", "VARCHAR", "VARCHAR"): "contains({0}, {1})",
    ("starts_with", "VARCHAR", "VARCHAR"): "startswith({0}, {1})",
    ("ends_with", "VARCHAR", "VARCHAR"): "endswith({0}, {1})",
}
_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19, "HUGEINT": 38}


def template(term: Term) -> str | None:
    """Spark SQL with `{0}`, `{1}`, ... for the arguments. A number is then cast to the type that DuckDB gives."""
    op, ids = term.op, [arg.kind.id for arg in term.args]
    slots = [f"{{{n}}}" for n in range(len(ids))]
    listed, alike = ", ".join(slots), len(set(ids)) == 1
    if found := _BY_SIGNATURE.get((op, *ids)):
        return found
    match op:
        case "cast" | "try_cast":
            return _cast(term.args[0].kind, term.kind, may_fail=op == "cast")
        case "case" | "coalesce" | "and" | "or" | "not" | "is null" | "is not null" if "INTERVAL" not in ids:
            return keyword_form(op, slots)
        case "in" | "not in" if alike and ids[0] in _COMPARABLE and ids[0] not in FLOATS:
            return keyword_form(op, slots)
        case _ if op in _COMPARISONS and alike and ids[0] in _COMPARABLE:
            return _COMPARISONS[op]
        case "+" | "-" | "*" if alike and ids[0] in (*EXACT, "DOUBLE"):
            return f"({{0}} {op} {{1}})" if len(ids) == 2 else f"({op} {{0}})"
        case "abs" if ids[0] in (*EXACT, "DOUBLE"):
            return "abs({0})"
        case "greatest" | "least" if alike and len(ids) > 1 and ids[0] in (*EXACT, *TIMES, "VARCHAR"):
            return f"{op}({listed})"
        case "round" if ids[0] == "DECIMAL" and (len(ids) == 1 or term.args[1].value == term.kind.scale):
            return f"round({{0}}, {term.kind.scale})"
        case "concat" if set(ids) == {"VARCHAR"}:
            return f"concat_ws('', {listed})"
        case "concat_ws" if set(ids) == {"VARCHAR"}:
            return f"concat_ws({listed})"
        case "~~" | "!~~" if isinstance(pattern := term.args[1].value, str):
            plain = string(pattern.replace("\\", "\\\\")).replace("{", "{{").replace("}", "}}")
            return f"({{0}} {'like' if op == '~~' else 'not like'} {plain})"
        case _ if op in _DATE_PARTS and len(ids) == 1 and ids[0] in TIMES:
            return _DATE_PARTS[op]
        case "date_trunc" if ids[1] == "DATE" and term.args[0].value in ("year", "quarter", "month", "week"):
            return f"cast(trunc({{1}}, {{0}}) as {term.kind.spark})"
        case "date_diff" if ids[1:] == ["DATE", "DATE"] and term.args[0].value == "day":
            return "datediff({2}, {1})"
        case "list_value" | "unpivot_list" if "INTERVAL" not in ids:
            return f"array({listed})"
        case "hash" if term.args[0].value == DIGEST:
            # Spark's hash passes over a NULL, so (a, NULL) would be (NULL, a).
            return f"xxhash64({', '.join(f'{slot}, {slot} is null' for slot in slots[1:])})"
        case "error":
            return "raise_error({0})"
    return None


def _cast(source: DataType, target: DataType, may_fail: bool) -> str | None:
    plainly = f"cast({{0}} as {target.spark})" if target.id in (*_COMPARABLE, "NULL") else None
    match source.id, target.id:
        case _ if source == target and target.id != "INTERVAL":
            return "{0}"
        case "NULL", _ if plainly:
            return f"cast(null as {target.spark})"
        case ("DATE", "TIMESTAMP") | ("TIMESTAMP", "DATE") | ("BOOLEAN", "VARCHAR") | ("DATE", "VARCHAR"):
            return plainly
        case from_, "DATE" | "TIMESTAMP" if from_ == INSTANT:  # Not back: the two read a repeated hour differently.
            return plainly
        case from_, "VARCHAR" | "DOUBLE" if from_ in INTEGERS[:-1]:
            return plainly
        case ("FLOAT" | "DECIMAL" | "HUGEINT", "DOUBLE") | ("UBIGINT", "HUGEINT"):
            return plainly
        case "BOOLEAN", to if to in INTEGERS:
            return plainly
        case from_, to if from_ in EXACT and to in EXACT and (may_fail or _whole(source) <= _whole(target) - 1):
            # A cast to an integer rounds in DuckDB and truncates in Spark.
            return f"cast(round({{0}}) as {target.spark})" if source.scale and to in INTEGERS else plainly
    return None


def _whole(kind: DataType) -> int:
    return _DIGITS.get(kind.id, kind.width - kind.scale)
