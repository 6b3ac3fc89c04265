"""Search by meaning, with the real model."""

import json
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

from appliance.client import exports
from appliance.config.datadir import DataDir
from appliance.embeddings import download, health
from appliance.embeddings.model import ModelError
from appliance.embeddings.onnx_model import OnnxModel
from tests.benchmarks.relevance import measure
from tests.connectors.stand_in import stand_in
from tests.harness import Appliance, eventually, ok
from tests.in_process import ApplianceWithInProcessCommands
from tests.memory.search.meaning import embedded, embedding_service, unembedded

SEARCH = "/v1/me/memory/search"
TEA, QUESTION = "Drinks oolong every morning.", "favourite beverage"
OTHERS = ["The deploy runs on Fridays.", "Owns an old estate car.", "Takes cello lessons.", "The router is upstairs."]


@pytest.fixture(scope="module")
def meaning(tmp_path_factory, program, model_folder):
    flags = ("--hosted-memory", "--embeddings", model_folder)
    appliance = Appliance(tmp_path_factory.mktemp("meaning"), *flags, program=program).start()
    yield appliance
    appliance.stop()
    assert "Traceback" not in appliance.log.read_text()


@pytest.fixture
def start(new_appliance):
    def started(embeddings, *flags, **options):
        flags = ("--hosted-memory", "--embeddings", embeddings, *flags)
        return new_appliance(*flags, kind=ApplianceWithInProcessCommands, **options).start()

    return started


def tea_drinker(appliance):
    muse = appliance.join()
    muse.tea = muse.remember(TEA)
    for text in OTHERS:
        muse.remember(text)
    return muse


def state_of(appliance, state):
    """What `status` says of the model, once that is in this state."""
    eventually(lambda: (now := health.load(DataDir(appliance.data))) and now.state == state)
    return appliance.json("status")["embeddings"]


def vectors_of(appliance, muse):
    sql = "SELECT sealed FROM memory_vector JOIN memory_space ON number = row >> 32 WHERE muse_id = ? ORDER BY row"
    return [sealed for (sealed,) in appliance.sql(sql, muse.id)]


def test_a_record_is_found_by_a_question_that_shares_no_word_with_it(meaning, server):
    muse = embedded(tea_drinker(meaning))
    assert muse.find(QUESTION)[0] == muse.tea["id"]
    assert muse.find(QUESTION, kinds=["claim"]) == []
    assert muse.tea["id"] in ok(muse.post("/v1/me/memory/context", {"focus": QUESTION, "max_bytes": 180}))["ids"]
    assert tea_drinker(server).find(QUESTION) == []


def test_the_exact_word_comes_before_what_only_means_the_same(meaning):
    muse = meaning.join()
    exact = muse.remember("The invoice lists one beverage, two chairs, a lamp and the delivery.")
    near = muse.remember("Drinks tea, coffee and juice.")
    assert embedded(muse).find("beverage") == [exact["id"], near["id"]]


def test_a_superseded_record_is_not_found_by_its_meaning(meaning):
    muse = tea_drinker(meaning)
    newer = muse.remember("Has switched to black coffee.", supersedes=[muse.tea["id"]])
    found = embedded(muse).find(QUESTION)
    assert (found[0], muse.tea["id"] in found) == (newer["id"], False)


def test_another_muses_records_change_no_score(meaning):
    muse, other = embedded(tea_drinker(meaning)), meaning.join()
    before = ok(muse.post(SEARCH, {"query": QUESTION}))
    for number in range(20):
        other.remember(f"My favourite beverage is tea number {number}.")
    embedded(other).find(QUESTION)
    meaning.restart()
    assert eventually(lambda: (now := ok(muse.post(SEARCH, {"query": QUESTION})))["items"] and now) == before


def test_a_vector_is_sealed_and_goes_with_a_correction_a_forget_or_the_account(meaning, model_folder):
    muse = embedded(tea_drinker(meaning))
    first, *others = vectors_of(meaning, muse)
    (plain,) = OnnxModel(model_folder).embed([TEA])
    assert first in meaning.bytes_on_disk() and plain[:32] not in meaning.bytes_on_disk()
    manifest = exports.create_export(muse.muse)
    assert b"vector" not in exports.download(muse.muse, manifest, manifest.parts[0])

    corrected = muse.correct(muse.tea, "Is afraid of spiders and snakes.")
    assert first not in vectors_of(meaning, muse)
    assert embedded(muse).find("phobias")[0] == corrected["id"] != next(iter(muse.find(QUESTION)), None)

    second = vectors_of(meaning, muse)[0]
    scrubbed = ok(muse.forget(corrected))["scrubbed"]
    assert (vectors_of(meaning, muse), corrected["id"] in muse.find("phobias")) == (others, False)
    eventually(
        lambda: all(sealed[:48] not in meaning.bytes_on_disk() for sealed in (first, second)), 0 if scrubbed else 20
    )

    ok(muse.master.delete("/api/me", {"confirm": muse.handle}))
    eventually(lambda: all(sealed[:48] not in meaning.bytes_on_disk() for sealed in others))


