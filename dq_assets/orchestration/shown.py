"""What Dagster's UI shows of some assets and their checks, worked out as the UI does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import dagster as dg

from dq_assets.orchestration.events import DATA_VERSION


@dataclass(frozen=True)
class Shown:
    data_version: str | None = None
    failed: bool = False
    """It is red: the last run that planned it failed, and nothing has been materialized since."""
    busy: bool = False
    """A run that plans it has not finished."""


def shown_assets(instance: dg.DagsterInstance, keys: Sequence[dg.AssetKey]) -> dict[dg.AssetKey, Shown]:
    entries = {record.asset_entry.asset_key: record.asset_entry for record in instance.get_asset_records(keys)}
    planned = {key: info.run_id for key in entries if (info := instance.get_latest_planned_materialization_info(key))}
    runs = _runs(instance, planned.values())
    shown = dict.fromkeys(keys, Shown())
    for key, entry in entries.items():
        last, run = entry.last_materialization, runs.get(planned.get(key, ""))
        tags = (last and last.asset_materialization and last.asset_materialization.tags) or {}
        made_since = last and run and (last.run_id == run.dagster_run.run_id or last.timestamp > (run.end_time or 0))
        shown[key] = Shown(
            data_version=tags.get(DATA_VERSION),
            failed=bool(run and run.dagster_run.status is dg.DagsterRunStatus.FAILURE and not made_since),
            busy=bool(run and not run.dagster_run.is_finished),
        )
    return shown


def shown_checks(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, dg.AssetCheckEvaluation | str]:
    """Each check's last evaluation, or else "running" or "execution failed". Left out if skipped or never run."""
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    runs = _runs(instance, (record.run_id for record in records.values() if record.status.value == "PLANNED"))
    shown: dict[dg.AssetCheckKey, dg.AssetCheckEvaluation | str] = {}
    for key, record in records.items():
        run = runs.get(record.run_id)
        if record.status.value != "PLANNED" and record.evaluation:
            shown[key] = record.evaluation
        elif run and not run.dagster_run.is_finished:
            shown[key] = "running"
        elif run and run.dagster_run.status is dg.DagsterRunStatus.FAILURE:
            shown[key] = "execution failed"
    return shown


def says_the_same(shown: dg.AssetCheckEvaluation | str | None, wanted: dg.AssetCheckEvaluation | None) -> bool:
    if not isinstance(shown, dg.AssetCheckEvaluation) or wanted is None:
        return shown is wanted
    was, now = (
        (one.passed, one.severity, one.description, *map(one.metadata.get, ("why", "acknowledge")))
        for one in (shown, wanted)
    )
    return was == now


def _runs(instance: dg.DagsterInstance, ids: Iterable[str]) -> dict[str, dg.RunRecord]:
    wanted = sorted(set(ids))
    records = instance.get_run_records(dg.RunsFilter(run_ids=wanted)) if wanted else ()
    return {record.dagster_run.run_id: record for record in records}
