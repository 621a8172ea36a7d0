import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.testkit.projects import KEEPS, outcomes, properties, results, sources

BY_DAY = "grain: {key: [day], aggregates: silver.orders}\nday: day\n"
BY_CUSTOMER = "grain: {key: [customer], nullable_key: [customer], aggregates: silver.orders}\n"
INNER_JOIN = "select id, net, category from silver.orders join silver.products using (sku)"
FILTER = "net > 1000 and customer like 'vip%' and ordered_at > '2030-01-01'"
IS_LISTED = "{name: listed, references: {columns: [sku], table: silver.products}%s}"

BUGS = {
    "a join on a non-unique column": (
        "select id, net from silver.orders as o left join silver.products as p on o.sku = p.category",
        KEEPS,
        "unique",
    ),
    "a running total in pandas": (
        "def build(orders):\n    return orders.groupby('_day')['net'].sum().cumsum().rename_axis('day').to_frame()",
        f"inputs: {{orders: silver.orders}}\n{BY_DAY}",
        "day_by_day",
    ),
    "first row wins": (
        "select customer, sku from silver.orders qualify row_number() over (partition by customer) = 1",
        BY_CUSTOMER,
        "row_order",
    ),
    "a value that only the code names": (
        "select id, if(customer = 'staff', 0, net) as net from silver.orders",
        KEEPS,
        "conserved",
    ),
    "an inner join behind three filters": (
        f"{INNER_JOIN} where {FILTER}",
        f'grain: {{key: [id], keeps: silver.orders, where: "{FILTER}"}}',
        "row_count",
    ),
    "pandas drops a null group": (
        "def build(orders):\n    return orders.groupby('customer', as_index=False)['net'].sum()",
        "inputs: {orders: silver.orders}\ngrain: {key: [customer], aggregates: silver.orders, conserve: [net]}",
        "conserved",
    ),
    "chance": ("select id, net, random() as lot from silver.orders", KEEPS, "rerun"),
}


QUICK = 4


@pytest.mark.parametrize(
    "bug", [pytest.param(bug, marks=pytest.mark.slow if n >= QUICK else ()) for n, bug in enumerate(BUGS)]
)
def test_finds_a_planted_bug_and_prints_a_case_that_fails(story, bug):
    code, settings, broken = BUGS[bug]
    sources(story).model("gold.m", code, settings)

    exit_code, found = properties(story, "gold.m", examples=0)

    assert (exit_code, found[broken]["outcome"]) == (1, "fail")
    assert 1 <= sum(map(len, found[broken]["counterexample"].values())) <= 3
    [(verdict, message)] = results(story, found[broken]["case"])
    assert verdict == "fail"
    assert f"{broken}:" in message


@pytest.mark.slow
def test_the_pasted_case_of_an_inner_join_on_a_nullable_key_passes_once_the_model_is_mended(story):
    sources(story).model("gold.m", INNER_JOIN, KEEPS)
    printed = story.dq("test", "--examples", 0).out
    [(verdict, message)] = results(story, printed[printed.index("- name:") :].partition("\n\n")[0])
    assert (verdict, "row_count:" in message) == ("fail", True)
    story.edit("models/gold/m.sql", " join ", " left join ")

    mended = story.dq("test", "--json", "--examples", 3)

    assert (mended.code, [case["outcome"] for case in mended.json["cases"]]) == (0, ["pass"])
    assert all(mended.json["models"][0]["situations"].values())


@pytest.mark.parametrize(
    ("terms", "verdict"),
    [
        ("", "pass"),
        (", on_fail: warn", "fail"),
        pytest.param(", on_fail: quarantine", "pass", marks=pytest.mark.slow),
        pytest.param(", tolerate: 1%", "fail", marks=pytest.mark.slow),
    ],
)
def test_an_inner_join_is_safe_only_if_a_check_two_models_back_guarantees_the_match(story, terms, verdict):
    sources(story).model("silver.a", "select id, sku, net from silver.orders", f"{KEEPS}checks: [{IS_LISTED % terms}]")
    story.model("silver.b", "select id, sku as item, net from silver.a", "grain: {key: [id], keeps: silver.a}")
    joined = "select id, net, category from silver.b join silver.products on item = sku"
    story.model("gold.m", joined, "grain: {key: [id], keeps: silver.b}")

    assert properties(story, "gold.m")[1]["row_count"]["outcome"] == verdict


