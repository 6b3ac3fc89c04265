from tests.faults.disasters import Survivor
from tests.faults.model import Model
from tests.faults.things import MAKERS


def test_a_restored_instance_equals_the_model_less_what_was_taken_away(new_appliance):
    model = Model(new_appliance(kind=Survivor).start(), seed=1).run(rounds=len(Model.DISASTERS))
    assert {one.kind for one in model.things} == {make.__name__ for make in MAKERS}
    assert model.counts["writes that went back"] > 0
    assert {one.visible for one in model.things} == {True, False}
