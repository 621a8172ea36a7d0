import pytest

from dq_assets_tests.shop import Shop
from dq_assets_tests.story import Story


@pytest.fixture(autouse=True)
def _no_ambient_project(monkeypatch):
    for variable in ("DQ_PROJECT", "DQ_NOW"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def engine_settings():
    """YAML for every story's dq.yaml."""
    return ""


@pytest.fixture
def story(tmp_path, engine_settings):
    """An empty project."""
    return Story(tmp_path / "project", engine_settings)


@pytest.fixture
def shop(tmp_path, engine_settings):
    """The shop after its first load, on 2025-06-03."""
    shop = Shop(tmp_path / "shop", engine_settings)
    assert shop.run().troubles == []
    return shop