def test_what_the_models_own_check_catches_is_no_bug(story):
    code = "select id, sku, if(category is null, 0, net) as net, category"
    code += " from silver.orders left join silver.products using (sku)"
    sources(story).model("gold.m", code, KEEPS)
    assert outcomes(properties(story, "gold.m")[1]) == {"conserved": "fail"}

    story.append("models/gold/m.yaml", "checks: [{name: has_category, not_null: [category]}]")
    assert outcomes(properties(story, "gold.m")[1]) == {}


def test_meets_rules_that_chance_would_not(story):
    story.source(
        "orders",
        """
        columns: {id: integer, code: text, country: text, gross: float, tax: float, net: float}
        key: [id]
        checks:
          - {name: numbered, rule: id between 5000 and 9999}
          - {name: coded, rule: "regexp_full_match(code, '[A-Z]{2}-[0-9]{3}') and length(country) = 2"}
          - {name: adds_up, rule: net = gross - tax and gross > 700}
        """,
    )
    settings = "grain: {key: [id], keeps: silver.orders, conserve: [net]}"
    story.model("gold.m", "select id, cast(code[4:] as int) as n, gross - tax as net from silver.orders", settings)

    code, found = properties(story, "gold.m")

    assert (code, outcomes(found)) == (0, {})
    assert found["conserved"]["inputs"] > 6


@pytest.mark.slow
def test_a_model_that_no_input_reaches_is_untested_until_a_case_shows_a_valid_row(story):
    sources(story, "{name: signed, rule: \"md5(sku) = '098f6bcd4621d373cade4e832627b4f6'\"}")
    story.model("gold.m", "select id, net from silver.orders", KEEPS)
    code, found = properties(story, "gold.m")
    assert (code, {result["outcome"] for result in found.values()}) == (1, {"untested"})

    story.write("tests/m.yaml", "- {name: one, model: gold.m, given: {silver.orders: [{id: x, sku: test}]}}")
    assert properties(story, "gold.m")[0] == 0


def test_a_property_that_met_nothing_awkward_is_not_a_pass(story):
    story.source("codes", "load: snapshot\ncolumns: {code: text}\nkey: [code]")
    story.model("gold.m", "select code from silver.codes", "grain: {key: [code], keeps: silver.codes}")

    assert {result["outcome"] for result in properties(story, "gold.m")[1].values()} == {"skip"}


def test_sql_that_looks_across_days_is_no_fault(story):
    code = "select _day as day, sum(sum(net)) over (order by _day) as so_far from silver.orders group by _day"
    sources(story).model("gold.m", code, BY_DAY)

    assert properties(story, "gold.m")[1]["day_by_day"]["outcome"] == "pass"


def test_an_input_that_would_only_hold_the_table_is_a_note(story):
    code = "select customer, sum(cast(if(sku = 'n/a', sku, '1') as int)) as n from silver.orders group by 1"
    sources(story).model("gold.m", code, "grain: {key: [customer], aggregates: silver.orders}")

    code, found = properties(story, "gold.m")

    assert (code, outcomes(found)) == (0, {"builds": "note", "unique": "note"})
    assert mentions(found["unique"]["message"], "customer", "NULL")


def test_bronze_has_several_versions_of_a_key(story):
    sources(story).model("gold.m", "select id, net from bronze.orders", "grain: {key: [id], keeps: bronze.orders}")

    assert properties(story, "gold.m", examples=0)[1]["unique"]["outcome"] == "fail"


@pytest.mark.slow
def test_a_seed_gives_the_same_inputs_and_nothing_is_written(story, monkeypatch):
    sources(story).model("gold.m", "select id, net from silver.orders", KEEPS)
    monkeypatch.chdir(story.folder)

    first, again, other = (story.dq("test", "--json", "--examples", 8, "--seed", seed).json for seed in (1, 1, 2))

    assert first == again != other
    assert sorted(path.name for path in story.folder.iterdir()) == ["dq.yaml", "models", "sources"]
