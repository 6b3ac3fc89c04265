from tests.importer.model import Model


def test_after_any_history_the_files_notes_are_recalled_and_the_forgotten_are_not(live, monkeypatch, system_programs):
    model = Model(live, monkeypatch, seed=1).run(steps=2 * sum(weight for _, weight in Model.WEIGHTS))
    assert all(model.counts[name] for name in ("restored", "removed", "superseded", "revised", "forgotten"))
    assert model.forgotten
