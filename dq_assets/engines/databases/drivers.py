"""What each database's driver must be told, so that every value comes back as it is stored."""

import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from pydantic import SecretStr

from dq_assets.core.errors import require
from dq_assets.core.urls import POSTGRES_DEFAULTS


def engine_for(secret: SecretStr, origin: str, patience: float | None = None) -> sa.Engine:
    """`patience` is the seconds for which MySQL's driver waits for an answer."""
    url = sa.make_url(secret.get_secret_value())
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return _postgres(url, origin)
    if url.drivername in ("mysql", "mysql+pymysql", "mariadb", "mariadb+pymysql"):
        return _mysql(url, origin, patience)
    return sa.create_engine(url, poolclass=sa.NullPool)


def _postgres(url: sa.URL, origin: str) -> sa.Engine:
    require("psycopg", "postgres", origin)
    import psycopg
    from psycopg.types.json import set_json_loads
    from psycopg.types.string import TextLoader

    class AnyTime(psycopg.adapt.Loader):  # type: ignore[misc]
        """Python has no infinity, and no year 10000. Those come as text, and matter only if the contract has them."""

        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._usual = psycopg.adapters.get_loader(oid, self.format)(oid, context)

        def load(self, data: Any) -> Any:
            try:
                return self._usual.load(data)
            except (psycopg.DataError, OverflowError, ValueError):
                return _end_of_time(bytes(data).decode())

    url = url.set(drivername="postgresql+psycopg", query={**POSTGRES_DEFAULTS, **url.query})
    engine = sa.create_engine(url, poolclass=sa.NullPool)

    @sa.event.listens_for(engine, "connect")
    def exactly(connection: Any, _: object) -> None:
        set_json_loads(lambda text: json.loads(text, parse_float=_number), connection)
        connection.adapters.register_loader("interval", TextLoader)
        for kind in ("date", "timestamp", "timestamptz"):
            connection.adapters.register_loader(kind, AnyTime)

    return engine


def _mysql(url: sa.URL, origin: str, patience: float | None) -> sa.Engine:
    """A TIMESTAMP is an instant that is shown in the session's zone, so the session is in UTC. A DATETIME has none."""
    require("pymysql", "mysql", origin)
    from pymysql.constants import FIELD_TYPE
    from pymysql.converters import conversions, convert_datetime

    def instant(text: str) -> object:
        moment = convert_datetime(text)
        return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) else moment

    exactly = {FIELD_TYPE.TIMESTAMP: instant, FIELD_TYPE.BIT: int.from_bytes, FIELD_TYPE.TIME: str}
    options = {"conv": conversions | exactly, "connect_timeout": 10, "read_timeout": patience}
    engine = sa.create_engine(url.set(drivername="mysql+pymysql"), poolclass=sa.NullPool, connect_args=options)

    @sa.event.listens_for(engine, "connect")
    def in_utc(connection: Any, _: object) -> None:
        with connection.cursor() as cursor:
            cursor.execute("set time_zone = '+00:00'")
            cursor.execute("set session transaction read only")

    return engine


def _number(text: str) -> float | Decimal:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _end_of_time(text: str) -> str:
    """East of Greenwich, the last moment of 9999 in UTC is shown in the year 10000."""
    if not re.fullmatch(r"10000-01-01 [\d:.]+\+[\d:]+", text):
        return text
    in_utc = datetime.fromisoformat(f"2000{text[5:]}").astimezone(UTC)
    return in_utc.replace(year=9999).isoformat(" ") if in_utc.year == 1999 else text
