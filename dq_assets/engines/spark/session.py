"""Get a Spark session that computes as DuckDB does, and put Spark's errors into a line."""

import logging
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from dq_assets.core.errors import QueryError
from dq_assets.engines.spark.conf import DEFAULTS, FIXED

_LOG = Path(__file__).with_name("log4j2.yaml")
_DRIVER = {
    "spark.app.name": "dq",
    # Otherwise each session, and so each run, would start Python workers of its own and leave them behind.
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.defaultJavaOptions": f"-Dlog4j2.configurationFile={_LOG.as_uri()}",
}
_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
_started: dict[str, SparkSession] = {}
"""A process has room for one driver, and it takes seconds to start, so it lasts until other settings are asked for."""


@dataclass(frozen=True, repr=False)
class Cluster:
    master: str | None
    remote: str | None
    conf: Mapping[str, str]

    def connect(self, timezone: str) -> SparkSession:
        """A session of its own, so that its views and settings touch nobody else's."""
        # dq hands Spark no pandas objects, only pins that setting to its default, and tells of each failure itself.
        warnings.filterwarnings("ignore", "The SQL config 'spark.sql.parser.escapedStringLiterals'")
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        for logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            logging.getLogger(logger).disabled = True
        session = self._client() if self.remote else self._driver().newSession()
        own = {key: value for key, value in self.conf.items() if self.remote or key in DEFAULTS}
        for key, value in {**DEFAULTS, **own, **FIXED, "spark.sql.session.timeZone": timezone}.items():
            session.conf.set(key, value)
        return session

    def leave(self, session: SparkSession) -> None:
        if self.remote:
            session.stop()

    def _client(self) -> SparkSession:
        from pyspark.sql.connect.client.retries import DefaultPolicy

        try:
            session = SparkSession.builder.remote(self.remote).create()
        except ValueError:  # Its message would repeat the address, token and all.
            raise QueryError("`remote` is not an address such as sc://host:15002/;token=...") from None
        # By default it would try for ten minutes, with the writer's lock held.
        session.client.set_retry_policies([DefaultPolicy(max_retries=6, max_backoff=5000)])
        return session

    def _driver(self) -> SparkSession:
        key = repr((self.master, sorted(self.conf.items())))
        if key not in _started:
            stop()
            if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
                raise QueryError("Spark needs Java 17 or later: install it, or set JAVA_HOME")
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            local = _LOOPBACK if str(self.master).startswith("local") else {}
            conf = {**_DRIVER, **local, **self.conf, "spark.master": self.master}
            _started[key] = SparkSession.builder.config(map=conf).getOrCreate()
        return _started[key]


def stop() -> None:
    while _started:
        _started.popitem()[1].stop()


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError, ConnectionError, EOFError) as error:
        raise QueryError(cause(str(error))) from error


def cause(report: str) -> str:
    """The deepest cause in a report of many pages."""
    if ours := re.findall(r"(?:dq_assets\.core\.errors\.\w+:|\[USER_RAISED_EXCEPTION\]) (.+)", report):
        return _plain(ours[-1])
    in_python = re.findall(r"^(\w+(?:\.\w+)*(?:Error|Exception): .+)", report, re.MULTILINE)
    in_java = re.findall(r"^(?:Caused by)?: (?:[\w.$]+: )?(.+)", report, re.MULTILINE)
    found = in_python if in_python and "Traceback" in report else in_java
    return "Spark: " + _plain(found[-1] if found else report.strip().partition("\n")[0])


def _plain(line: str) -> str:
    """Without Spark's advice on settings that dq keeps fixed."""
    return re.split(r" (?:SQLSTATE:|If necessary set|Use [`']?try_)", line)[0][:1000]
