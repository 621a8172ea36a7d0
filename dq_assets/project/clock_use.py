"""Where a table's settings read the clock."""

from collections.abc import Iterator

from pydantic import BaseModel

from dq_assets.engines.clock import read_by

_NOT_SQL = ("name", "description")


def clock_sql(setting: object) -> Iterator[str]:
    """Each query or expression that reads the clock, at any depth of a check's settings."""
    if isinstance(setting, str) and read_by(setting):
        yield setting
    elif isinstance(setting, BaseModel):
        yield from clock_sql([value for key, value in vars(setting).items() if key not in _NOT_SQL])
    elif isinstance(setting, dict):
        yield from clock_sql(list(setting.values()))
    elif isinstance(setting, list | tuple):
        for item in setting:
            yield from clock_sql(item)
