"""The sensor that keeps Dagster showing dq's record, whichever front end changed that.

Events say most of it. But only a failed run makes an asset red, and only a run shows a check as skipped, so for those
it launches `dq_status`, which builds nothing.
"""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from dq_assets.app.queries.standing import record_digest, served_version, standings
from dq_assets.core.names import TableName
from dq_assets.core.settings import fingerprint
from dq_assets.orchestration.events import STOPPED, Events, says_the_same, shown_assets, shown_checks
from dq_assets.orchestration.incidents import incident_events
from dq_assets.orchestration.naming import STATUS_CHECK, Launchpad, Naming
from dq_assets.orchestration.project_files import ProjectFiles
from dq_assets.orchestration.steps import SHOW_TAG, SUMMARY_TAG

FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
RETRY_AFTER = 300
"""Seconds before the same runs are asked for again, so that one which cannot start does not fill the history."""


@dataclass
class Differences:
    """What would bring Dagster in line with the record."""

    events: list[Any] = field(default_factory=list)
    to_fail: list[dg.AssetKey] = field(default_factory=list)
    to_clear: list[dg.AssetKey] = field(default_factory=list)
    to_skip: list[dg.AssetCheckKey] = field(default_factory=list)
    unsettled: bool = False
    """Some table is in a run, and must be looked at again."""

    @property
    def runs(self) -> list[dg.RunRequest]:
        runs = []
        if self.to_fail:
            tags = {SUMMARY_TAG: f"{len(self.to_fail)} held"}
            runs.append(dg.RunRequest(asset_selection=self.to_fail, asset_check_keys=[], tags=tags))
        if self.to_clear or self.to_skip:
            runs.append(dg.RunRequest(asset_selection=self.to_clear, asset_check_keys=self.to_skip))
        return runs


def differences(instance: dg.DagsterInstance, events: Events, tables: Collection[TableName]) -> Differences:
    found, project, naming = Differences(), events.project, events.naming
    wanted = [(standing, events.evaluations(standing)) for standing in standings(project, tables)]
    keys = [naming.table(standing.result.table) for standing, _ in wanted]
    assets = shown_assets(instance, keys)
    checks = shown_checks(
        instance, [dg.AssetCheckKey(k, c) for k, (_, of) in zip(keys, wanted, strict=True) for c in of]
    )

    for key, (standing, evaluations) in zip(keys, wanted, strict=True):
        result, shown = standing.result, assets[key]
        said = {name: checks.get(dg.AssetCheckKey(key, name)) for name in evaluations}
        if shown.busy or "running" in said.values():
            found.unsettled = True
            continue
        is_new = bool(result.version) and shown.data_version != str(result.version)
        if is_new:
            since = int(shown.data_version) if shown.data_version and shown.data_version.isdigit() else 0
            served = served_version(project, result.table, result.version)
            found.events.append(events.materialization(result, served, since))
        stale = [name for name, evaluation in evaluations.items() if not says_the_same(said[name], evaluation)]
        if STATUS_CHECK in stale and not result.status.ok:
            found.events.append(events.observation(result))
        # Dagster shows a check only if it came after the last materialization.
        found.events += filter(None, (evaluations[name] for name in (evaluations if is_new else stale)))
        found.to_skip += [dg.AssetCheckKey(key, name) for name in stale if evaluations[name] is None]

        is_red, is_held = shown.failed and not is_new, result.status in STOPPED
        if is_red != is_held:
            (found.to_fail if is_held else found.to_clear).append(key)
    return found


def record_sensor(files: ProjectFiles, naming: Naming, tables: dg.AssetsDefinition, job: Any) -> dg.SensorDefinition:
    @dg.sensor(
        name=naming.record_sensor,
        job=job,
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Keeps each asset, each check and the list of incidents showing dq's record.",
    )
    def record(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        project, instance, cursor = files.current(), context.instance, json.loads(context.cursor or "{}")
        origin = context.code_location_origin
        launchpad = Launchpad.of(naming, project, context.repository_name, origin.location_name if origin else None)
        listing = incident_events(instance, project, naming, launchpad)

        recorded = record_digest(project)
        seen = fingerprint(
            recorded, instance.get_runs_count(dg.RunsFilter(statuses=FINISHED)), sorted(map(str, tables.check_keys))
        )
        if recorded is None or seen == cursor.get("seen"):
            return dg.SensorResult(asset_events=listing, skip_reason="Dagster shows the record.")

        known = [name for name in project.tables if naming.table(name) in tables.keys]
        found = differences(instance, Events(naming, project, launchpad), known)
        found.to_skip = [key for key in found.to_skip if key in tables.check_keys]
        runs, asking = (
            found.runs,
            fingerprint(recorded, str([found.to_fail, found.to_clear, found.to_skip]), _last_other_run(instance)),
        )
        too_soon = asking == cursor.get("asked") and time.time() - cursor["asked_at"] < RETRY_AFTER
        if runs and not too_soon:
            cursor |= {"asked": asking, "asked_at": time.time()}
        cursor["seen"] = None if found.unsettled or runs else seen
        return dg.SensorResult(
            run_requests=[] if too_soon else runs, asset_events=[*found.events, *listing], cursor=json.dumps(cursor)
        )

    return record


def _last_other_run(instance: dg.DagsterInstance) -> str | None:
    """After any run but the sensor's own, the same assets may need the same colours again."""
    recent = instance.get_runs(dg.RunsFilter(statuses=FINISHED), limit=20)
    return next((run.run_id for run in recent if not run.tags.get(SHOW_TAG)), None)
