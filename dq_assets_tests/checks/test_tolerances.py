"""Where the checks of totals draw their lines, from the numbers alone."""

from collections import Counter
from datetime import date
from decimal import Decimal
from math import inf, nan
from types import SimpleNamespace

import pytest

from dq_assets.checks.kinds.conserved import Total
from dq_assets.checks.kinds.reconcile import Reconcile, Tie
from dq_assets.checks.kinds.reconcile.comparison import Pair
from dq_assets.checks.kinds.row_count import compare
from dq_assets.core.results import Numbers
from dq_assets_tests.messages import mentions

MONDAY, TUESDAY = date(2025, 6, 2), date(2025, 6, 3)
TIE = {"with": "silver.erp", "measure": "net"}


@pytest.mark.parametrize(
    ("rows_in", "rows_out", "if_kept", "otherwise"),
    [(5, 5, [], []), (5, 4, ["5 4"], []), (5, 6, ["5 6"], []), (5, 0, ["5 0"], ["5 0"]), (0, 5, ["0 5"], [])],
)
def test_a_kept_grain_has_the_same_count_and_any_other_keeps_its_days(rows_in, rows_out, if_kept, otherwise):
    sides = [{MONDAY: 1} | ({TUESDAY: rows} if rows else {}) for rows in (rows_in, rows_out)]

    assert [[finding.value for finding in compare(*sides, keeps)] for keeps in (True, False)] == [if_kept, otherwise]


@pytest.mark.parametrize(
    ("one", "other", "equal"),
    [
        (Total(10**12, 1e12), Total(10**12 + 1, 1e12), False),
        (Total(Decimal("1.50"), 1.5), Total(Decimal("1.5"), 1.5), True),
        (Total(Decimal("0.3"), 0.3), Total(0.1 + 0.2, 0.3), True),
        (Total(1e6, 1e6), Total(1e6 + 0.01, 1e6), False),
        (Total(1e-10, 2000), Total(), True),
        (Total(0.0), Total(), True),
        (Total(inf, inf), Total(1.0, 1), False),
        (Total(nan, nan), Total(nan, nan), False),
    ],
)
def test_only_floats_are_conserved_to_rounding(one, other, equal):
    assert one.equals(other) == other.equals(one) == equal


@pytest.mark.parametrize(
    ("ours", "theirs", "gap"),
    [
        (99, 100, 0.01),
        (-101.0, Decimal(-100), 0.01),
        (10**12 + 1, 10**12, 1e-12),
        (1e12 + 1, 10**12, 0),
        (1e-9, 0, 0),
        (2e-9, 0, inf),
        (None, 0, inf),
        (0, None, inf),
        (nan, 1, inf),
        (1, nan, inf),
    ],
)
def test_a_gap_is_a_share_of_theirs(ours, theirs, gap):
    assert Pair(None, (), ours, theirs).gap == gap


@pytest.mark.parametrize("wrong", [{"by": ["a"], "to": ["a", "b"]}, {"days": 3, "settles": 3}])
def test_a_tie_that_could_judge_nothing_is_refused(wrong):
    with pytest.raises(ValueError, match=f"`{list(wrong)[-1]}`"):
        Tie.model_validate(TIE | wrong)


def reconciled(*pairs, tolerance="1%"):
    groups = Counter(pair.day for pair in pairs)
    totals = {pair.day: (groups[pair.day], pair.ours, pair.theirs) for pair in pairs}
    check = Reconcile.model_validate({"name": "erp", "reconcile": TIE | {"by": ["shop"], "tolerance": tolerance}})
    return check.verdict(SimpleNamespace(by_day=lambda: totals, unequal=lambda: list(pairs)), ["shop"])


def test_a_total_on_the_tolerance_passes_and_the_newest_day_is_plotted():
    verdict = reconciled(*(Pair(date(2025, 6, day), ("a",), 50, 50) for day in (1, 2)), Pair(TUESDAY, ("a",), 101, 100))

    assert (verdict.findings, verdict.numbers) == ((), Numbers(101, 100, 99, 101))
    assert mentions(verdict.summary, "3 totals", "2025-06-01", "2025-06-03", "1%", "silver.erp")
    assert reconciled().skipped


def test_a_tolerance_forgives_the_rounding_of_floats_and_nothing_more():
    assert not reconciled(Pair(MONDAY, ("a",), 0.1 + 0.2, 0.3), tolerance="0%").findings
    assert not reconciled(Pair(MONDAY, ("a",), 1.01, 1.0)).findings
    assert reconciled(Pair(MONDAY, ("a",), 101 * 10**7 + 1, 10**9)).findings


def test_the_newest_failing_total_leads():
    lost, off = Pair(None, ("b",), None, 5, in_ours=False), Pair(MONDAY, ("a",), 10101, 10000)

    verdict = reconciled(off, lost, Pair(TUESDAY, ("a",), 1, 1))

    assert [finding.message for finding in verdict.findings] == [
        "shop=b: no rows here, and silver.erp has 5",
        "shop=a on 2025-06-02: net is 10,101, and silver.erp has 10,000 (off by 1.01%, allowed 1%)",
    ]
    assert (verdict.passed_records, verdict.failed_records, verdict.numbers.expected) == (1, 2, 5)
    assert verdict.sample[1] == {"day": "2025-06-02", "shop": "a", "ours": 10101, "theirs": 10000}


def test_a_release_outlasts_the_last_digits_of_a_float():
    one, other = (reconciled(Pair(MONDAY, ("a",), ours, None, in_theirs=False)) for ours in (0.1 + 0.2, 0.3))

    assert one.findings == other.findings
    assert (one.findings[0].message.endswith("has no rows"), one.numbers) == (True, Numbers(0.1 + 0.2))


def test_totals_too_many_to_list_still_block():
    verdict = reconciled(*(Pair(MONDAY, (str(n),), 2, 1) for n in range(1002)))

    assert (len(verdict.findings), len(verdict.sample)) == (1001, 10)
    assert verdict.findings[-1].message.startswith("2 more totals")
