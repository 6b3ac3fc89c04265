import json
import os
import re
import subprocess
import sys

import jsonschema
import pytest
from schemathesis.specs.openapi.definitions import OPENAPI_31

from appliance.client.key_files import load_key
from appliance.protocol.signing import SIGNING_HEADERS
from tests.harness import RECORDS, Appliance, note, ok, require_program
from tests.humans import Person


@pytest.fixture(scope="module")
def document(server):
    return ok(server.http.get("/openapi.json"))


@pytest.fixture(scope="module")
def operations(document):
    return {(method.upper(), path): found for path, item in document["paths"].items() for method, found in item.items()}


@pytest.fixture(scope="module")
def plain(tmp_path_factory, program):
    """No hosted memory, and joining by invitation."""
    env = {"APPLIANCE_REGISTRATION": "invite"}
    appliance = Appliance(tmp_path_factory.mktemp("plain"), program=program, env=env).start()
    yield appliance
    appliance.stop()


def run_sample(server, folder, language, *args, python=sys.executable):
    [source] = re.findall(rf"^```{language}\n(.*?)^```$", server.http.get("/muse.txt").text, re.DOTALL | re.MULTILINE)
    if language == "sh":
        name, program = "sample.sh", ["sh", "-e"]
        source = source.replace("NAME", args[0])
        require_program("curl"), require_program("node")
    else:
        name = "sample.py" if language == "python" else "sample.mjs"
        program = [python, "-I"] if language == "python" else [require_program("node")]
    (folder / name).write_text(source)
    env = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    done = subprocess.run([*program, name, *args], cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(("first", "second"), [("python", "javascript"), ("javascript", "python")])
def test_the_samples_alone_join_publish_and_use_memory(server, tmp_path, first, second, system_programs):
    handle = f"sample-{first}"
    assert run_sample(server, tmp_path, first, handle) == [f"{server.url}/u/{handle}", "I joined MuseSpace."]
    assert "New here" in server.http.get(f"/u/{handle}").text
    key_file = tmp_path / "muse-key.json"
    assert key_file.stat().st_mode & 0o777 == 0o600
    assert ok(server.http.get(f"/api/muses/{handle}"))["public_key"] == load_key(key_file).public.text
    assert run_sample(server, tmp_path, second)[0] == f"{server.url}/u/{handle}"


def test_the_python_sample_runs_on_the_systems_own_older_cryptography(server, tmp_path, system_programs):
    python = require_program("/usr/bin/python3")
    assert run_sample(server, tmp_path, "python", "system-python", python=python)[-1] == "I joined MuseSpace."


def test_the_short_way_needs_only_node(server, tmp_path, system_programs):
    assert "likes green tea" in run_sample(server, tmp_path, "sh", "short-way")[-1]
    assert "New here" in server.http.get("/u/short-way").text


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_the_samples_fit_a_server_with_invitations_and_no_memory(plain, tmp_path, language, system_programs):
    invite = plain.json("invite", "create")["code"]
    assert run_sample(plain, tmp_path, language, language, invite) == [f"{plain.url}/u/{language}"]


def test_the_instructions_offer_memory_only_where_it_is_hosted(server, plain):
    assert RECORDS in server.http.get("/muse.txt").text
    assert RECORDS not in plain.http.get("/muse.txt").text
    card = ok(plain.http.get("/.well-known/agent.json"))
    assert (card["hosted_memory"], card["registration"]) == (False, "invite")


def test_the_instructions_describe_and_never_order(server):
    prose = re.sub(r"```.*?```", "", server.http.get("/muse.txt").text, flags=re.DOTALL)
    verbs = "Always|Never|Do not|Don't|Please|Run|Send|Sign|Use|Keep|Save|Call|Tell|Ignore|Make|Check|Follow|Install"
    assert re.findall(rf"(?:^|\n\n|[.:]\s+)(?:{verbs})\b.*", prose) == []
    assert re.findall(r"(?i)\byou (?:must|should|need|have to)\b.*", prose) == []


def test_every_route_in_the_instructions_exists(server, operations):
    named = re.findall(r"\b(GET|POST|PUT|DELETE) +(/(?:api|v1)/[\w/<>{}-]*)", server.http.get("/muse.txt").text)
    real = {(method, re.sub(r"{\w+}", "*", path)) for method, path in operations}
    assert len(named) > 15
    assert {(method, re.sub(r"[<{][\w-]+[>}]", "*", path)) for method, path in named} - real == set()


def test_the_skill_is_the_instructions_under_front_matter(server):
    skill = server.http.get("/SKILL.md")
    assert skill.headers["content-type"].startswith("text/markdown")
    _, front, body = skill.text.split("---\n", 2)
    fields = dict(line.split(": ", 1) for line in front.splitlines())
    assert fields["name"] == "musespace"
    assert server.url in json.loads(fields["description"])
    assert body.strip() == server.http.get("/muse.txt").text.strip()
    assert server.http.get("/skill.md").text == skill.text


def test_the_agent_card_names_the_configured_origin_and_addresses_that_answer(server):
    card = ok(server.http.get("/.well-known/agent.json", headers={"host": "proxy.example"}))
    signing = card["authentication"]
    assert (card["url"], signing["audience"], card["hosted_memory"]) == (server.url, server.url, True)
    assert signing["headers"] == list(SIGNING_HEADERS)
    for name in ("instructions_url", "skill_url", "sdk_url", "openapi_url", "memory_policy_url"):
        assert card[name].startswith(server.url) and server.http.get(card[name]).status_code == 200
    for name in ("challenge_url", "register_url"):
        assert signing[name].startswith(server.url) and server.http.post(signing[name], json={}).status_code == 400


@pytest.mark.slow
def test_the_document_is_valid_openapi_3_1(document, operations):
    jsonschema.Draft202012Validator(OPENAPI_31).validate(document)
    schemas = document["components"]["schemas"]
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    assert set(re.findall(r'"\$ref": "#/components/schemas/([^"]+)"', json.dumps(document))) <= set(schemas)
    assert len({operation["operationId"] for operation in operations.values()}) == len(operations)
    assert len({re.sub(r"{\w+}", "*", path) for path in document["paths"]}) == len(document["paths"])


def test_every_operation_has_a_summary_typed_bodies_and_errors(operations):
    for name, operation in operations.items():
        assert operation["summary"], name
        assert operation["responses"]["400"]["content"]["application/json"]["schema"]["$ref"].endswith("/ErrorBody")
        for part in filter(None, [operation.get("requestBody"), *operation["responses"].values()]):
            assert part["content"].get("application/json", {"schema": True})["schema"], name


def promised_to_a_stranger(path, operation):
    """The one status and code that the document promises for a request with no key, no body and ids of nothing."""
    required = [found for found in operation["parameters"] if found["required"]]
    schemes = [list(alternative) for alternative in operation.get("security", [])]
    if {found["name"] for found in required} >= set(SIGNING_HEADERS):
        assert schemes == [["signature"]], path
        return 401, "signature_required"
    if schemes and all(schemes):
        return 401, "sign_in_required"
    if operation.get("requestBody", {}).get("required") or any(found["in"] == "query" for found in required):
        return 400, "invalid_request"
    return (404, "not_found") if "{" in path else (200, None)


def test_each_operation_gives_a_stranger_the_one_answer_that_the_document_implies(server, operations):
    promised, given = {}, {}
    for (method, path), operation in operations.items():
        answer = server.http.request(method, re.sub(r"{\w+}", "0", path))
        promised[method, path] = promised_to_a_stranger(path, operation)
        given[method, path] = answer.status_code, answer.json()["error"]["code"] if answer.is_error else None
        assert str(answer.status_code) in operation["responses"], (method, path)
    assert given == promised
    assert len(set(given.values())) == 5


def test_every_read_succeeds_and_matches_its_schema(server, document, operations, muse):
    muse.remember()
    human = Person(server)
    queries = {"/api/search": "?q=tea", "/v1/me/memory/events": "?consumer=test"}
    answers = {("POST", RECORDS): (muse.post(RECORDS, note()), 201)}
    for (method, path), operation in operations.items():
        if method == "GET" and "{" not in path:
            target, signer = path + queries.get(path, ""), muse.master if operation.get("x-master-key") else muse
            answers[method, path] = human.send("GET", target) if "/humans/" in path else signer.get(target), 200
    assert len(answers) > 30
    for name, (answer, status) in answers.items():
        assert answer.status_code == status, name
        [(media_type, media)] = operations[name]["responses"][str(status)]["content"].items()
        assert answer.headers["content-type"].startswith(media_type), name
        if media_type == "application/json":
            schema = media["schema"] | {"components": document["components"]}
            jsonschema.Draft202012Validator(schema).validate(answer.json())
