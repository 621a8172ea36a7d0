import pytest

from dq_assets_tests.oncall.kiosk import Kiosk
from dq_assets_tests.receiver import Receiver


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    receiver = Receiver()
    yield receiver
    receiver.stop()


@pytest.fixture
def kiosk(tmp_path, receiver):
    """After its first load on Tuesday 2025-06-03, with that day's report already heard."""
    kiosk = Kiosk(tmp_path / "kiosk", receiver)
    assert kiosk.night(3).troubles == []
    assert receiver.heard() == [("report", None)]
    return kiosk
