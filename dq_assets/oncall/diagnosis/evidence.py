"""What there is to know about a failure: its rows, the deliveries, the lineage, the run and the commits."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median

from dq_assets.core.incidents import Failure
from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult
from dq_assets.oncall.context import OnCallContext

GIT_SECONDS = 1


@dataclass(frozen=True)
class NewFile:
    source: TableName
    path: str
    landed: datetime
    size: int
    usual_size: float | None
    """Of the deliveries before it."""


@dataclass(frozen=True)
class Evidence:
    failure: Failure
    last_passed: datetime | None
    upstream: tuple[TableName, ...]
    files: tuple[NewFile, ...]
    """Delivered to the sources upstream since it last passed, newest first."""
    run: tuple[TableResult, ...]
    """What the same run made of the table, and of those upstream."""
    commits: tuple[str, ...] | None
    """Those that touched these tables since it last passed. None if that cannot be known."""


def gather(oncall: OnCallContext, failure: Failure) -> Evidence:
    if failure.table is None or failure.table not in oncall.project.tables:
        run = oncall.state.results.of_run(failure.run_id or "")
        return Evidence(failure, None, (), (), tuple(recorded.result for recorded in run), None)
    since = oncall.state.history.last_passed(failure.table, failure.result.check)
    lineage = oncall.project.upstream([failure.table])
    run = oncall.state.results.of_run(failure.run_id or "")
    # A table's settings and its code differ only in their endings.
    stems = {str(Path(oncall.project.tables[table].file.shown).with_suffix(".*")) for table in lineage}
    return Evidence(
        failure,
        since,
        tuple(table for table in lineage if table != failure.table),
        new_files(oncall, lineage, since),
        tuple(recorded.result for recorded in run if recorded.result.table in lineage),
        _commits(oncall.project.folder, ["dq.yaml", *sorted(stems)], since) if since else None,
    )


def new_files(oncall: OnCallContext, lineage: list[TableName], since: datetime | None) -> tuple[NewFile, ...]:
    files = [file for table in lineage if table.traits.has_deliveries for file in _new_files(oncall, table, since)]
    return tuple(sorted(files, key=lambda file: file.landed, reverse=True))


def _new_files(oncall: OnCallContext, bronze: TableName, since: datetime | None) -> list[NewFile]:
    deliveries = oncall.state.deliveries.of(bronze.name)
    old = [delivery for delivery in deliveries if since and delivery.seen <= since]
    unchanged = {(delivery.path, delivery.content) for delivery in old}
    new = {delivery.path: delivery for delivery in deliveries if (delivery.path, delivery.content) not in unchanged}
    usual = median(delivery.size for delivery in old[-14:]) if len(old) >= 3 else None
    return [NewFile(bronze, delivery.path, delivery.landed, delivery.size, usual) for delivery in new.values()]


def _commits(folder: Path, paths: list[str], since: datetime) -> tuple[str, ...] | None:
    import subprocess

    if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        return None
    command = ["git", "log", "--max-count=5", f"--since={since:%Y-%m-%dT%H:%M:%S%z}", "--format=%h %s (%an)", "--"]
    try:
        log = subprocess.run([*command, *paths], cwd=folder, capture_output=True, timeout=GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return tuple(log.stdout.decode(errors="replace").splitlines())
