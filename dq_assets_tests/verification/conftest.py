import shutil

import pytest

from dq_assets_tests.verification.small_shop import SmallShop


@pytest.fixture(scope="session")
def after_two_nights(tmp_path_factory):
    shop = SmallShop(tmp_path_factory.mktemp("shop"))
    assert shop.run().troubles == shop.night(1).troubles == []
    return shop.folder


@pytest.fixture
def shop(tmp_path, after_two_nights):
    """The shop after its first load and one night."""
    shop = SmallShop(tmp_path / "shop")
    shutil.copytree(after_two_nights, shop.folder, dirs_exist_ok=True)
    return shop
