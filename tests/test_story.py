"""The tutorial and the README's walks. CI also runs them against the built executable."""

import asyncio
import json
import re

from mcp import Client, StdioServerParameters

from appliance.client.muse import Muse
from appliance.embeddings import download
from tests.connectors.stand_in import stand_in
from tests.harness import ROOT, Appliance
from tests.typing_along import blocks, type_along, without_ids_and_dates

README = (ROOT / "README.md").read_text()


def recalled_texts(printed):
    return sorted(re.findall(r"^mem_\w+  .*  (.+)$", printed, re.MULTILINE))


def test_the_tutorial_runs_as_typed_and_prints_what_it_shows(program, system_programs, tmp_path):
    steps = blocks((ROOT / "docs/start/tutorial.md").read_text())
    printed = type_along([commands for commands, _ in steps], tmp_path, program)

    assert sum(bool(shown) for _, shown in steps) >= 6
    for (commands, shown), output in zip(steps, printed, strict=True):
        lines = without_ids_and_dates(output).splitlines()
        for line in shown:
            assert any(one.startswith(without_ids_and_dates(line)) for one in lines), commands + output
    assert recalled_texts(printed[-2]) == ["Ada likes green tea", "Ada lives in Leeds"]
    assert not (tmp_path / "musespace-tutorial").exists()


def test_the_quick_start_runs_as_typed(program, model_folder, tmp_path):
    first_screen, forget, go_back, *_ = (commands for commands, _ in blocks(README))
    (serve,) = re.findall(r"^packaging/run serve [^#]+", first_screen, re.MULTILINE)
    in_another_terminal = f"{serve} &\nuntil packaging/run ready; do sleep 0.2; done"
    stop_the_server = "kill $!; wait $!"
    with stand_in() as hub:
        for name in download.SHA256:
            hub.replies[f"/{download.NAME}/resolve/{download.REVISION}/{name}"] = (model_folder / name).read_bytes()
        typed = [in_another_terminal, forget, stop_the_server, go_back]
        _, before, _, after = type_along(typed, tmp_path, program, {"HF_ENDPOINT": hub.url})

    assert recalled_texts(before) == ["Ada likes green tea", "Ada's door code is 4417", "I can open Ada's door"]
    assert "Passed" in before
    assert recalled_texts(after) == ["Ada likes green tea"]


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


def test_three_commands_join_import_notes_and_let_an_mcp_client_recall_one(server, program, tmp_path):
    (tmp_path / "notes/people").mkdir(parents=True)
    (tmp_path / "notes/people/Ana.md").write_text("---\ntags: [family]\ndate: 2026-03-04\n---\nAvoids shellfish.\n")
    (tmp_path / "notes/garden.md").write_text("+++\ntags = ['garden']\n+++\nThe roses need pruning.\n", "utf-16")
    (tmp_path / "more.json").write_text('[{"text": "Omar loves shellfish."}]')
    ((commands, _), *_) = blocks(README.partition("## Move an agent in")[2])
    join, load, serve = (line.partition("#")[0].removeprefix("appliance ") for line in commands.splitlines())

    laptop = Appliance(tmp_path, program=program, env={"HOME": str(tmp_path)})
    laptop.run(*join.replace("http://127.0.0.1:8080", server.url).replace("juniper", "mover").split())
    laptop.run(*load.split())
    laptop.run("muse", "remember", "--from", "more.json")
    listed = laptop.run("muse", "memory", "list").stdout
    assert "The roses need pruning." in listed and "Omar loves shellfish." in listed

    async def recall():
        host = StdioServerParameters(command=program[0], args=[*program[1:], *serve.split()], env=laptop.env)
        async with Client(host) as client:
            return await client.call_tool("recall", {"query": "who avoids shellfish?", "tags": ["family"]})

    (hit,) = asyncio.run(recall()).structured_content["untrusted_content"]["items"]
    assert "Avoids shellfish." in hit["excerpt"] and hit["at"].startswith("2026-03-04")
