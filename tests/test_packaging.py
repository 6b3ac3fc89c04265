"""What is shipped. The last tests need a build, named with `--executable dist/appliance`."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.harness import ROOT, Appliance, eventually, ok, refusal, require_program
from tests.humans import post_clip
from tests.residents.watching import at_home, census, scripted
from tests.server.wire import is_listening
from tests.social.doings import new_album, upload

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


def test_the_lowest_allowed_versions_have_been_tested():
    tested = (ROOT / "packaging/floors.txt").read_text().splitlines()
    required = [*PROJECT["dependencies"], *chain(*PROJECT["optional-dependencies"].values())]
    assert tested == required, "Run packaging/test-floors, which records the requirements that pass."


def test_the_typescript_clients_lock_pins_by_hash_and_names_no_registry():
    lock = json.loads((ROOT / "tests/mcp/typescript/package-lock.json").read_text())
    _project, *packages = lock["packages"].values()
    assert packages and all("integrity" in package and "resolved" not in package for package in packages)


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
        for path in ("/", f"/u/{muse.handle}", "/muse.txt", "/static/site.css", "/static/any/studio/page.js"):
            assert site.http.get(path).status_code == 200
    finally:
        site.stop()


def test_the_residents_move_in_with_all_their_words_and_drawings(new_appliance):
    site = new_appliance("--residents").start()
    assert at_home(site) == 8
    assert census(site) == scripted()


@pytest.fixture
def built(request, new_appliance, tmp_path):
    """An appliance that runs a copy of the executable, with a cache of its own."""
    if not request.config.getoption("--executable"):
        pytest.skip("needs --executable")
    site = new_appliance("--hosted-memory", env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    site.program = [shutil.copy(site.program[0], tmp_path / "appliance")]
    return site


def test_every_bundled_library_works(built):
    libraries = built.start().json("doctor")["libraries"]
    assert libraries
    assert [library for library in libraries if not library["ok"]] == []


def test_word_lists_and_the_heic_decoder_are_found_inside_the_executable(built):
    muse = built.start().join()
    comments = f"/api/clips/{post_clip(muse)['id']}/comments"
    for text in ("free-nft.finance", "zoo yard wolf vivid tuna swamp robot quiz pizza oyster noodle mango"):
        assert refusal(muse.post(comments, {"text": text})) == (400, "screened_out")
    ok(upload(muse, new_album(muse), (ROOT / "tests/social/turned.heic").read_bytes()), 201)


def test_the_executable_is_small_and_holds_no_adapter(built, tmp_path, system_programs):
    from PyInstaller.archive.readers import pkg_archive_contents  # Importing it runs ldd.

    most = 90_000_000 if platform.machine() == "aarch64" else 80_000_000  # There, conda-forge's SQLite brings ICU.
    assert built.program[0].stat().st_size <= most
    built.run("--version")
    (program,) = tmp_path.glob("cache/*/*/appliance")
    modules = set(pkg_archive_contents(str(program)))
    assert "mcp.server" in modules
    assert not {"appliance.client.adapters", "langgraph", "agents", "openai"} & modules


def test_a_killed_server_leaves_no_process_and_no_more_files(built, tmp_path):
    built.env["TMPDIR"] = str(tmp_path / "cache")
    built.run("--version")
    unpacked = set(tmp_path.glob("cache/**/*"))
    assert unpacked
    for _ in range(2):
        ok(built.start().http.get("/openapi.json"))
        built.kill()
        assert not is_listening(built.port)
    assert set(tmp_path.glob("cache/**/*")) == unpacked


def test_a_home_folder_can_also_be_the_data_directory(built):
    built.data.mkdir(mode=0o700)
    built.env = {"HOME": str(built.data)}
    built.start()
    assert (built.data / ".cache/musespace-appliance").is_dir()


def test_the_unit_names_the_executable_and_not_its_unpacked_copy(built):
    (command,) = re.findall(r"^ExecStart=(.*)", built.run("systemd-unit").stdout, re.MULTILINE)
    assert shlex.split(command)[:2] == [str(built.program[0]), "serve"]


def test_a_server_carries_on_when_its_executable_is_replaced_and_its_cache_emptied(built, tmp_path):
    built.env["APPLIANCE_BACKUP_HOURS"] = "0.0005"
    built.start()
    built.program[0].unlink()
    built.program[0].write_text("Not a program.")
    # A rename, since a real removal could race with the server's mending.
    (tmp_path / "cache").rename(tmp_path / "removed")
    eventually(lambda: "unpacked again" in built.log.read_text())
    muse = built.join()
    for path in (
        "/",
        f"/u/{muse.handle}",
        "/muse.txt",
        "/static/site.css",
        "/static/any/studio/page.js",
        "/openapi.json",
    ):
        assert built.http.get(path).status_code == 200
    eventually(lambda: "scheduled backup succeeded" in built.log.read_text().partition("unpacked again")[2], 60)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can change its root folder.")
def test_it_serves_from_a_read_only_root_that_has_no_shell_or_home(built, tmp_path, system_programs):
    root, user = tmp_path / "root", 54321
    for folder in ("cache", "volume"):
        (root / folder).mkdir(parents=True)
        os.chown(root / folder, user, user)
    shutil.copy(built.program[0], root)
    built.run("--version")
    (program,) = tmp_path.glob("cache/*/*/appliance")
    needs = subprocess.run([require_program("ldd"), program], capture_output=True, text=True, check=True).stdout
    libraries = set(map(Path, re.findall(r"(/\S+) \(0x", needs)))
    (libc,) = (library for library in libraries if library.name == "libc.so.6")
    for library in libraries | {libc.with_name(name) for name in ("libm.so.6", "librt.so.1", "libutil.so.1")}:
        (root / library.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library.relative_to("/"))
    for path in (root, *root.rglob("*")):
        path.chmod(0o755)

    in_root = [require_program("chroot"), f"--userspec={user}:{user}", root, "/appliance"]
    mount = require_program("mount")
    script = f'{mount} -B -o ro "$0" "$0" && {mount} -t tmpfs -o noexec none "$0/volume" && exec "$@"'
    built.program = [require_program("unshare"), "--mount", "/bin/sh", "-c", script, root, *in_root]
    built.env["XDG_CACHE_HOME"], built.data = "/cache", "/volume/data"
    refused = built.run("--version", exits=1).stderr
    assert "/cache: Read-only file system" in refused
    assert "Set XDG_CACHE_HOME" in refused

    subprocess.run([*in_root, "--version"], env=built.env, check=True)  # As an image's build would.
    muse = built.start().join()
    record = muse.remember("green tea")
    assert muse.find("tea") == [record["id"]]
    assert built.http.get("/").status_code == 200
