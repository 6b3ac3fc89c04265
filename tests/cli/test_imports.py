"""A command loads no heavy library that it does not need, since loading is most of what a short command costs."""

import sys

import pytest

from tests.harness import Appliance

NEEDED_BY_SOME = {
    *("acme", "apsw", "coincurve", "Crypto", "cryptography", "httpx", "jinja2", "litestar", "markdown_it", "mcp"),
    *("numpy", "obstore", "onnxruntime", "PIL", "prometheus_client", "pydantic", "pyrage", "sqlite_utils", "Stemmer"),
    *("asyncio", "huggingface_hub", "ijson", "pygments", "rich", "tokenizers", "uvicorn", "uvloop", "yaml"),
}
TELLING_ITS_MODULES = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from appliance.cli.main import main
main()
"""


def heavy_libraries(site, *arguments):
    return NEEDED_BY_SOME & set(site.run(*arguments).stderr.splitlines()[-1].split())


@pytest.fixture
def site(tmp_path):
    return Appliance(tmp_path, program=[sys.executable, "-c", TELLING_ITS_MODULES], env={"HOME": str(tmp_path)})


def test_the_version_needs_none(site):
    assert heavy_libraries(site, "--version") == set()


def test_a_muses_commands_need_only_an_http_client(site, server):
    assert heavy_libraries(site, "muse", "--help") == {"httpx"}  # This imports the module of each command.
    for arguments in (("join", server.url, "--handle", "light", "--memory"), ("remember", "tea"), ("recall", "tea")):
        assert heavy_libraries(site, "muse", *arguments) == {"httpx"}


def test_no_operators_command_loads_the_server_before_it_runs(site):
    assert heavy_libraries(site, "--help") <= {"apsw", "asyncio", "cryptography", "pyrage", "Stemmer"}


def test_a_server_at_rest_has_loaded_nothing_that_only_some_requests_or_the_mcp_sdk_need(site):
    site.start("--hosted-memory").stop()
    loaded = set(site.log.read_text().splitlines()[-1].split())
    assert "appliance.recovery.backups.schedule" in loaded
    assert not {"acme", "coincurve", "obstore", "PIL", "prometheus_client", "sqlite_utils", "httpx"} & loaded
    assert not {"numpy", "onnxruntime", "tokenizers", "mcp", "pydantic", "attrs"} & loaded
