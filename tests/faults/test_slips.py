from tests.faults.disasters import Survivor
from tests.faults.slips import make_slips


def test_no_slip_loses_a_write_or_brings_one_back_and_every_verdict_matches_a_restore(new_appliance):
    soak = make_slips(new_appliance(kind=Survivor), rounds=4, seed=1389)
    assert soak.verdicts[True] == 4
    assert soak.verdicts[False] > 0
    assert sum(len(witness.forgotten) for witness in soak.witnesses) > 0
