"""Describe tables and checks to Dagster."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, time, timedelta
from functools import cache
from itertools import islice, pairwise

import dagster as dg
from cronsim import CronSim

from dq_assets.app.queries.validate import known_columns
from dq_assets.core.calendar import ONE_DAY
from dq_assets.core.deadlines import Arrives, Feed
from dq_assets.core.errors import UsageError
from dq_assets.core.results import VERIFY, VERIFY_GUARANTEE
from dq_assets.core.settings import WEEKDAYS
from dq_assets.core.variables import hide, hide_in
from dq_assets.orchestration.cron import DagsterCron
from dq_assets.orchestration.naming import LANDING, STATUS_CHECK, Naming
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze, Table

OWNER_ADDRESS = r"[A-Za-z0-9][A-Za-z0-9._%+-]*@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}"
"""Dagster refuses a whole code location over any other address."""
STATUS_DESCRIPTION = (
    "The table is up to date. An error if it is held or its delivery is late; a warning if it only waits."
)
SHORTEST = timedelta(minutes=1)
"""Dagster takes no shorter window."""
SAME_EVENING = timedelta(hours=12)
"""A file that comes in the afternoon or evening of its own day meets the next deadline."""

_cron_policy = cache(dg.FreshnessPolicy.cron)
"""Dagster takes a tenth of a second to validate each, and sources often share one."""


def landing_spec(source: Bronze, project: Project, naming: Naming) -> dg.AssetSpec:
    return dg.AssetSpec(
        naming.landing(source),
        group_name=naming.name(LANDING),
        description="Files from the sender. Only a delivery materializes this.",
        owners=_owners(source, project),
        kinds={"file"},
        metadata={"files": dg.MetadataValue.text(source.source.origin)},
        freshness_policy=freshness_policy(source.feed),
    )


def table_specs(tables: Iterable[Table], project: Project, naming: Naming) -> Iterator[dg.AssetSpec]:
    columns = known_columns(project)
    for table in tables:
        metadata: dict[str, object] = {"dagster/table_name": str(table.name)}
        if table.name in columns:
            metadata["dagster/column_schema"] = column_schema(table, columns[table.name])
        source = project.source(table.name)
        landing = [naming.landing(source)] if source else []
        yield dg.AssetSpec(
            naming.table(table.name),
            deps=[*landing, *map(naming.table, table.depends_on)],
            group_name=naming.name(table.name.layer),
            description=hide(_description(table)),
            owners=_owners(table, project),
            kinds=_kinds(table, project),
            code_version=table.fingerprint or None,
            metadata=metadata,
            skippable=True,  # Or Dagster would report a table that the gate kept back as materialized.
        ).with_io_manager_key(naming.io_manager)


def _kinds(table: Table, project: Project) -> set[str]:
    if table.connection:
        return {project.connection(table.connection).backend, table.tool} - {""}
    return {table.tool or project.settings.engine.type, "deltalake"}


class _CheckSpec(dg.AssetCheckSpec):
    def get_python_identifier(self) -> str:
        """Dagster's own gives the check `unique` of gold.orders the same output as the table gold.orders_unique."""
        table = self.asset_key.to_python_identifier()
        return f"check_{len(table)}_{table}_{self.name}"


def check_specs(tables: Iterable[Table], naming: Naming) -> Iterator[dg.AssetCheckSpec]:
    for table in tables:
        key = naming.table(table.name)
        if any(check.name == STATUS_CHECK for check in table.checks):
            raise UsageError(f"{table.file.shown}: Dagster has a check `{STATUS_CHECK}` on every table. Rename yours.")
        yield _CheckSpec(STATUS_CHECK, asset=key, description=STATUS_DESCRIPTION, blocking=True)
        yield _CheckSpec(VERIFY, asset=key, description=VERIFY_GUARANTEE)
        for check in table.checks:
            description = _check_description(check.description or check.guarantee, check.as_written())
            yield _CheckSpec(
                check.name, asset=key, description=description, blocking=check.on_fail not in ("warn", "report")
            )


def column_schema(table: Table, columns: Mapping[str, str]) -> dg.TableSchema:
    described = table.column_descriptions
    return dg.TableSchema([dg.TableColumn(name, kind, described.get(name) or None) for name, kind in columns.items()])


def _owners(table: Table, project: Project) -> list[str]:
    email = project.settings.owners[table.owner].email
    return [f"team:{table.owner}", *([email] if email and re.fullmatch(OWNER_ADDRESS, email) else [])]


def _description(table: Table) -> str:
    code = _fenced(table.code, table.language) if table.code else ""
    return "\n\n".join(filter(None, [*table.summary, code]))


def _check_description(said: str, settings: Mapping[str, object]) -> str | None:
    written = "\n".join(f"{key}: {value}" for key, value in hide_in(settings).items())
    return hide(said) or (written and _fenced(written, "yaml")) or None


def _fenced(code: str, language: str) -> str:
    fence = "`" * (max(map(len, re.findall(r"`{3,}", code)), default=2) + 1)
    return f"{fence}{language}\n{code.strip()}\n{fence}"


def freshness_policy(feed: Feed) -> dg.FreshnessPolicy | None:
    """A source's `arrives`, as nearly as a FreshnessPolicy can say it. The `arrival` check is what holds a table."""
    if (arrives := feed.arrives) is None:
        return None
    if arrives.every:
        return _at_least_every(arrives.every, arrives)
    closed = frozenset(n for n, weekday in enumerate(WEEKDAYS) if weekday in feed.calendar.closed)
    cron = _on_open_days(arrives, closed)
    deadlines = _deadlines(cron)
    gaps = [later - earlier for earlier, later in pairwise(deadlines)]
    if not (for_dagster := DagsterCron.of(cron)).exact:
        return _at_least_every(max(gaps), arrives)
    window = min(gaps)
    if feed.has_event_time:
        since_it_ended = max(_since_its_day_ended(deadline, arrives.lag, closed) for deadline in deadlines)
        window = min(window, since_it_ended + (SAME_EVENING if arrives.lag else timedelta()))
    return _cron_policy(for_dagster.text, max(window, SHORTEST), feed.calendar.zone.key)


def _at_least_every(gap: timedelta, arrives: Arrives) -> dg.FreshnessPolicy:
    warn = max(gap + arrives.warn_after, SHORTEST)
    fail = warn if arrives.error_after is None else max(gap + arrives.error_after, SHORTEST)
    return dg.FreshnessPolicy.time_window(fail, warn if warn < fail else None)


def _on_open_days(arrives: Arrives, closed: frozenset[int]) -> str:
    """A daily deadline is dropped on the mornings that follow a closed weekday."""
    assert arrives.by
    *moment, day_of_month, month, weekday = arrives.by.split()
    if 0 < len(closed) < 7 and day_of_month == weekday == "*":
        from_sunday = sorted((day + arrives.lag + 1) % 7 for day in range(7) if day not in closed)
        weekday = ",".join(map(str, from_sunday))
    return " ".join([*moment, day_of_month, month, weekday])


@cache
def _deadlines(cron: str) -> tuple[datetime, ...]:
    """Enough of them to include the shortest gap, since Dagster refuses a window that is longer."""
    return tuple(islice(CronSim(cron, datetime(2024, 1, 1)), 400))


def _since_its_day_ended(deadline: datetime, lag: int, closed: frozenset[int]) -> timedelta:
    covered = (deadline.date() - timedelta(lag + n) for n in range(7))
    last_open = next((day for day in covered if day.weekday() not in closed), deadline.date())
    return deadline - datetime.combine(min(last_open + ONE_DAY, deadline.date()), time())