def test_no_restore_brings_back_a_forgotten_records_vector(start, model_folder, restored):
    own = start(model_folder)
    muse = embedded(tea_drinker(own))
    gone, *kept = vectors_of(own, muse)
    archive = own.backup()
    ok(muse.forget(muse.tea))
    assert own.json("restore-drill", archive, "--archive-only")["ok"]
    new = restored(own, archive)
    assert set(vectors_of(new, muse)) <= set(kept) and gone[:48] not in new.bytes_on_disk()
    assert eventually(lambda: muse.find("musical instrument"))
    assert muse.tea["id"] not in embedded(muse).find(QUESTION)


def test_turning_it_on_or_changing_the_model_embeds_what_is_stored(own, model_folder):
    muse = tea_drinker(own)
    assert (unembedded(muse), vectors_of(own, muse), own.json("status")["embeddings"]["state"]) == (0, [], "off")
    own.restart("--embeddings", str(model_folder))
    assert embedded(muse).find(QUESTION)[0] == muse.tea["id"]
    with embedding_service(model_folder) as service:
        service.spoil = lambda vectors: [vector[:200] for vector in vectors]
        own.restart("--embeddings", f"{service.url}/v1", "--embeddings-model", "short")
        assert embedded(muse).find(QUESTION)[0] == muse.tea["id"]
    assert {request["model"] for request in service.requests} == {"short"}
    assert [len(sealed) < 300 for sealed in vectors_of(own, muse)] == [True] * 5
    assert service.url in own.http.get("/api/memory-policy").json()["terms"]["embeddings"]


def test_while_a_service_hangs_or_gives_the_wrong_shape_writes_and_words_go_on(start, model_folder):
    with embedding_service(model_folder) as service:
        own = start(f"{service.url}/v1", "--embeddings-model", "minilm")
        muse = embedded(tea_drinker(own))
        before = vectors_of(own, muse)

        service.spoil = lambda vectors: [vector[:7] for vector in vectors]
        written = muse.remember("The kettle is blue.")
        assert "wrong shape: 7 numbers, where it gave 384" in state_of(own, "failing")["problem"]
        assert (muse.find("kettle"), unembedded(muse), vectors_of(own, muse)) == ([written["id"]], 1, before)

        service.spoil = list
        assert embedded(muse).find(QUESTION)[0] == muse.tea["id"]

        release = threading.Event()
        service.spoil = lambda vectors: release.wait(30) and vectors
        written = muse.remember("The teapot is green.")
        assert (muse.find("teapot"), unembedded(muse)) == ([written["id"]], 1)
        release.set()
        embedded(muse)


@pytest.mark.parametrize(("name", "content"), [("tokenizer.json", b"{}"), ("onnx/model_quantized.onnx", b"junk")])
def test_a_damaged_folder_is_named(model_folder, tmp_path, name, content):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    (folder / name).write_bytes(content)
    with pytest.raises(ModelError, match=f"{name} cannot be loaded"):
        OnnxModel(folder)
    (folder / name).unlink()
    with pytest.raises(ModelError, match=r"needs tokenizer\.json"):
        OnnxModel(folder)


def test_local_downloads_once_refuses_a_wrong_hash_and_searches_by_words_meanwhile(start, model_folder):
    paths = {f"/{download.NAME}/resolve/{download.REVISION}/{name}": model_folder / name for name in download.SHA256}
    with stand_in() as hub:
        hub.otherwise = b"not the model"
        own = start("local", env={"HF_ENDPOINT": hub.url})
        muse = tea_drinker(own)
        assert "expected SHA-256" in state_of(own, "failing")["problem"]
        assert (muse.find("oolong"), muse.find(QUESTION), unembedded(muse)) == ([muse.tea["id"]], [], 5)
        assert [path for path in (own.data / "models").rglob("*") if path.is_file()] == []

        hub.replies |= {target: path.read_bytes() for target, path in paths.items()}
        assert embedded(muse).find(QUESTION)[0] == muse.tea["id"]
        hub.asked.clear()
        own.restart()
        assert eventually(lambda: muse.find(QUESTION))[0] == muse.tea["id"]
        assert (hub.asked, state_of(own, "working")["unembedded"]) == ([], 0)


