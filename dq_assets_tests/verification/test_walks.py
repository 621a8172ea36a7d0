"""With nothing broken, verification finds nothing. For more: python -m dq_assets_tests.soak.walks --verified"""

import pytest

from dq_assets_tests.faults.walk import Walk
from dq_assets_tests.verification.small_shop import differing, incidents, verify


class VerifiedWalk(Walk):
    """After each run, besides its daily share, every table is verified whole."""

    def run_and_compare(self, *flags):
        super().run_and_compare(*flags)
        output = verify(self, now=self._now())
        assert differing(output) == {}, output.out
        assert incidents(self, "check_name = 'verify'") == []
        self.done["verified against a plain build"] += output.out.count("against a plain build")


@pytest.mark.slow
@pytest.mark.parametrize("seed", [101, 102])
def test_no_sequence_of_events_gives_a_difference(tmp_path, engine_settings, seed):
    walk = VerifiedWalk(tmp_path, seed, engine_settings)

    walk.go(steps=20)

    assert walk.done["verified against a plain build"] > 20
