"""The launcher of the one-file executable, with a small shell script in the place of the appliance."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness import ROOT, require_program

PROGRAM = """#!/bin/sh
echo "$0"
[ "$1" != wait ] || read -r line
read -r words <"${0%/*}/link"
echo "$words" "$@"
exit "${STATUS:-0}"
"""
BIG = random.Random(1).randbytes(2_000_000)
ANOTHER_USER = 54321
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act for another user, or mount a folder.")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The executable is for Linux.")


@pytest.fixture(scope="module")
def versions(tmp_path_factory, system_programs):
    """Three executables, which differ in one file."""
    require_program("cc")
    work = tmp_path_factory.mktemp("launcher")
    compiled = subprocess.run([ROOT / "packaging/launcher/compile", work / "launcher"], capture_output=True, text=True)
    assert (compiled.returncode, compiled.stderr) == (0, "")
    folder = work / "folder"
    (folder / "deep/er").mkdir(parents=True)
    (folder / "appliance").write_text(PROGRAM)
    (folder / "appliance").chmod(0o755)
    (folder / "big").write_bytes(BIG)
    (folder / "empty").touch()
    (folder / "link").symlink_to("deep/er/words")
    for name in ("one", "two", "three"):
        (folder / "deep/er/words").write_text(f"{name}\n")
        subprocess.run([sys.executable, ROOT / "packaging/pack.py", work / "launcher", folder, work / name], check=True)
    return [work / "one", work / "two", work / "three"]


@pytest.fixture
def env(tmp_path):
    for name in ("home", "temporary"):
        (tmp_path / name).mkdir(mode=0o700)
    return {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temporary")}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home/.cache/musespace-appliance"


def unpacked_by(executable, env, before=()):
    """Runs it, checks that it found its own files, and gives their folder."""
    done = subprocess.run([*before, executable, "a b"], env=env, capture_output=True, text=True, timeout=20)
    assert (done.returncode, done.stderr) == (0, "")
    program, said = done.stdout.splitlines()
    assert said == f"{executable.name} a b"
    return Path(program).parent


@contextmanager
def running(executable, env):
    pipe = subprocess.PIPE
    with subprocess.Popen([executable, "wait"], env=env, stdin=pipe, stdout=pipe, text=True) as process:
        yield Path(process.stdout.readline().strip()).parent
        assert process.communicate("\n")[0] == f"{executable.name} wait\n"


def with_mount(options, folder):
    """The start of a command that sees a new file system at `folder`."""
    script = f'{require_program("mount")} -t tmpfs -o {options} none "$0" && exec "$@"'
    return [require_program("unshare"), "--mount", "/bin/sh", "-c", script, folder]


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_unpacks_once_into_a_private_folder_and_becomes_the_program(versions, env, cache, tmp_path):
    folder = unpacked_by(versions[0], env)
    assert folder.parent == cache
    assert cache.stat().st_mode & 0o777 == 0o700
    assert (folder / "big").read_bytes() == BIG
    written = {path: path.lstat().st_ctime_ns for path in cache.rglob("*")}
    assert unpacked_by(Path(shutil.copy(versions[0], tmp_path)), env) == folder
    assert {path: path.lstat().st_ctime_ns for path in cache.rglob("*")} == written
    by_name = env | {"PATH": str(tmp_path), "STATUS": "7"}
    assert subprocess.run(["one"], env=by_name, stdout=subprocess.DEVNULL).returncode == 7


def test_xdg_cache_home_comes_before_the_home_folder(versions, env, tmp_path):
    assert unpacked_by(versions[0], env | {"XDG_CACHE_HOME": str(tmp_path / "new")}).is_relative_to(tmp_path / "new")


def test_many_first_runs_at_once_each_find_whole_files(versions, env):
    started = [subprocess.Popen([one, "x"], env=env, stdout=subprocess.PIPE, text=True) for one in versions * 8]
    assert [process.communicate()[0].splitlines()[1] for process in started] == ["one x", "two x", "three x"] * 8


def test_a_kill_while_unpacking_leaves_nothing_that_the_next_run_trusts_or_keeps(versions, env, cache):
    def die_in_the_big_file():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(BIG) // 2,) * 2)

    for _ in range(2):
        assert subprocess.run([versions[0]], env=env, preexec_fn=die_in_the_big_file).returncode == -signal.SIGXFSZ
    folder = unpacked_by(versions[0], env)
    assert list(cache.iterdir()) == [folder]
    assert contents(folder) == contents(unpacked_by(versions[0], {"TMPDIR": env["TMPDIR"]}))


DAMAGE = {
    "emptied": lambda folder: shutil.rmtree(folder.parent),
    "a file removed": lambda folder: (folder / "empty").unlink(),
    "a link removed": lambda folder: (folder / "link").unlink(),
    "cut short": lambda folder: os.truncate(folder / "big", 5),
    "overwritten": lambda folder: (folder / "big").write_bytes(bytes(len(BIG))),
    "not executable": lambda folder: (folder / "appliance").chmod(0o644),
    "a file for a folder": lambda folder: (shutil.rmtree(folder / "deep"), (folder / "deep").touch()),
    "a folder for a file": lambda folder: ((folder / "big").unlink(), (folder / "big/in").mkdir(parents=True)),
    "a file for it all": lambda folder: (shutil.rmtree(folder), folder.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_mended_even_under_a_running_program(versions, env, damage):
    with running(versions[0], env) as folder:
        whole = contents(folder)
        DAMAGE[damage](folder)
        assert unpacked_by(versions[0], env) == folder
        assert contents(folder) == whole


def test_another_versions_folder_goes_once_nothing_runs_from_it(versions, env, cache):
    with running(versions[0], env) as first:
        (cache / "notes").mkdir()
        unpacked_by(versions[1], env)
        third = unpacked_by(versions[2], env)
        assert set(cache.iterdir()) == {first, third, cache / "notes"}
    unpacked_by(versions[2], env)
    assert set(cache.iterdir()) == {third, cache / "notes"}


@pytest.mark.parametrize("home", ["", "relative", "{}/missing", "/dev/null", "{}/a:b"])
def test_without_a_usable_home_it_unpacks_into_the_temporary_folder(versions, env, tmp_path, home):
    (tmp_path / "a:b").mkdir(mode=0o700)
    assert unpacked_by(versions[0], env | {"HOME": home.format(tmp_path)}).is_relative_to(env["TMPDIR"])
    assert not (tmp_path / "missing").exists()


@needs_root
@pytest.mark.parametrize("options", ["noexec", "ro", "size=1m"])
def test_a_folder_that_is_noexec_read_only_or_full_is_passed_over(versions, env, options):
    assert unpacked_by(versions[0], env, with_mount(options, env["HOME"])).is_relative_to(env["TMPDIR"])


@needs_root
def test_a_noexec_temporary_folder_does_not_matter(versions, env, cache):
    assert unpacked_by(versions[0], env, with_mount("noexec", env["TMPDIR"])).parent == cache


def replace_with_link(folder):
    folder.symlink_to(folder.rename(folder.with_name("elsewhere")))


NOT_PRIVATE = [
    pytest.param(lambda folder: os.chown(folder, ANOTHER_USER, -1), id="another user's", marks=needs_root),
    pytest.param(lambda folder: folder.chmod(0o777), id="writable by all"),
    pytest.param(lambda folder: folder.chmod(0o770), id="writable by a group"),
]


@pytest.mark.parametrize("expose", [*NOT_PRIVATE, pytest.param(replace_with_link, id="a link")])
@pytest.mark.parametrize("variables", [("HOME", "TMPDIR"), ("TMPDIR",)], ids=["at home", "in a temporary folder"])
def test_a_cache_that_another_user_could_have_filled_is_neither_run_nor_touched(versions, env, variables, expose):
    env = {name: env[name] for name in variables}
    exposed = unpacked_by(versions[0], env).parent
    before = contents(exposed)
    expose(exposed)
    used = unpacked_by(versions[0], env)
    assert not used.resolve().is_relative_to(exposed.resolve())
    assert used.is_relative_to(env["TMPDIR"])
    assert unpacked_by(versions[0], env) == used
    assert contents(exposed) == before


@pytest.mark.parametrize("expose", NOT_PRIVATE)
def test_nothing_is_made_below_a_folder_that_another_user_controls(versions, env, expose):
    expose(Path(env["HOME"]))
    assert unpacked_by(versions[0], env).is_relative_to(env["TMPDIR"])
    assert not any(Path(env["HOME"]).iterdir())


@pytest.mark.parametrize("damage", ["cut short", "a byte changed"])
def test_a_damaged_executable_says_so_and_leaves_nothing(versions, env, cache, tmp_path, damage):
    content = bytearray(versions[0].read_bytes())
    content[len(content) // 2] ^= 1
    damaged = Path(shutil.copy(versions[0], tmp_path))
    damaged.write_bytes(content[:-1000] if damage == "cut short" else content)
    done = subprocess.run([damaged], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: This executable is damaged")
    assert not list(cache.glob("*"))
