"""A bound scalar expression, read from a plan and written back in DuckDB's dialect."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from dq_assets.core.sql import Sql, join, literal, name, sql
from dq_assets.engines.spark.translation.kinds import INSTANT, INTEGERS, DataType, Node, NotTranslatable

Evaluate = Callable[[Sql], str | None]
"""Gives the value of a constant expression, as text."""

_RANDOM = ("random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "setseed", "nextval", "currval")
_OPERATORS = {
    "CONJUNCTION_AND": "and",
    "CONJUNCTION_OR": "or",
    "OPERATOR_NOT": "not",
    "OPERATOR_IS_NULL": "is null",
    "OPERATOR_IS_NOT_NULL": "is not null",
    "OPERATOR_COALESCE": "coalesce",
    "OPERATOR_TRY": "try",
    "COMPARE_IN": "in",
    "COMPARE_NOT_IN": "not in",
}


@dataclass(frozen=True)
class Term:
    op: str
    """`column`, `constant`, `sql`, an operator or a function's name."""
    kind: DataType
    args: tuple["Term", ...] = ()
    text: str = ""
    """A column's name in Spark; a constant in DuckDB's dialect; for `sql`, a template over the arguments."""
    value: str | int | None = None
    """Of a constant that is plain text or a whole number."""

    def walk(self) -> Iterator["Term"]:
        yield self
        for arg in self.args:
            yield from arg.walk()


def constant(value: str | int | None, kind: DataType) -> Term:
    return Term("constant", kind, text=sql("cast({v} as {t})", v=value, t=kind.duck), value=value)


def call(op: str, kind: DataType, args: Sequence[Term]) -> Term:
    """Constant if its arguments are."""
    if op == "cast" and args[0].op == "error":
        return replace(args[0], kind=kind)
    term = Term(op, kind, tuple(args))
    if op == "error" or any(arg.op != "constant" for arg in args):
        return term
    plain = op == "cast" and any({kind.id, args[0].kind.id} <= set(family) for family in (INTEGERS, ["VARCHAR"]))
    return Term("constant", kind, text=in_duckdb(term, {}), value=args[0].value if plain else None)


def read(node: Node, columns: Sequence[Term], evaluate: Evaluate) -> Term:
    def each(nodes: Sequence[Node]) -> list[Term]:
        return [read(child, columns, evaluate) for child in nodes]

    match node["expression_class"]:
        case "BOUND_REF":
            return columns[int(node["index"])]
        case "BOUND_COLUMN_REF":  # Left below a table function, whose input is one relation.
            return columns[int(node["binding"]["column_index"])]
        case "BOUND_CONSTANT":
            return read_value(node["value"], DataType.of(node["value"]["type"]))
        case "BOUND_CASE":
            steps = [check[part] for check in node["case_checks"] for part in ("when_expr", "then_expr")]
            return call("case", DataType.of(node["return_type"]), each([*steps, node["else_expr"]]))
        case "BOUND_CONJUNCTION" | "BOUND_OPERATOR" if node["type"] in _OPERATORS:
            kind = DataType.of(node.get("return_type", {"id": "BOOLEAN"}))
            return call(_OPERATORS[node["type"]], kind, each(node["children"]))
        case "BOUND_FUNCTION":
            function, kind = node["qname"]["path"][-1], DataType.of(node["return_type"])
            if function in _RANDOM:
                raise NotTranslatable(
                    f"{function}(), which would differ each time a task is retried,", "Derive it from a key"
                )
            if function == "alias":
                raise NotTranslatable("alias()", "Write the name as text")
            if function == "__cast":
                function = "try_cast" if node["function_data"]["try_cast"] else "cast"
            if node["type"] == "COMPARE_BETWEEN":
                value, low, high = each(node["children"])
                return call("and", kind, [call(">=", kind, [value, low]), call("<=", kind, [value, high])])
            term = call(function, kind, each(node.get("children", ())))
            # The clock is read once, here, and not by each worker.
            return term if node.get("children") or kind.parts else constant(evaluate(Sql(term.text)), kind)
    raise NotTranslatable("a lambda" if "LAMBDA" in node["type"] else node["type"].lower().replace("_", " "))


def read_value(node: Node, kind: DataType) -> Term:
    if node.get("is_null"):
        return constant(None, kind)
    value = node.get("value", "")
    if isinstance(value, dict) and "upper" in value:
        value = (value["upper"] << 64) + value["lower"]
    match kind.id:
        case "LIST":
            items = [read_value(item, kind.parts[0][1]) for item in (value or {}).get("children", ())]
            return call("cast", kind, [call("list_value", kind, items)])
        case "STRUCT" | "TUPLE":
            members = [read_value(item, part) for item, (_, part) in zip(value["children"], kind.parts, strict=True)]
            return call("row", kind, members)
        case "INTERVAL":
            text = literal("{months} months {days} days {micros} microseconds".format(**value))
        case "DECIMAL":
            digits = f"{abs(value):0{kind.scale + 1}}"
            point = len(digits) - kind.scale
            text = literal(f"{'-' * (value < 0)}{digits[:point]}.{digits[point:]}")
        case "DATE":
            text = sql("make_date({days})", days=value)
        case "TIMESTAMP":
            text = sql("make_timestamp({micros})", micros=value)
        case _ if kind.id == INSTANT:
            text = sql("make_timestamptz({micros})", micros=value)
        case "BOOLEAN" | "FLOAT" | "DOUBLE" | "BLOB":
            text = literal(value)
        case _ if kind.id in (*INTEGERS, "VARCHAR", "JSON") or kind.id.endswith(INTEGERS):
            return constant(value, kind)
        case _:
            raise NotTranslatable(f"a constant of type {kind.id}")
    return Term("constant", kind, text=sql("cast({v} as {t})", v=text, t=kind.duck))


def in_duckdb(term: Term, columns: dict[Term, Sql]) -> Sql:
    args, kind = [in_duckdb(arg, columns) for arg in term.args], term.kind.duck
    match term.op:
        case "column":
            return columns[term]
        case "constant":
            return Sql(term.text)
        case "sql":
            return Sql(term.text.replace("{0}", args[0], 1))
        case "cast" | "try_cast":
            return sql("{op}({a} as {t})", op=Sql(term.op), a=args[0], t=kind)
        case "row" | "struct_pack":
            return sql("cast(row({a}) as {t})", a=join(args), t=kind)
        case "case" | "and" | "or" | "not" | "is null" | "is not null" | "in" | "not in" | "coalesce" | "try":
            return Sql(keyword_form(term.op, args))
    called = sql("{f}({a})", f=name(term.op), a=join(args))
    # Bound a second time, its arguments are already widened, and a decimal result would be widened again.
    return sql("cast({c} as {t})", c=called, t=kind) if term.kind.id == "DECIMAL" else called


def keyword_form(op: str, args: Sequence[str]) -> str:
    """What is written with keywords is written alike in both dialects."""
    match op:
        case "case":
            steps = " ".join(f"when {a} then {b}" for a, b in zip(args[:-1:2], args[1::2], strict=True))
            return f"case {steps} else {args[-1]} end"
        case "and" | "or":
            return "(" + f" {op} ".join(args) + ")"
        case "not":
            return f"(not {args[0]})"
        case "is null" | "is not null":
            return f"({args[0]} {op})"
        case "in" | "not in":
            return f"({args[0]} {op} ({', '.join(args[1:])}))"
    return f"{op}({', '.join(args)})"
