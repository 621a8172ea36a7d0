"""One model through the gate: what is published, what is only noted, and what is left on disk."""

import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from unittest.mock import Mock, call

import pytest

from dq_assets.app.commands.run import open_run
from dq_assets.core.decisions import Rollback
from dq_assets.core.errors import DqError
from dq_assets.core.listener import Listener
from dq_assets.core.names import TableName
from dq_assets.core.watermarks import Watermarks
from dq_assets.pipeline import publishing
from dq_assets.pipeline.build_table import build_table
from dq_assets.pipeline.builders.build import Build, StagedFiles
from dq_assets.pipeline.builders.staged import BuiltRows, assemble
from dq_assets.pipeline.delta_target import DeltaTarget
from dq_assets.pipeline.planning.plan import Correction, Request
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.project.project import Project
from dq_assets.state.versions import Snapshots, Version
from dq_assets.storage.delta import DeltaLog
from dq_assets.storage.snapshot import Snapshot
from dq_assets_tests.story import Story

GOLD, NOW = TableName("gold.t"), datetime(2025, 6, 3, 9, tzinfo=UTC)
SETTINGS = """
grain: {key: [id], keeps: silver.sales}
day: day
checks: [{name: small, rule: n < 100}, {name: positive, rule: n > 0, on_fail: quarantine, tolerate: 50%}]
"""


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    story = Story(tmp_path_factory.mktemp("gate"))
    story.source("sales", "columns: {id: text, day: date, n: integer}\nkey: [id]\nevent_time: day")
    story.model(GOLD, "select id, day, n + 0 as n from silver.sales", SETTINGS)
    story.deliver("sales/1.csv", "id,day,n / a,2025-06-01,1 / b,2025-06-02,2 / c,2025-06-02,-9")
    assert GOLD in story.run().published
    return story.folder


@pytest.fixture
def sales(loaded, tmp_path):
    return Story(shutil.copytree(loaded, tmp_path / "project"))


def opened(story, formula="n + 0", now=NOW, **options):
    """A run, after giving the model that formula for `n`."""
    story.edit("models/gold/t.sql", "n + 0", formula)
    return open_run(Project.load(story.folder), now, **options)


def build(run):
    """Whatever the result, it is recorded once, and no file is left that no version has."""
    last, warehouse = run.state.results.last_id(), run.project.warehouse
    result = build_table(run.project.tables[GOLD], run)

    assert [recorded.result for recorded in run.state.results.after(last)] == [result] == [run.results[GOLD]]
    assert run.served(GOLD).provenance == run.state.versions.latest(GOLD).provenance
    versions = [run.state.versions.get(GOLD, number + 1) for number in range(result.version)]
    on_disk = {str(file.relative_to(warehouse.home)) for file in warehouse.home.glob("*/t/*.parquet")}
    assert on_disk == {file for version in versions for file in publishing.files_of(warehouse, version)}
    return result


@pytest.mark.parametrize(
    ("formula", "status", "version", "changed"),
    [
        ("n * 1", "unchanged", 1, set()),
        ("if(id = 'b', 3, n)", "published", 2, {"2025-06-02"}),
        ("if(id = 'c', -8, n)", "published", 2, set()),
        ("n::integer", "published", 2, {"2025-06-01", "2025-06-02"}),
        ("n * 100", "held", 1, set()),
    ],
)
def test_a_version_is_made_only_for_rows_that_differ_and_pass(sales, formula, status, version, changed):
    with opened(sales, formula) as run:
        result, served = build(run), run.state.versions.latest(GOLD)

        assert (result.status, result.version, served.number) == (status, version, version)
        assert (result.days_written, served.snapshots.changed_since(1)) == (2 * (status == "published"), changed)
        assert (served.provenance.fingerprint == run.project.tables[GOLD].fingerprint) == (status != "held")
        assert not served.correction


@pytest.mark.parametrize(("committed", "status", "version"), [(False, "failed", 1), (True, "published", 2)])
def test_an_error_while_publishing_fails_the_table_only_if_it_came_before_the_commit(
    sales, monkeypatch, committed, status, version
):
    commit = publishing.DeltaLog.commit

    def once_badly(*arguments):
        monkeypatch.undo()
        if committed:
            commit(*arguments)
        raise DqError("the answer was lost")

    with opened(sales, "n * 2") as run:
        monkeypatch.setattr(publishing.DeltaLog, "commit", once_badly)
        result = build(run)

        assert (result.status, result.version, run.state.versions.proposed()) == (status, version, [])


