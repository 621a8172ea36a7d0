import shutil

import pytest

from dq_assets_tests.delta_protocol import replay
from dq_assets_tests.shop import Shop


@pytest.fixture(scope="session")
def first_loads():
    return {}


@pytest.fixture
def history():
    """The days that the shop's first load brings."""
    return 15


@pytest.fixture
def shop(tmp_path, tmp_path_factory, engine_settings, history, first_loads):
    """A copy of the shop after its first load, which is the dearest run of most stories."""
    if (key := (engine_settings, history)) not in first_loads:
        loaded = Shop(tmp_path_factory.mktemp("shop"), *key)
        assert loaded.run().troubles == []
        first_loads[key] = loaded.folder
    shop = Shop(tmp_path / "shop", *key)
    shutil.copytree(first_loads[key], shop.folder, dirs_exist_ok=True)
    return shop


@pytest.fixture(autouse=True)
def _delta_logs_obey_the_protocol(tmp_path):
    yield
    for log in tmp_path.glob("**/_delta_log"):
        replay(log)
