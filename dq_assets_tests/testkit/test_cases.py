import os
import subprocess
import sys
from datetime import UTC
from textwrap import dedent

import pytest

from dq_assets.project.yaml_file import YamlFile
from dq_assets.testkit.results import mismatches
from dq_assets.testkit.wording import as_yaml
from dq_assets_tests.testkit.projects import KEEPS, results, sources

TOTALS = "grain: {key: [customer], aggregates: silver.lines}\n"
IN_PANDAS = "def build(lines):\n    return lines.groupby('customer', as_index=False, dropna=False)['net'].sum()"


@pytest.fixture
def project(story):
    sources(story, "{name: known, not_null: [customer]}")
    lines = "select id, _day as day, ordered_at, upper(customer) as customer, net, [sku] as skus from silver.orders"
    story.model("silver.lines", lines, KEEPS)
    story.model("gold.totals", "select customer, sum(net) as net from silver.lines group by 1", TOTALS)
    story.model("gold.frame", IN_PANDAS, TOTALS + "inputs: {lines: silver.lines}")
    return story


def case(given, expect, model="gold.totals", table="silver.lines"):
    return f"- name: a case\n  model: {model}\n  given:\n    {table}: {given}\n  expect: {expect}\n"


@pytest.mark.parametrize("model", ["gold.totals", "gold.frame"])
def test_compares_only_the_named_columns_in_any_order(project, model):
    given = "[{customer: NO, net: 0.1}, {customer: NO, net: 0.2}, {customer: 007, net: 4}]"

    assert results(
        project,
        case(given, "[{customer: NO, net: 0.30}, {customer: 007}]", model),
        case(given, "[{customer: NO, net: 0.31}, {customer: 007}]", model),
        case(given, "[{customer: NO}]", model),
        case("[]", "[]", model),
    ) == [("pass", ""), ("fail", "1 row differs, of 2"), ("fail", "expected 1 row and got 2"), ("pass", "")]


def test_a_source_rows_day_follows_its_event_time_in_the_projects_zone(project):
    given = "[{id: a, customer: b, sku: c, ordered_at: 2025-06-03T02:30:00Z}]"
    expect = "[{day: 2025-06-02, ordered_at: 2025-06-02 22:30, skus: [c], net: null}]"

    assert results(project, case(given, expect, "silver.lines", "silver.orders")) == [("pass", "")]


def test_reports_a_fixture_that_has_drifted(project):
    drifted = {
        case("[{customer: a, nett: 1}]", "[]"): "line 4: silver.lines has no column `nett`. Did you mean `net`?",
        case("[{customer: a, net: 0.004}]", "[]"): "silver.lines.net: `0.004` is not a decimal(12,2)",
        case("[{customer: a, day: 10-03-24}]", "[]"): "`10-03-24` is not a date",
        case("[{net: 1}]", "[]"): "no value for customer, which the model reads and which is never NULL",
        case("[{net: 1}]", "[]", "gold.frame"): "no value for customer",
        case("[{customer: a}]", "[{gross: 1}]"): "gold.totals has no column `gross`",
        case("[]", "[]", table="silver.orders"): "gold.totals reads silver.lines, and not silver.orders",
    }

    found = results(project, *drifted, case("[{customer: a}]", "[{net: null}]"))

    assert found.pop() == ("pass", "")
    for (verdict, message), expected in zip(found, drifted.values(), strict=True):
        assert verdict == "drifted"
        assert expected in message


def test_shows_the_rows_that_differ(project):
    project.write(
        "tests/totals.yaml", case("[{customer: a, net: 5}, {customer: b, net: 1}]", "[{customer: a, net: 4}]")
    )

    output = project.dq("test", "--select", "gold.totals", "--examples", 0)

    assert output.code == 1
    assert "a case (tests/totals.yaml, line 1)" in output.out
    assert (
        dedent("""
        expected 1 row and got 2
                      customer  net
          - expected  a         4
          + actual    a         5.00
                                ^^^
          + actual    b         1.00
        """)
        in output.out
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("name: x", "line 1: write a list of cases"),
        (case("[]", "[]", "gold.total"), "line 2: there is no model gold.total. Did you mean `gold.totals`?"),
        (case("[]", "[]").replace("expect", "expected"), "line 5: unknown key `expected`. Did you mean `expect`?"),
        (case("[]", ""), "line 5: `expect` is empty"),
        (case("[a]", "[]"), "line 4: `silver.lines: a`: should be a mapping"),
    ],
)
def test_refuses_a_malformed_file(project, text, complaint):
    project.write("tests/cases.yaml", text)

    output = project.dq("test")

    assert output.code == 2
    assert f"tests/cases.yaml, {complaint}" in output.err


def test_a_vague_expected_row_leaves_the_exact_one_its_match():
    actual = [{"a": 1, "b": 1}, {"a": 1, "b": 2}]

    assert mismatches([{"a": 1}, {"a": 1, "b": 1}], actual) == []
    assert len(mismatches([{"b": 1}, {"b": 1}], actual)) == 1


def test_one_row_too_few_among_many_that_are_alike():
    assert len(mismatches([{"a": 1}] * 1500, [{"a": 1}] * 1499)) == 1


def test_a_printed_row_reads_back_as_it_was(tmp_path):
    row = {"emoji": "😀", "lines": "a\nb\u2028", "word": "null", "list": ["a", None, "null"], "nothing": None}
    (tmp_path / "row.yaml").write_text(as_yaml(row, UTC), encoding="utf-8")

    assert YamlFile(tmp_path / "row.yaml", tmp_path).data == row


@pytest.mark.slow
def test_pytest_runs_the_same_cases_and_properties(story):
    sources(story).model("gold.m", "select id, net from silver.orders", KEEPS)
    right, wrong = (case("[{id: a, net: 1}]", f"[{{net: {n}}}]", "gold.m", "silver.orders") for n in (1, 2))
    story.write("tests/m.yaml", right + wrong)
    story.write("elsewhere/tests/other.yaml", "not: a case")

    command = [sys.executable, "-m", "pytest", "-q", "-p", "dq_assets.testkit.pytest_plugin"]
    only_ours = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=story.folder, env=only_ours, capture_output=True, text=True, check=False)

    assert "1 failed, 2 passed" in done.stdout
    assert "- expected" in done.stdout
