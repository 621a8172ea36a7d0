from dq_assets_tests.oncall.conftest import receiver

__all__ = ["receiver"]
