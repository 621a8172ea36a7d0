"""The base of everything a user writes in YAML, and the kinds of value that recur there."""

import hashlib
import json
import re
from datetime import timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema


class Settings(BaseModel):
    """Every scalar arrives as the text that was written, and becomes what its field asks for."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=False)


_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).replace(" ", "").lower()
    if text != "0" and not re.fullmatch(r"(\d{1,5}(\.\d+)?[smhdw])+", text):
        raise ValueError("write a length of time such as 30s, 15m, 2h, 1h30m or 7d")
    return timedelta(seconds=sum(float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+)([smhdw])", text)))


def _percent(value: Any) -> float:
    if isinstance(value, float):
        return value
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?%|0", str(value))):
        raise ValueError("write a percentage with its sign, such as 12% or 0.5%")
    return float(match[1] or 0) / 100


def _cron(text: str) -> str:
    from datetime import datetime

    from cronsim import CronSim, CronSimError

    try:
        if len(text.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(text, datetime(2024, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f'not a cron expression such as "0 3 * * *" ({str(error).lower() or "never"})') from None
    return text


def _zone(key: str) -> str:
    try:
        ZoneInfo(key)
    except (KeyError, ValueError, OSError):
        raise ValueError("not a time zone such as America/New_York or UTC") from None
    return key


def listed(value: Any) -> Any:
    """Lets one item stand for a list of one."""
    return [value] if isinstance(value, str) else value


Duration = Annotated[timedelta, BeforeValidator(parse_duration), WithJsonSchema({"type": "string"})]
Percent = Annotated[float, BeforeValidator(_percent), WithJsonSchema({"type": ["string", "integer"]})]
"""A fraction, written as a percentage: `12%` is 0.12."""
Names = Annotated[tuple[str, ...], BeforeValidator(listed, json_schema_input_type=str | list[str])]
Cron = Annotated[str, AfterValidator(_cron)]
Zone = Annotated[str, AfterValidator(_zone)]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def fingerprint(*parts: object) -> str:
    """Changes when what was written changes. Defaults are left out, so a release that adds a setting keeps it.

    It is stored. Renaming or reordering a setting's fields, or passing one more part, rebuilds users' tables.
    """

    def plain(part: object) -> object:
        return part.model_dump(exclude_defaults=True) if isinstance(part, BaseModel) else str(part)

    return hashlib.sha256(json.dumps(parts, default=plain).encode()).hexdigest()[:16]
