"""What is shipped. The last tests need a build, named with `--executable dist/appliance`."""

import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.harness import ROOT, Appliance, eventually, ok
from tests.residents.watching import at_home, census, scripted
from tests.server.wire import is_listening

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def pins(lock):
    return dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "packaging" / lock).read_text(), re.MULTILINE))


@pytest.mark.parametrize("lock", ["requirements.lock", "requirements-build.lock", "requirements-dev.lock"])
def test_every_lock_pins_the_same_dependencies_by_hash_and_names_no_registry(lock):
    pinned, text = pins(lock), (ROOT / "packaging" / lock).read_text()
    for requirement in map(Requirement, PROJECT["dependencies"]):
        assert pinned[canonicalize_name(requirement.name)] in requirement.specifier
    assert pins("requirements.lock").items() <= pinned.items()
    assert all("--hash=sha256:" in entry for entry in re.split(r"\n(?=\w)", text))
    assert "://" not in text


@pytest.mark.slow
def test_the_wheel_alone_serves_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    (entry_points,) = tmp_path.glob("site/*.dist-info/entry_points.txt")
    module, function = re.search(r"appliance = (\S+):(\S+)", entry_points.read_text()).groups()
    script = f"import {module} as m; assert m.__file__.startswith({str(tmp_path)!r}); m.{function}()"
    site = Appliance(tmp_path, program=[sys.executable, "-c", script], env={"PYTHONPATH": str(tmp_path / "site")})
    try:
        muse = site.start("--residents").join()
        assert at_home(site) == 8
        for path in ("/", f"/u/{muse.handle}", "/muse.txt", "/static/site.css"):
            assert site.http.get(path).status_code == 200
    finally:
        site.stop()


def test_a_start_imports_no_library_that_only_some_requests_need():
    script = "import sys, appliance.server.serve; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "appliance.recovery.schedule" in loaded
    assert not {"acme", "coincurve", "obstore", "PIL", "prometheus_client", "sqlite_utils", "mcp"} & set(loaded)


def test_the_residents_move_in_with_all_their_words_and_drawings(new_appliance):
    site = new_appliance("--residents").start()
    assert at_home(site) == 8
    assert census(site) == scripted()


@pytest.fixture
def built(request, new_appliance, tmp_path):
    if not request.config.getoption("--executable"):
        pytest.skip("needs --executable")
    (tmp_path / "unpacked").mkdir()
    return new_appliance(env={"TMPDIR": str(tmp_path / "unpacked")})


def test_every_bundled_library_works(built):
    libraries = built.start().json("doctor")["libraries"]
    assert libraries
    assert [library for library in libraries if not library["ok"]] == []


def test_the_executable_unpacks_into_tmpdir_and_clears_it_on_sigterm(built, tmp_path):
    ok(built.start().http.get("/openapi.json"))
    assert list(tmp_path.glob("unpacked/_MEI*"))
    built.stop()
    assert not list(tmp_path.glob("unpacked/*"))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells a process that its parent has died.")
@pytest.mark.parametrize("moment", ["serving", "starting"])
def test_no_orphan_outlives_a_killed_bootloader(built, moment):
    if moment == "serving":
        built.start()
    else:
        built.process = subprocess.Popen(
            [*built.program, "serve", "--listen", f"127.0.0.1:{built.port}"], env=built.env, cwd=built.folder
        )
    pid = built.process.pid
    (child,) = eventually(lambda: Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    built.kill()

    def is_gone():
        try:
            return "State:\tZ" in Path(f"/proc/{child}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    eventually(is_gone)
    assert not is_listening(built.port)
