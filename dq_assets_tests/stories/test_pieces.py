"""A large `merge` source with no event time is kept in pieces, and a night rewrites only those that hold its keys."""

import random
from datetime import date, timedelta

import duckdb
import pytest
from deltalake import DeltaTable

from dq_assets.relations import pieces
from dq_assets_tests.delta_protocol import replay
from dq_assets_tests.story import Story

PIECE = pieces.SMALLEST_PIECE
SOURCE = """
columns: {id: integer, version: integer, plan: text, balance: integer, gone: boolean}
key: [id]
latest_by: version
deleted_when: gone
profile: {on_fail: report}
volume: {on_fail: report}
"""
IN_CREDIT = "checks: [{name: in_credit, rule: balance >= 0, on_fail: quarantine}]"


@pytest.fixture(autouse=True)
def _small_tables_have_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "SMALLEST_TABLE", PIECE)


class Accounts(Story):
    def __init__(self, folder, rows, more=""):
        super().__init__(folder)
        self.source("accounts", SOURCE + more)
        self.nights, self.counting = 0, {}
        self.send([(n, 1, "free", -1 if n % 500 == 499 else n % 90, False) for n in range(rows)])

    @property
    def now(self):
        return f"{date(2025, 6, 2) + timedelta(self.nights)}T04:00"

    def send(self, rows):
        self.nights += 1
        lines = ["id,version,plan,balance,gone", *(",".join(map(str, row)) for row in rows)]
        self.deliver(path := f"accounts/{self.nights}.csv", " / ".join(lines), self.now.replace("T04", "T02"))
        self.counting[f"landing/{path}"] = rows

    def night(self, rows=None, *flags):
        if rows is not None:
            self.send(rows)
        night = self.run(self.now, *flags)
        assert night.code == 0, night.troubles
        return night

    def decide(self, *command):
        output = self.dq(*command, "--reason", "a test", "--now", self.now)
        assert output.code == 0, output.err

    def expected(self):
        latest = {}
        for row in (row for rows in self.counting.values() for row in rows):
            if row[1] >= latest.get(row[0], row)[1]:
                latest[row[0]] = row
        return sorted(row for row in latest.values() if not row[4])

    def files(self, table="silver/accounts"):
        folder = self.folder / "warehouse" / table
        return {folder / name for name in replay(folder / "_delta_log")}

    def delta_rows(self, table="silver/accounts"):
        files = [str(file) for file in self.files(table)]
        query = "select id, version, plan, balance, gone from read_parquet(?) order by all"
        return duckdb.execute(query, [files]).fetchall() if files else []


def test_a_night_writes_as_much_whatever_the_size_of_the_table(tmp_path):
    written = []
    for rows in (5 * PIECE, 50 * PIECE):
        accounts = Accounts(tmp_path / str(rows), rows)
        accounts.night()
        before = accounts.files()

        accounts.night(
            [
                (7, 2, "paid", 1, False),
                (3 * PIECE, 2, "free", 0, True),
                *((rows + n, 1, "free", 0, False) for n in range(98)),
            ]
        )

        assert len(before - accounts.files()) == 2
        assert accounts.delta_rows() == accounts.expected()
        written.append(sum(file.stat().st_size for file in accounts.files() - before))
    assert written[1] < 1.1 * written[0]
    assert DeltaTable(accounts.folder / "warehouse/silver/accounts").protocol().min_reader_version == 1


def test_small_nights_leave_no_trail_of_small_files_and_an_older_version_changes_nothing(tmp_path):
    accounts = Accounts(tmp_path, 10 * PIECE)
    accounts.night()
    for n in range(3):
        accounts.night([(10 * PIECE + n, 1, "free", 0, False)])
    files = accounts.files()

    assert len(files) == 11
    assert accounts.night([(7, 0, "stale", 0, False)]).status("silver.accounts") == "unchanged"
    assert accounts.night([]).status("silver.accounts") == "unchanged"
    assert accounts.files() == files


def test_a_table_in_one_file_is_cut_up_when_an_old_key_first_changes(tmp_path, monkeypatch):
    accounts = Accounts(tmp_path, 3 * PIECE, IN_CREDIT)
    with monkeypatch.context() as patch:
        patch.setattr(pieces, "SMALLEST_TABLE", 10**9)
        accounts.night()
    assert len(accounts.files()) == 1

    accounts.night([(7, 2, "paid", 1, False), (499, 2, "paid", 1, False)])

    assert len(accounts.files()) == 3
    assert accounts.delta_rows() == [row for row in accounts.expected() if row[3] >= 0]


def test_a_row_is_quarantined_when_the_row_that_it_refers_to_is_deleted(tmp_path):
    target = "{columns: [balance], table: silver.accounts, to: [id]}"
    accounts = Accounts(tmp_path, 3 * PIECE, f"checks: [{{name: known, references: {target}, on_fail: quarantine}}]")
    accounts.night()

    accounts.night([(7, 2, "free", 0, True)])

    assert accounts.delta_rows("quarantine/accounts") == [row for row in accounts.expected() if row[3] in (-1, 7)]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_any_nights_leave_the_table_and_its_readers_as_a_plain_reference_has_them(tmp_path, seed):
    dice, accounts = random.Random(seed), Accounts(tmp_path, 12 * PIECE, IN_CREDIT)
    accounts.source("visits", "columns: {id: integer, day: date}\nkey: [id]\nevent_time: day")
    visited = [*range(0, 12 * PIECE, 3000), 499, 20_499, 12 * PIECE + 1]
    accounts.deliver("visits/1.csv", " / ".join(["id,day", *(f"{n},2025-05-{1 + n % 28:02}" for n in visited)]))
    accounts.model("gold.total", "select sum(balance) as balance from silver.accounts", "grain: {key: [balance]}")
    accounts.model(
        "gold.visits",
        "select id, v.day, a.balance from silver.visits as v left join silver.accounts as a using (id)",
        "grain: {key: [id], keeps: silver.visits}\nday: day\nlookups: {silver.accounts: [id]}",
    )

    def compare():
        expected = accounts.expected()
        balances = {row[0]: row[3] for row in expected if row[3] >= 0}
        assert accounts.delta_rows() == [row for row in expected if row[3] >= 0]
        assert accounts.delta_rows("quarantine/accounts") == [row for row in expected if row[3] < 0]
        assert accounts.rows("gold.total") == [(sum(balances.values()),)]
        assert accounts.rows("gold.visits", "id, balance") == [(n, balances.get(n)) for n in sorted(visited)]

    accounts.night()
    for event in [None, *dice.sample([None, "reject", "rollback", "refresh"], 4), None]:
        keys = {*dice.sample(visited, 4), 12 * PIECE + dice.randrange(5)}
        versions = [accounts.nights + 1, accounts.nights + 1, accounts.nights, 0]
        accounts.night([(n, dice.choice(versions), "paid", dice.choice([-5, 3, 8]), dice.random() < 0.2) for n in keys])
        compare()
        if event == "reject":
            accounts.decide("reject", path := dice.choice(list(accounts.counting)[1:]))
            del accounts.counting[path]
        elif event == "rollback":
            served = accounts.delta_rows()
            accounts.night([(3000, 99, "paid", 77, False)])
            accounts.decide("rollback", "silver.accounts")
            assert accounts.delta_rows() == served
            accounts.decide("release", "silver.accounts")
        if event:
            accounts.night(None, *["--full-refresh"] * (event == "refresh"))
            compare()
