"""An edit of `encoding` applies to every archived file, and could garble text that is being served."""

from itertools import zip_longest

from dq_assets.core.deliveries import READER, Delivery, Fault, LoadStats
from dq_assets.pipeline.builders.build import Build
from dq_assets.project.tables import Bronze
from dq_assets.storage.archive import archive_path


def unless_its_text_changes(table: Bronze, build: Build, delivery: Delivery, stats: LoadStats) -> LoadStats:
    """`stats`, or a fault if the file is being served under an encoding that gives other text."""
    if not stats.encoding or stats.schema_fault or build.plan.from_scratch or not build.plan.edited:
        return stats
    loads = build.plan.served.provenance.bronze.loads
    served = next((load.stats.encoding for load in loads if load.content == delivery.content), "")
    if served in ("", stats.encoding):
        return stats
    with (
        build.run.project.warehouse.folder.local(archive_path(table.name.name, delivery.content)) as file,
        file.open(encoding=served, errors="replace") as before,
        file.open(encoding=stats.encoding, errors="replace") as after,
    ):
        lines = zip_longest(before, after, fillvalue="")
        changed = next((n for n, (a, b) in enumerate(lines, 1) if a.lstrip("\ufeff") != b.lstrip("\ufeff")), None)
    if changed is None:
        return stats
    message = (
        f"{delivery.path}, line {changed}: it is being served as {served}, and `encoding: {stats.encoding}` would"
        " change its text. Undo the edit or, if the served text is wrong: dq run --full-refresh"
    )
    return LoadStats(
        schema_fault=Fault(message, remedy=f"Put `encoding: {served}` back, unless it was wrong"), reader=READER
    )
