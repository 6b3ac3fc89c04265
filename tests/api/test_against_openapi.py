"""schemathesis makes requests from our OpenAPI document, valid and not, and each is signed for real."""

import itertools
import secrets

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from appliance.client.transport import sign
from appliance.server.features import REGISTRY
from tests.api.belongings import Belongings
from tests.harness import Appliance

EXAMPLES = 16
ROUTES = [route for route in REGISTRY.routes if not route.for_humans]
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def target(tmp_path_factory, program):
    appliance = Appliance(tmp_path_factory.mktemp("fuzzed"), "--hosted-memory", program=program).start()
    yield appliance
    appliance.stop()
    assert "Traceback" not in appliance.log.read_text()


@pytest.fixture(scope="module")
def schema(target):
    document = target.http.get("/openapi.json").json()
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        operation.pop("security", None)  # The headers are made below, since they cover the rest of the request.
        operation["parameters"] = [
            parameter
            for parameter in operation["parameters"]
            if parameter["in"] != "header" and parameter["name"] != "wait"  # A long poll would only be slow.
        ]
    return schemathesis.openapi.from_dict(document)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.name)
def test_no_request_gets_a_500_and_every_answer_fits_its_schema(target, schema, route):
    belongings, turns = Belongings(target), itertools.count()
    caller = belongings.owner.master if getattr(route.guard, "master", False) else belongings.owner
    operation = schema.find_operation_by_id(route.name)

    def signing(request):
        if next(turns) % 4:  # Mostly real ids, so that requests get past the look-up.
            request.url = target.url + belongings.path_for(route.path) + "".join(request.url.partition("?")[1:])
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        request.headers["Idempotency-Key"] = secrets.token_hex(8)
        request.headers.update(
            sign(caller.credentials, target.url, request.method, request.path_url, body, request.headers)
        )
        return request

    @seed(1)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
    def run(case):
        case.validate_response(case.call(base_url=target.url, session=session, auth=signing), checks=CHECKS)

    with requests.Session() as session:
        session.trust_env = False
        run()
    assert next(turns) > 0
