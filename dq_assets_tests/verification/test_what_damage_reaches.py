"""Rows that were read from a damaged file must not outlast its repair, or pass for verified."""

import pytest
from deltalake import DeltaTable

from dq_assets.pipeline import publishing
from dq_assets_tests.verification.small_shop import incidents, verify
from dq_assets_tests.verification.test_damage_and_more import NEXT, Books

pytestmark = pytest.mark.slow


def with_teams(folder, lookup=None):
    books = Books(folder)
    columns = "columns: {who: text, team: text, since: timestamp}"
    books.source("teams", f"{columns}\nkey: [who]\nload: merge\nlatest_by: since\nversions: true")
    books.deliver("teams/1.csv", "who,team,since / ann,Xqzw,2025-05-02 10:00:00")
    if lookup:
        code = f"select id, day, team from silver.orders left join {lookup} as teams using (who)"
        books.model("gold.kept", code, "grain: {key: [id], keeps: silver.orders}\nday: day\nhistory: keep")
    assert books.run("2025-06-03T05:00").code == 0
    books.send(3, ("d", "2025-06-03", "ann", 40))
    return books


def test_the_repair_of_bronze_reaches_the_versions_of_its_records(tmp_path):
    books = with_teams(tmp_path)
    books.rot("bronze.teams")
    books.deliver("teams/2.csv", "who,team,since / ann,red,2025-06-03 10:00:00", "2025-06-04T02:00")

    assert books.run(NEXT).code == 0

    assert books.rows("silver.teams_history", "team") == [("Xqzw",), ("red",)]


@pytest.mark.parametrize("shares", ["", "verify: {every: never}"])
@pytest.mark.parametrize("lookup", ["silver.teams", "(from silver.teams_history where valid_to is null)"])
def test_a_merge_passes_no_damaged_row_into_a_lookup_of_kept_history(tmp_path, lookup, shares):
    books = with_teams(tmp_path, lookup)
    books.settings(shares)
    books.rot("bronze.teams")
    books.deliver("teams/2.csv", "who,team,since / ann,red,2025-05-01 10:00:00", "2025-06-04T02:00")

    assert books.run(NEXT).code == bool(shares)
    assert ("d", "Xqzv") not in books.rows("gold.kept", "id, team")

    assert books.run("2025-06-04T05:00").code == 0
    assert books.rows("gold.kept", "id, team")[-1] == ("d", "Xqzw")


def test_a_night_does_not_read_through_the_bronze_files_that_its_merge_passes_over(tmp_path, monkeypatch):
    books, read, digest_of = with_teams(tmp_path, "silver.teams"), [], publishing.digest_of
    books.settings("verify: {every: never}")
    [old] = books.files("bronze.teams")
    books.deliver("teams/2.csv", "who,team,since / cy,red,2025-06-03 10:00:00", "2025-06-04T02:00")
    monkeypatch.setattr(publishing, "digest_of", lambda folder, path: read.append(path) or digest_of(folder, path))

    assert books.run(NEXT).code == 0

    assert read and f"bronze/teams/{old.name}" not in read


def test_a_table_that_agrees_with_a_damaged_input_is_not_verified(tmp_path):
    books = Books(tmp_path)
    books.rot("silver.orders")
    books.model("gold.names", "select id, who from silver.orders", "grain: {key: [id]}")
    books.run("2025-06-03T05:00", "--select", "gold.names")

    assert verify(books, "--select", "gold.names").code == 1

    assert verify(books, "--select", "gold.names", "--repair").code == 0
    assert books.rows("gold.names") == [("a", "ann"), ("b", "Xqzw"), ("c", "cy")]


def test_the_share_reads_the_log_of_a_table_that_is_published_every_night(tmp_path):
    books = Books(tmp_path)
    books.edit("warehouse/bronze/orders/_delta_log/00000000000000000000.json", 'Records\\": 3', 'Records\\": 2')
    books.send(3, ("d", "2025-06-03", "ann", 40))

    assert books.run(NEXT).code == 0

    actions = DeltaTable(tmp_path / "warehouse/bronze/orders").get_add_actions(flatten=True)
    assert sum(actions.column("num_records").to_pylist()) == 4
    assert incidents(books) == [("bronze.orders", "verify", "warn", "resolved")]


def test_a_spare_state_that_is_damaged_too_is_not_offered(tmp_path):
    books = Books(tmp_path)
    for file in (tmp_path / "warehouse/_dq").glob("state*.sqlite"):
        file.write_bytes(file.read_bytes()[:5000])

    refused = books.dq("verify", "--repair")

    assert refused.code and refused.err.strip().endswith("Restore it from a backup.")