def test_a_day_that_is_asked_for_is_published_and_the_others_keep_their_quarantine(sales):
    listener, request = Mock(Listener), Request(days={GOLD: frozenset({date(2025, 6, 1)})})

    with opened(sales, request=request, listener=listener) as run:
        result, snapshots = build(run), run.served(GOLD).snapshots

    assert (result.days_written, snapshots.changed_since(1), snapshots.quarantined.rows) == (1, {"2025-06-01"}, 1)
    assert listener.mock_calls[-3:] == [
        call.working(GOLD, "checking", 0, 0),
        call.working(GOLD, "publishing", 0, 0),
        call.finished(result),
    ]


def test_a_day_that_an_edit_leaves_out_goes_with_its_quarantine_and_is_news_downstream(sales):
    sales.append("models/gold/t.yaml", "loss: {on_fail: report}")
    sales.edit("models/gold/t.sql", "silver.sales", "silver.sales where id = 'a'")
    sales.edit(
        "models/gold/t.yaml", ", keeps: silver.sales}\nday: day", ", keeps: silver.sales, where: id = 'a'}\nday: day"
    )

    with opened(sales, "n::integer") as run:
        result, snapshots = build(run), run.served(GOLD).snapshots

    assert (result.rows, snapshots.quarantined.rows) == (1, 0)
    assert "2025-06-02" in snapshots.changed_since(1)


def test_what_a_new_check_finds_in_history_is_recorded_though_no_row_changes(sales):
    tie = "{name: tie, reconcile: {with: silver.sales, measure: {ours: n, theirs: n + 1}}}"
    sales.edit("models/gold/t.yaml", "checks: [", f"checks: [{tie}, ")

    with opened(sales, now=NOW + timedelta(30)) as run:
        assert build(run).status == "unchanged"
        [decision] = run.state.decisions.about(GOLD)

    assert (decision.kind, decision.accepted[-1].day) == ("first_load", date(2025, 6, 1))


def test_a_source_that_is_rolled_back_still_archives_what_lands(sales):
    bronze = TableName("bronze.sales")
    sales.deliver("sales/2.csv", "id,day,n / d,2025-06-02,4")

    with opened(sales) as run:
        for table in (bronze, GOLD):
            run.state.decisions.add(Rollback(table, "sales", NOW, "wrong"))
            assert build_table(run.project.tables[table], run).status == "held"

    assert len(list(sales.folder.glob("warehouse/archive/sales/*"))) == 2


def assembled(run, built, table=None, provenance=None, correction=None):
    plan = plan_for(table or run.project.tables[GOLD], run.record, run.now, run.request, correction)
    return assemble(Build(plan, run, StagedFiles(GOLD, run)), built, provenance or plan.served.provenance)


def test_no_new_rows_may_empty_the_table_or_be_asked_for_but_a_correction_moves_nothing_on(sales):
    with opened(sales) as run:
        served, sales_table = run.served(GOLD), TableName("silver.sales")
        nothing = served.snapshots.rows.with_files(())

        assert assembled(run, BuiltRows(nothing, (), whole=True)).snapshots.rows.rows == 0
        ahead = replace(served.provenance, watermarks=Watermarks(*[date(2025, 7, 1)] * 3))
        corrected = assembled(
            run, None, provenance=ahead, correction=Correction({sales_table: run.served(sales_table)})
        )
        assert corrected.provenance.watermarks == served.provenance.watermarks

        assert not assembled(run, BuiltRows(nothing, (), whole=False)).is_new
        run = replace(run, request=Request(days={GOLD: frozenset({date(2025, 5, 1)})}))
        assert assembled(run, BuiltRows(nothing, ["2025-05-01"], whole=False)).is_new


def test_an_empty_table_is_published_again_when_its_columns_change(sales):
    with opened(sales) as run:
        run.record.versions[GOLD] = Version(GOLD, 1, Snapshots(Snapshot({"n": "BIGINT"})))
        table = replace(run.project.tables[GOLD], checks=())

        assert assembled(run, BuiltRows(Snapshot({"n": "DOUBLE"}), (), whole=True), table).is_new


def test_staging_changes_nothing_that_the_run_or_a_reader_sees(sales):
    with opened(sales, "n * 2") as run:
        target = DeltaTarget([replace(run.project.tables[GOLD], together=(GOLD,))], run)
        with target.resources:
            target.stage()

        assert (target.view.served(GOLD).number, run.served(GOLD).number) == (2, 1)
        assert DeltaLog(run.project.warehouse, GOLD).version == run.state.versions.latest(GOLD).number == 1
        target.discard()
        assert build(run).version == 2

    assert sales.rows(GOLD, "n") == [(2,), (4,)]
