"""What a Delta reader sees of a table, against the version that dq has on record."""

from collections.abc import Iterator

from dq_assets.core.errors import QueryError
from dq_assets.core.names import TableName
from dq_assets.core.sql import empty
from dq_assets.pipeline.delta_logs import delta_tables
from dq_assets.pipeline.publishing import CATCH_UP, ahead_of_the_state
from dq_assets.pipeline.run_context import Run
from dq_assets.state.verifications import Repair
from dq_assets.state.versions import Version
from dq_assets.storage.delta import DamagedLog, DeltaLog
from dq_assets.storage.snapshot import Snapshot
from dq_assets.verification.findings import Difference
from dq_assets.verification.rows import Sides


def log_differences(served: Version, run: Run) -> Iterator[Difference]:
    for part, snapshot in delta_tables(served).items():
        try:
            log = DeltaLog(run.project.warehouse, part)
            listed, is_misleading = log.files(), log.misdescribes(snapshot)
        except DamagedLog as error:
            yield Difference(str(error), Repair(rewrite_log=True))
            continue
        if log.version and not is_misleading and _gives_the_same_rows(part, listed, snapshot, run):
            continue
        if log.version > served.number:
            yield Difference(ahead_of_the_state(log, served), remedy=CATCH_UP)
        else:
            message = f"the Delta log of {part} does not list the rows of version {served.number}"
            yield Difference(message, Repair(rewrite_log=True))


def _gives_the_same_rows(part: TableName, listed: dict[str, int], snapshot: Snapshot, run: Run) -> bool:
    """After someone has run OPTIMIZE, the log rightly lists other files."""
    if listed == {file.name: file.size for file in snapshot.files}:
        return True
    warehouse, columns = run.project.warehouse, snapshot.columns
    if not listed.items() <= warehouse.folder.sizes(warehouse.path_of(part)).items():
        return False
    paths = [warehouse.locate(part, name) for name in listed]
    seen = run.engine.scan(paths, columns) if paths else empty(columns)
    try:
        return not Sides(run.engine, seen, run.relation(part, snapshot).all(), columns, None).differing_days()
    except QueryError:
        return False