def test_a_long_record_is_found_by_the_meaning_of_any_part_and_shows_that_part(meaning):
    muse = tea_drinker(meaning)
    minutes = " ".join(
        f"Item {number}: the committee approved the accounts for quarter {number}." for number in range(90)
    )
    part = "The puppy was sick all night, so the vet gave it antibiotics and told us to feed it boiled rice."
    long = muse.remember(f"{minutes}\n\n{part}\n\n{minutes}")
    query = "Has my dog been ill?"
    best = ok(embedded(muse).post(SEARCH, {"query": query}))["items"][0]
    assert best["id"] == long["id"]
    assert "the vet gave it antibiotics" in best["excerpt"]
    assert "puppy" in ok(muse.post("/v1/me/memory/context", {"focus": query, "max_bytes": 12_000}))["text"]


def test_with_the_model_it_is_silent_on_nine_in_ten_prompts_and_keeps_nine_in_ten_answers(meaning):
    results = measure(meaning.join())
    for name in ("silent on small talk", "silent on unrelated", "answers kept"):
        right, count = results[name]
        assert right >= 0.9 * count, results


def test_a_service_gets_its_key_and_prefixes_and_texts_that_it_can_take(start, model_folder, tmp_path):
    key = tmp_path / "key"
    key.write_text("wrong-secret\n")
    prefixes = ("--embeddings-query-prefix", "query: ", "--embeddings-record-prefix", "passage: ")
    with embedding_service(model_folder) as service:
        service.key, service.longest = "right-secret", 300
        env = {"APPLIANCE_EMBEDDINGS_KEY_FILE": str(key)}
        own = start(f"{service.url}/v1", "--embeddings-model", "minilm", *prefixes, env=env)
        muse = tea_drinker(own)
        long = muse.remember("The puppy was sick all night, and the vet gave it antibiotics. " * 15)
        assert "refused the key (401)" in state_of(own, "failing")["problem"]
        assert muse.find("oolong") == [muse.tea["id"]]

        key.write_text("right-secret\n")
        own.restart()
        assert embedded(muse).find("Has my dog been ill?")[0] == long["id"]
    sent = [text for request in service.requests for text in request["input"]]
    assert {f"passage: {TEA}", "query: Has my dog been ill?"} < set(sent)
    assert all(text.startswith(("query: ", "passage: ")) for text in sent)
    assert "-secret" not in own.log.read_text() + own.data.joinpath("appliance.toml").read_text()


def test_a_model_that_finds_everything_alike_gets_a_floor_of_its_own(start, model_folder):
    with embedding_service(model_folder) as service:  # Like e5's, every cosine is then above 0.7.
        service.spoil = lambda vectors: [[*(one / np.linalg.norm(one)), *[0.2] * 64] for one in map(np.array, vectors)]
        muse = embedded(tea_drinker(start(f"{service.url}/v1", "--embeddings-model", "alike")))
        assert (muse.find("zzqx vrrp"), muse.find(QUESTION, relevant_only=True)) == ([], [muse.tea["id"]])


def test_a_folders_own_pooling_is_used(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    (folder / "1_Pooling").mkdir()

    def made_with(config):
        (folder / "1_Pooling/config.json").write_text(json.dumps(config))
        model = OnnxModel(folder)
        return model.tag, *model.embed([TEA])

    plain = OnnxModel(model_folder)
    mean = made_with({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True})
    first = made_with({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    assert mean == (plain.tag, *plain.embed([TEA]))
    assert first == made_with({"pooling_mode": "cls"}) and set(first).isdisjoint(mean)
    with pytest.raises(ModelError, match="asks for the pooling 'weightedmean'"):
        made_with({"pooling_mode_weightedmean_tokens": True})


def test_a_command_that_ends_while_the_model_is_running_exits_with_its_own_status(model_folder):
    """As a server does that is stopped while it embeds. The last lines keep Python exiting until the model returns."""
    script = """if True:
        import pathlib, sys, threading, time
        from appliance.cli.main import main
        from appliance.embeddings.onnx_model import OnnxModel
        model = OnnxModel(pathlib.Path(sys.argv.pop(1)))
        threading.Thread(target=lambda: [model.embed(["tea " * 100] * 4) for _ in range(9999)], daemon=True).start()
        time.sleep(0.2)
        class SlowToGo:
            def __del__(self, sleep=time.sleep): sleep(1)
        sys.modules["slow to go"] = SlowToGo()
        main()"""
    command = [sys.executable, "-c", script, model_folder]
    done = [subprocess.run([*command, flag], capture_output=True, text=True) for flag in ("--version", "--nonsense")]
    assert [one.returncode for one in done] == [0, 2]
    assert done[0].stdout.startswith("appliance ")
