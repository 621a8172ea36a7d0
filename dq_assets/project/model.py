"""models/<layer>/<name>.yaml"""

from typing import Literal

from pydantic import Field

from dq_assets.checks.grain import Grain, Tables
from dq_assets.core.names import TableName
from dq_assets.core.settings import Names
from dq_assets.project.contract import ColumnType
from dq_assets.project.table_settings import TableSettings
from dq_assets.project.yaml_file import Problems


class ModelSettings(TableSettings):
    grain: Grain
    inputs: dict[str, TableName] = Field(default_factory=dict)
    day: str | None = None
    days_back: int = Field(0, ge=0, le=3660)
    aligned: Tables = ()
    lookups: dict[TableName, Names] = Field(default_factory=dict)
    history: Literal["rebuild", "keep"] = "rebuild"
    columns: dict[str, ColumnType] = Field(default_factory=dict)

    sensitive: dict[str, bool] = Field(default_factory=dict, description="Overrules what follows from its inputs.")

    @property
    def deciding_rows(self) -> tuple[object, ...]:
        """Part of its fingerprint, so their order is fixed."""
        return self.inputs, self.day, self.days_back, self.aligned, self.columns, self.grain.parents

    def problems(self, reads: set[TableName]) -> Problems:
        """Settings that are each valid, but do not fit together or with the tables that the model reads."""
        yield from self.clashing_checks()
        for setting in ("days_back", "aligned", "lookups", "history", "key_window", "profile"):
            if setting in self.model_fields_set and not self.day:
                yield (setting,), f"`{setting}` is only for a model that has a `day`"
        named = {"grain": self.grain.parents, "aligned": self.aligned, "lookups": tuple(self.lookups)}
        for setting, tables in named.items():
            for table in tables:
                if table not in reads:
                    read = ", ".join(sorted(reads)) or "nothing"
                    yield (setting,), f"the model does not read {table}; it reads {read}"
        for table, columns in self.lookups.items():
            if table in (*self.grain.parents, *self.aligned) or not columns:
                yield ("lookups", table), f"a lookup lists its key, and {table} cannot be both that and read by day"
