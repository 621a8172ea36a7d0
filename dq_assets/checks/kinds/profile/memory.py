"""What `profile` keeps from run to run: each day's statistics, so that a night measures only the days that it wrote."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from dq_assets.checks.kinds.profile.judging import KEPT, Past
from dq_assets.checks.kinds.profile.measuring import Profile
from dq_assets.checks.kinds.profile.statistics import ColumnStatistic

Stored = dict[str, Any]


def write_past(past: Mapping[int, Past]) -> Stored:
    """By statistic and not by day, so that one which never changes is a single number."""
    newest = max(past, default=0)
    kept = {at: past[at] for at in sorted(past) if at > newest - KEPT}
    series: dict[ColumnStatistic, list[float | None]] = defaultdict(lambda: [None] * len(kept))
    for n, entry in enumerate(kept.values()):
        for measure, value in entry.profile.values.items():
            series[measure][n] = round(value, 3)
    days = [
        {
            "at": at,
            "rows": entry.profile.rows,
            "digest": entry.profile.digest,
            "hours": " ".join(str(round(1000 * share)) for share in entry.profile.hours),
            "one_valued": sorted(entry.profile.one_valued),
            "score": round(entry.score, 2),
            "failed": sorted(entry.failed),
            "blocked": entry.blocked,
        }
        for at, entry in kept.items()
    ]
    values = [[*measure, values if len(set(values)) > 1 else values[0]] for measure, values in sorted(series.items())]
    # As text, since the state decodes and compares a table's whole memory several times in a run.
    return {"profiles": json.dumps({"days": days, "values": values}, separators=(",", ":"))}


def read_past(memory: Stored) -> dict[int, Past]:
    stored, past = json.loads(memory["profiles"]), {}
    for day in stored["days"]:
        hours = [int(share) / 1000 for share in day["hours"].split()]
        profile = Profile(day["rows"], one_valued=set(day["one_valued"]), digest=day["digest"], hours=hours)
        past[day["at"]] = Past(profile, day["score"], frozenset(day["failed"]), day["blocked"])
    for *key, values in stored["values"]:
        measure = ColumnStatistic(*key)
        for entry, value in zip(
            past.values(), values if isinstance(values, list) else [values] * len(past), strict=True
        ):
            if value is not None:
                entry.profile.values[measure] = value
    return past
