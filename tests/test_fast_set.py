"""What `packaging/test --fast` promises."""

import shutil

import pytest

from tests.fast_set import COLLECTED, MARKERS, is_fast
from tests.harness import ROOT, require_program

TESTS = ROOT / "tests"


@pytest.fixture
def collected(request):
    files = request.config.stash[COLLECTED]
    if set(files) != set(TESTS.rglob("test_*.py")):
        pytest.skip("only part of the suite was collected")
    return files


def marks(request):
    return {mark.name for mark in request.node.iter_markers()} & set(MARKERS)


def test_at_least_half_of_the_tests_are_fast(collected):
    fast = [one for file in collected.values() for one in file]
    assert sum(fast) >= len(fast) / 2


def test_every_package_and_every_folder_of_tests_has_fast_tests(collected):
    packages = {TESTS / path.parent.name for path in ROOT.glob("appliance/*/__init__.py")}
    assert packages
    folders = packages | {file.parent for file in collected}
    assert folders - {file.parent for file, fast in collected.items() if any(fast)} == set()


def test_a_fast_test_finds_no_system_program(request):
    assert marks(request) == set()
    assert shutil.which("sh") is None
    with pytest.raises(pytest.fail.Exception, match="system_programs"):
        require_program("sh")


def test_asking_for_system_programs_marks_a_test(request, system_programs):
    assert marks(request) == {"system_program"}
    assert require_program("sh")


def test_an_appliance_of_its_own_marks_a_test(request, new_appliance):
    assert marks(request) == {"subprocess"}


def test_the_shared_server_leaves_a_test_fast(request, server):
    assert is_fast(request.node)


def test_an_instance_of_its_own_marks_a_test(request, new_instance):
    assert marks(request) == {"instance"}
    assert not is_fast(request.node)


@pytest.mark.fast
def test_the_fast_mark_excuses_an_instance(request, new_instance):
    assert is_fast(request.node)


@pytest.mark.fast
def test_the_fast_mark_excuses_no_system_program(request, system_programs):
    assert not is_fast(request.node)
