import shutil

import pytest

from dq_assets_tests.oncall.kiosk import Kiosk
from dq_assets_tests.receiver import Receiver


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    receiver = Receiver()
    yield receiver
    receiver.stop()


@pytest.fixture(scope="session")
def first_load(tmp_path_factory):
    """Holds the folder of the first kiosk to be loaded, which later tests copy."""
    return tmp_path_factory.mktemp("first_load") / "kiosk"


@pytest.fixture
def kiosk(tmp_path, receiver, first_load):
    """After its first load on Tuesday 2025-06-03, with that day's report already heard."""
    if not first_load.exists():
        assert Kiosk(first_load, receiver).night(3).troubles == []
        assert receiver.heard() == [("report", None)]
    return Kiosk(shutil.copytree(first_load, tmp_path / "kiosk"), receiver)
