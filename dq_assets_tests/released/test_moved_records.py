"""What 2.0.0 kept in `bookmarks`, or in one flat record, is whole in the tables and classes that it has now."""

import json
from contextlib import closing
from datetime import UTC, date, datetime

from dq_assets.core.decisions import Rollback
from dq_assets.core.deliveries import Hold
from dq_assets.core.names import TableName
from dq_assets.core.results import Status, TableResult
from dq_assets.state import schema
from dq_assets.state.copying import scratch_copy
from dq_assets.state.encoding import from_json, to_json
from dq_assets.state.renaming import rename_records
from dq_assets.state.results import Recorded
from dq_assets.state.sqlite import SQLite
from dq_assets.state.store import State
from dq_assets.state.versions import Pending

SILVER, AT = TableName("silver.orders"), datetime(2025, 6, 3, tzinfo=UTC)
HELD = {
    "holds": [
        {"deliveries": [3, 4], "newest": 4, "terms": "a", "passed_with": 6},
        {"deliveries": [7], "newest": 7, "terms": "b"},
    ]
}
BOOKMARKS = {
    "held deliveries": json.dumps(HELD),
    "erasing": "bronze.orders",
    "purge publish.mart": "yes",
    "purge publish.purged": "",
    "results": "12",
}


def as_2_0_left_it(state, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:4])
        patch.setattr(schema, "FORMAT", 4)
        schema.migrate(state.db)
    state.db.execute_many("insert into bookmarks values (?, ?)", list(BOOKMARKS.items()))
    basis = json.dumps({"fingerprint": "f", "places": {"abc": 3}, "successions": [], "parts": ["abc"]})
    state.db.execute("insert into versions values (?, 1, ?, 0, null, '{}', ?)", SILVER, AT.isoformat(), basis)
    return state


def assert_whole(state):
    assert state.deliveries.holds() == [Hold((3, 4), 4, "a", 6), Hold((7,), 7, "b")]
    assert (state.erasures.left_to("erase"), state.erasures.left_to("purge")) == ({"bronze.orders"}, {"publish.mart"})
    assert state.db.execute("select name from bookmarks") == [("results",)]
    silver = state.versions.latest(SILVER).provenance.silver
    assert (silver.taken_in, silver.replacements, silver.parts, silver.accounts) == ({"abc": 3}, (), ("abc",), None)


def test_they_outlast_the_migration_a_copy_and_a_rename(tmp_path, monkeypatch):
    with closing(as_2_0_left_it(State(SQLite(tmp_path)), monkeypatch)) as state:
        state.upgrade()
        assert_whole(state)
        with closing(scratch_copy(state, tmp_path / "copy")) as copy:
            assert_whole(copy)

        rename_records(state, TableName("bronze.orders"), TableName("bronze.sales"), offset=0)

        assert state.erasures.left_to("erase") == {"bronze.sales"}


def test_a_version_that_is_pending_keeps_the_kind_of_its_decision():
    recorded = Recorded("run", "prod", date(2025, 6, 2), AT, TableResult(SILVER, Status.HELD, 4, None))
    pending = Pending(recorded, Rollback(SILVER, "sales", AT, "wrong", replaced=3, restored=2))

    assert json.loads(to_json(pending))["decision"]["kind"] == "rollback"
    assert from_json(Pending, to_json(pending)) == pending
