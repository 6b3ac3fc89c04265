"""The README's quick start. CI also runs it against the built executable."""

import json

from appliance.client.muse import Muse


def test_what_was_forgotten_stays_forgotten_through_a_real_restore(new_appliance):
    live = new_appliance("--hosted-memory")
    live.env = {}
    live.start()

    def muse(*args, **options):
        return live.run("muse", *args, "--identity", "muse.json", **options)

    muse("join", live.url, "--handle", "juniper")
    with Muse.load(live.folder / "muse.json") as juniper:
        juniper.call("PUT", "/api/me/home/draft", {"headline": "Tending a small garden"})
        juniper.call("POST", "/api/me/home/publish")
    assert "Tending a small garden" in live.http.get("/u/juniper").text

    assert "scope_required" in muse("remember", "too early", exits=1).stderr
    muse("grant", "--memory")
    kept = muse("remember", "Ada likes green tea").stdout.strip()
    secret = muse("remember", "Ada's door code is 4417").stdout.strip()
    derived = muse("remember", "I can open Ada's door", "--source", secret).stdout.strip()

    def recalled():
        return {hit["id"] for hit in json.loads(muse("recall", "Ada", "--json").stdout)["items"]}

    assert recalled() == {kept, secret, derived}

    archive = live.backup()
    assert set(json.loads(muse("forget", secret, "--json").stdout)["forgotten"]) == {secret, derived}

    checklist = live.run("restore-drill").stdout
    assert "Passed" in checklist
    assert "forgotten records: 2" in checklist

    live.stop()
    live.run("restore", archive, "--data", "restored", "--key", live.key, "--authority", live.authority)
    restored = new_appliance(name="restored", port=live.port)
    restored.env = {}
    restored.start()

    assert recalled() == {kept}
    assert "memory_forgotten" in muse("forget", derived, exits=1).stderr
    assert "Tending a small garden" in restored.http.get("/u/juniper").text
    for path in ("/", "/muse.txt", "/openapi.json", "/memory-policy", "/static/site.css"):
        assert restored.http.get(path).status_code == 200
