"""The project that a walk takes place in: merge, append and snapshot, quarantine, a lookup, and a rule to release."""

from datetime import date, timedelta

from dq_assets_tests.faults.reference import HUGE, Fee, Line, Order, Product

DAYS = [date(2025, 6, 1) + timedelta(n) for n in range(4)]
SKUS = "pqrs"
ROWS = {"orders": Order, "fees": Fee, "products": Product}
COLUMNS = {f"{layer}.{name}": row._fields for name, row in ROWS.items() for layer in ("bronze", "silver")} | {
    "quarantine.orders": Order._fields,
    "silver.lines": Line._fields,
    "quarantine.lines": Line._fields,
    "gold.daily": ("day", "category", "amount"),
    "gold.fees": ("day", "amount"),
}
PARENTS = {f"bronze.{name}": () for name in ROWS} | {f"silver.{name}": (f"bronze.{name}",) for name in ROWS}
PARENTS |= {
    "silver.lines": ("silver.orders", "silver.products"),
    "gold.daily": ("silver.lines",),
    "gold.fees": ("silver.fees",),
}
QUARANTINE = "on_fail: quarantine, tolerate: 100%"


def text_of(file):
    rows = [",".join("" if cell is None else str(cell) for cell in row) for row in file.rows]
    rows += ["far,too,many,cells,for,any,contract"] * (file.fault == "bronze")
    return "\n".join([",".join(file.rows[0]._fields), *rows]).encode()


def write_sources(story, same_path):
    """What the walk delivers to these two is neither a correction nor an export, so they say which it is."""
    story.source(
        "orders",
        f"""
        columns: {{id: text, day: date, sku: text, amount: integer, updated: integer, gone: boolean}}
        key: [id]
        latest_by: updated
        deleted_when: gone
        totals: keep  # A random amount may be the sum of the others, which is asked about.
        event_time: day
        same_path: {same_path}
        checks: [{{name: positive, rule: amount > 0, {QUARANTINE}}}]
        """,
    )
    fees = "load: append\ncolumns: {id: text, day: date, amount: integer}\nkey: [id]\nevent_time: day"
    story.source("fees", f"{fees}\nsame_path: {same_path}")


def lay_out(story):
    story.settings("retain: 1d")
    write_sources(story, "adds")
    story.source("products", "load: snapshot\ncolumns: {sku: text, category: text}\nkey: [sku]")
    write_lines(story)
    story.model(
        "gold.daily",
        "select day, category, sum(amount) as amount from silver.lines group by all",
        f"""
        grain: {{key: [day, category], aggregates: silver.lines, conserve: [amount]}}
        day: day
        checks: [{{name: modest, rule: amount < {HUGE}}}]
        """,
    )
    story.model("gold.fees", "select day, sum(amount) as amount from silver.fees group by day", "grain: {key: [day]}")


def write_lines(story, factor=1, broken=False):
    amount = "no_such_column" if broken else f"amount * {factor}"
    story.model(
        "silver.lines",
        f"select id, day, sku, category, {amount} as amount from silver.orders left join silver.products using (sku)",
        f"""
        grain: {{key: [id], keeps: silver.orders}}
        day: day
        lookups: {{silver.products: [sku]}}
        checks: [{{name: known, references: {{columns: [sku], table: silver.products}}, {QUARANTINE}}}]
        """,
    )
