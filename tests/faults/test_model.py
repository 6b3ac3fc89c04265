from appliance.deletion.entries import JOURNAL
from appliance.server.features import REGISTRY
from tests.faults.disasters import Survivor
from tests.faults.model import Model, embedding_flags
from tests.faults.states import all_states

OUT_OF_REACH = {
    "over within moments; tests/taking_away/test_slices.py and tests/recovery/ restore in the middle of them": """
        archived_id archived_id.kind=clip archived_id.kind=comment challenge change_outbox change_log.error
        change_log.unsaved_ms memory_export.state=building muse.deleted pending_slice""",
    "needs the house muses, and tests/residents/test_only_once.py drills them": "muse.resident",
    "needs a flag of `serve`, and tests/taking_away/test_settings.py drills it": "access_setting.override",
    "only an upgrade sets it, and tests/importer/test_earlier_releases.py drills it": "muse_key.knows_old_notes",
    "needs a client whose clock is fast": "early_nonce",
    "needs a sister site's own key": "connection.countersignature",
}


def test_a_restored_instance_equals_the_model_in_every_state_and_every_drill_passes(new_appliance):
    """A new kind of entry, table, column or value fails this until a maker in things.py gives rise to it."""
    with embedding_flags() as flags:
        site = new_appliance(*flags, kind=Survivor, is_eager=True).start()
        model = Model(site, seed=1).run(rounds=len(Model.DISASTERS))
    assert model.kinds == {JOURNAL, *(eraser.kind for eraser in REGISTRY.erasers)}
    assert all_states(site) - model.states - {one for some in OUT_OF_REACH.values() for one in some.split()} == set()
    assert model.counts["writes that went back"] > 0
    assert {one.visible for one in model.things} == {True, False}
