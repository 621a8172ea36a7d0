"""Note the deliveries that hold a silver table, so that neither its history nor a rejection brings them to readers."""

from dataclasses import replace

from dq_assets.checks.kinds.unique import Unique
from dq_assets.core.decisions import Release, of_kind
from dq_assets.core.deliveries import Hold
from dq_assets.core.results import Status, TableResult
from dq_assets.core.settings import fingerprint
from dq_assets.pipeline.planning.timeline import DeliveryTimeline
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Silver


def note_verdict(result: TableResult, run: Run) -> None:
    if not (table := run.project.source_silver(result.table)):
        return
    # `unique` names a delivery that can never pass, so those that came with it are not in doubt.
    in_doubt = result.status is Status.HELD and any(c.blocks and c.kind != Unique.kind for c in result.checks)
    if not (result.status.ok or in_doubt):
        return
    holds = run.state.deliveries.holds()
    unsettled = [hold for hold in holds if hold.passed_with is None]
    if result.status.ok and not unsettled:
        return
    ids = {delivery.id for delivery in run.record.deliveries(table.inputs[0])}
    own = [hold for hold in unsettled if hold.newest in ids]
    updated = _settled(table, own, run) if result.status.ok else _with_tonight(table, own, run)
    if updated != own:
        run.state.deliveries.set_holds([*(hold for hold in holds if hold not in own), *updated])


def _with_tonight(table: Silver, holds: list[Hold], run: Run) -> list[Hold]:
    """Of snapshots, only the newest is judged. A merge's first load is all of its past, and stays."""
    served, loads = run.served(table.name), run.served(table.inputs[0]).provenance.bronze.loads
    offered = {load.content: load.rank for load in loads}
    fresh = [rank for content, rank in offered.items() if served.provenance.silver.taken_in.get(content) != rank]
    if table.source.load_traits.whole_table:
        timeline = DeliveryTimeline(
            table.source, table.calendar, run.record.deliveries(table.inputs[0]), offered, loads
        )
        blamed = [delivery for delivery in timeline.newest_snapshot() if delivery in fresh]
    else:
        blamed = fresh if served.number else []
    blamed = [delivery for delivery in blamed if all(delivery not in hold.deliveries for hold in holds)]
    terms = _terms(table, run)
    holds = [replace(hold, terms=terms) for hold in holds]
    return [*holds, Hold(tuple(blamed), max(offered.values()), terms)] if blamed else holds


def _settled(table: Silver, holds: list[Hold], run: Run) -> list[Hold]:
    """A merge or an append that passes after a release or an edit has accepted the held deliveries as they are."""
    newest = max(run.served(table.name).provenance.silver.taken_in.values(), default=0)
    if not table.source.load_traits.whole_table:
        holds = [hold for hold in holds if hold.terms == _terms(table, run)]
    settled = (replace(hold, passed_with=newest) for hold in holds)
    return [hold for hold in settled if hold.overtaken_by]


def _terms(table: Silver, run: Run) -> str:
    releases = len(of_kind(run.record.decisions(table.name), Release))
    return fingerprint(table.fingerprint, table.checks, releases)
