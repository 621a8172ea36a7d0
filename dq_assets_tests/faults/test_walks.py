import pytest

from dq_assets_tests.faults.walk import Walk

MOVES = {"deliver", "remove", "reject", "release", "rollback", "backfill", "crash", "setting", "export", "rename"}
"""What a long walk makes. `dq_assets_tests.soak.walks` takes more seeds."""


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (5, 6, 7))])
def test_any_sequence_of_events_ends_in_what_the_reference_gives(tmp_path, engine_settings, seed):
    walk = Walk(tmp_path, seed, engine_settings)

    walk.go(steps=70 if seed else 16)

    assert walk.done["tables compared"] > 30
    assert not seed or walk.done.keys() >= MOVES - ({"backfill"} if seed == 7 else set())
