"""Reads bytes as bronze would, with no project around them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pytest

from dq_assets.core.sql import Sql
from dq_assets.engines.duck_calls import configure
from dq_assets.ingest.cells import BadDelivery
from dq_assets.ingest.reader import convert
from dq_assets.project.contract import Contract

DB = duckdb.connect()
configure(DB, "America/New_York")
SKU_QTY = {"sku": "text", "qty": "integer"}


def _convert(content, columns=SKU_QTY, path="a.csv", select="*", **settings):
    contract = Contract.model_validate({"columns": columns, **settings})
    with TemporaryDirectory() as folder, DB.cursor() as db:
        file, target = Path(folder, "region=eu", "o[1]"), Path(folder, "out.parquet")
        file.parent.mkdir()
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.with_name("o1").write_text("another file")
        try:
            converted = convert(db, file, path, contract, {"_one": Sql("1")}, str(target))
        finally:
            written = target.exists()
        assert written == bool(converted.written)
        query = f"select {select} from (select * exclude (_one) from '{target}')"
        return (db.execute(query).fetchall() if written else []), converted


def read(*args, **kwargs):
    """The rows, and the columns that the contract does not know."""
    found, converted = _convert(*args, **kwargs)
    return found, converted.new_columns


def not_data(*args, **kwargs):
    return _convert(*args, **kwargs)[1].not_data


def erased(*args, **kwargs):
    return _convert(*args, **kwargs)[1].erased


def rows(*args, **kwargs):
    return read(*args, **kwargs)[0]


def fault(*args, **kwargs):
    with pytest.raises(BadDelivery) as refused:
        read(*args, **kwargs)
    return refused.value.fault


def refusal(*args, **kwargs):
    return fault(*args, **kwargs).message


def parquet(query):
    with TemporaryDirectory() as folder:
        DB.execute(f"copy ({query}) to '{folder}/p' (format parquet)")
        return Path(folder, "p").read_bytes()
