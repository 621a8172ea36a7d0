"""`database:` in a source."""

from collections.abc import Iterator

from pydantic import Field, SecretStr

from dq_assets.core import urls
from dq_assets.core.settings import Duration, Settings


class DatabaseSettings(Settings):
    url: SecretStr = Field(
        SecretStr(""), description="As SQLAlchemy takes it: postgresql://user:password@host:5432/database."
    )
    connection: str | None = Field(None, description="In place of `url`: one of dq.yaml's.")
    table: str | None = Field(None, min_length=1, description="A table or a view: orders, or sales.orders.")
    query: str | None = Field(None, min_length=1, description="A select, in the database's own dialect.")
    cursor: str | None = Field(None, min_length=1, description="A column that rises whenever a row is written.")
    lookback: Duration | None = Field(None, description="How far behind the cursor to look again. Default: 1h.")

    @property
    def origin(self) -> str:
        return f"{self.table or 'the query'} at {urls.shown(self.url)}"

    def problems(self) -> Iterator[tuple[str, str]]:
        """A setting and its fault."""
        if bool(self.url.get_secret_value()) == bool(self.connection):
            yield "url", "give either `url` or `connection`"
        elif not self.connection and (fault := urls.fault_in(self.url)):
            yield "url", f"`url`: {fault}"
        if (self.table is None) == (self.query is None):
            yield "query", "give either `table` or `query`"
        if self.lookback is not None and not self.cursor:
            yield "lookback", "`lookback` needs a `cursor`"
