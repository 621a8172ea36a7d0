"""`connections:` in dq.yaml."""

import csv
import re
from collections.abc import Iterator
from datetime import timedelta

from pydantic import Field, SecretStr

from dq_assets.core import urls
from dq_assets.core.settings import Duration, Settings, Zone
from dq_assets.core.sql import name


class Connection(Settings):
    url: SecretStr = Field(description="As SQLAlchemy takes it, or duckdb:///path/to/file.duckdb.")
    timeout: Duration = Field(timedelta(minutes=10), description="For each statement.")
    timezone: Zone | None = Field(None, description="Of the times that have no zone. Default: the project's.")

    @property
    def backend(self) -> str:
        scheme = self.url.get_secret_value().partition("://")[0].partition("+")[0]
        return "postgresql" if scheme == "postgres" else scheme

    @property
    def file(self) -> str:
        """For DuckDB. Three slashes begin a path from the project's folder, and four a path from the root."""
        return self.url.get_secret_value().partition(":///")[2]

    def problems(self) -> Iterator[tuple[str, str]]:
        if fault := urls.fault_in(self.url):
            yield "url", f"`url`: {fault}"
        elif self.backend == "duckdb" and not self.file:
            yield "url", "`url`: name a DuckDB file as duckdb:///file.duckdb"
        if self.timeout < timedelta(seconds=1):
            yield "timeout", "`timeout` must be a second or more"


def split_name(text: str) -> tuple[str | None, str]:
    """The schema and the table of `orders`, `mart.orders` or `"my.mart"."orders"`."""
    *schema, table = next(csv.reader([text], delimiter="."))
    return ".".join(schema) or None, table


def joined_name(schema: str, table: str) -> str:
    return ".".join(part if re.fullmatch(r"\w+", part) else name(part) for part in (schema, table))
