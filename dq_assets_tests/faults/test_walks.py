import pytest

from dq_assets_tests.faults.walk import Walk

MOVES = {"deliver", "remove", "reject", "release", "rollback", "backfill", "crash"}
"""Each long walk makes all of these. `dq_assets_tests.soak.walks` takes more seeds."""


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_any_sequence_of_events_ends_in_what_the_reference_gives(tmp_path, engine_settings, seed):
    walk = Walk(tmp_path, seed, engine_settings)

    walk.go(steps=50 if seed else 16)

    assert walk.done["tables compared"] > 30
    assert not seed or walk.done.keys() >= MOVES
