import os

from appliance.storage.objects.places import open_store


def test_a_bucket_lists_only_the_objects_directly_under_its_prefix(bucket, monkeypatch):
    store = open_store(bucket.url)
    for name in ("a", "z"):
        store.write(name, b"", replace=False)
    flat = store.list()
    open_store(f"{bucket.url}/deeper").write("b", b"", replace=False)
    assert store.list() == flat
    monkeypatch.setattr("appliance.storage.objects.s3.PAGE_OBJECTS", 1)  # As if the deeper prefix held many.
    assert store.list() == flat
    assert [listed.name for listed in flat] == ["a", "z"]


def test_a_file_that_is_deleted_during_a_listing_does_not_fail_it(tmp_path, monkeypatch):
    class Scanned(list):
        def __enter__(self):
            (tmp_path / "gone").unlink()
            return self

        def __exit__(self, *_):
            pass

    for name in ("gone", "kept"):
        (tmp_path / name).touch()
    scanned = Scanned(os.scandir(tmp_path))
    monkeypatch.setattr(os, "scandir", lambda _: scanned)
    assert [listed.name for listed in open_store(str(tmp_path)).list()] == ["kept"]
