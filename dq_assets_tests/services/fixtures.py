"""Each server starts when a test first asks for it, and stops when the tests end."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from dq_assets_tests.services.servers import S3, MySQL, Postgres


@contextmanager
def _serving(kind):
    with TemporaryDirectory(prefix="dq-server-") as folder:  # pytest's own are closed to other users.
        server = kind(Path(folder))
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    with _serving(Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with _serving(S3) as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with _serving(MySQL) as server:
        server.start()
        yield server


@pytest.fixture
def postgres(postgres_server):
    postgres_server.start()
    return postgres_server


@pytest.fixture
def s3(s3_server, monkeypatch):
    for variable in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    for variable, value in s3_server.environment.items():
        monkeypatch.setenv(variable, value)
    s3_server.start()
    return s3_server
