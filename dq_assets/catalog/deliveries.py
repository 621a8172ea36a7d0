"""`dq_deliveries`: a row for each delivery, with a count for each fate of its rows."""

from collections.abc import Iterator, Mapping

from dq_assets.catalog.tables import CatalogTable
from dq_assets.core.accounts import FATES, Account, Reading
from dq_assets.core.names import TableName
from dq_assets.state.decisions import rejected
from dq_assets.state.store import State

_COLUMNS = {"table_name": "varchar", "file": "varchar", "landed_at": "timestamptz", "content": "varchar"}


def deliveries(state: State) -> CatalogTable:
    sources = [table for table in state.project_tables.owners() if table.traits.has_deliveries]
    rows = [row for source in sources for row in _of_source(source, state)]
    return CatalogTable("dq_deliveries", _COLUMNS | dict.fromkeys(("row_count", *FATES), "bigint"), rows)


def _of_source(bronze: TableName, state: State) -> Iterator[tuple[object, ...]]:
    silver = bronze.in_layer("silver")
    served, readings = state.versions.latest(silver).provenance, state.deliveries.readings(bronze.name)
    accounts = {account.content: account for account in served.accounts or ()}
    withdrawn, seen = rejected(state.decisions.about(bronze)), set[str]()
    for delivery in state.deliveries.of(bronze.name):
        content, reading = delivery.content, readings.get(delivery.content, Reading(None))
        described = silver, delivery.path, delivery.landed, content
        if reading.rows is None:
            yield *described, None, *(0 for _ in FATES)
            continue
        row_count = reading.rows + reading.not_data + reading.erased
        if content in served.taken_in and content not in accounts:  # An earlier release built the served version.
            yield *described, row_count, *(None for _ in FATES)
            continue
        fates = _fates(reading, accounts.get(content), is_rejected=content in withdrawn, is_copy=content in seen)
        fates = {**fates, "not_data": reading.not_data, "erased": reading.erased + reading.rows - sum(fates.values())}
        seen.add(content)
        yield *described, row_count, *(fates.get(fate, 0) for fate in FATES)


def _fates(reading: Reading, account: Account | None, is_rejected: bool, is_copy: bool) -> Mapping[str, int]:
    """A rejection shows once a run has carried it out. Until then, the rows are still being served."""
    rows = account.rows if account else reading.rows or 0
    if is_rejected and not account:
        return {"rejected": rows}
    if is_copy or reading.settled:
        return {"superseded": rows}
    if not account:
        return {"unread" if reading.faulty else "pending": rows}
    return {
        "served": account.served,
        "quarantined": account.quarantined,
        "superseded": account.outranked + account.repeated,
        "deleted": account.deleted,
        "withdrawn": account.withdrawn,
    }
