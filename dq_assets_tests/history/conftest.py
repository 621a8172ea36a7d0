import pytest

from dq_assets_tests.services.fixtures import postgres, postgres_server, s3, s3_server

__all__ = ["postgres", "postgres_server", "s3", "s3_server"]


@pytest.fixture
def stride(request):
    """How many writes lie between two kills."""
    return 1 if request.config.getoption("every_write") else 11
