"""Release 2.0 took some rows for totals by their label alone, and did not count the rows that it left out."""

from dq_assets.core import phrases
from dq_assets.core.deliveries import READER, Delivery, Fault, LoadStats
from dq_assets.pipeline.builders.misread_by_1_0 import REPORT_BYTES
from dq_assets.project.tables import Bronze

READER_OF_2_0 = 2


def may_have_lost_rows(table: Bronze, delivery: Delivery, stats: LoadStats) -> bool:
    from dq_assets.ingest import formats

    if delivery.pulled or formats.EXTENSIONS.get(formats.extension(delivery.path)) == "parquet":
        return False
    source = table.source
    return bool(delivery.size <= REPORT_BYTES or stats.left_out or source.footer or source.skip_rows)


def asking_first(path: str, before: LoadStats, now: LoadStats) -> LoadStats:
    """What stands for a file that now gives other rows. It holds the source, so no served row changes unannounced."""
    if now.schema_fault:
        return now
    message = (
        f"{path}: an earlier release read it otherwise. It gave {phrases.count(before.rows, 'row')}, and now gives"
        f" {now.rows:,}{' with other values' * (now.rows == before.rows)}. To serve those: dq run --full-refresh"
    )
    return LoadStats(
        schema_fault=Fault(message, remedy="Look at the file, and then: dq run --full-refresh"), reader=READER
    )
