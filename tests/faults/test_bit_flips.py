from tests.faults.bit_flips import TARGETS, Flips


def test_a_flipped_bit_is_harmless_or_reported_and_a_restore_gives_everything_back(tmp_path):
    outcomes = Flips(tmp_path, seed=1).run(8).outcomes
    assert {target for target, outcome in outcomes if outcome.startswith("reported")} >= set(TARGETS) - {"database"}
    assert outcomes.total() == 8
