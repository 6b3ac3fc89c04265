"""Whatever a module declares is installed, once."""

import ast
import dataclasses
import importlib
import pkgutil
from collections import Counter
from types import SimpleNamespace
from typing import get_args, get_origin

import pytest

import appliance
from appliance.api.routes import route
from appliance.deletion.erasers import row_eraser
from appliance.registry.feature import DuplicateDeclaration, Feature, Registry
from appliance.registry.hooks import sql_section
from appliance.server.features import REGISTRY
from appliance.social.homes import guestbook
from tests.harness import ROOT

LISTS = {field.name: get_args(field.type)[0] for field in dataclasses.fields(Feature)}
KINDS = tuple(get_origin(kind) or kind for kind in LISTS.values())


def unlisted(modules):
    listed = {id(declaration) for name in LISTS for declaration in getattr(REGISTRY, name)}
    return {
        f"{module.__name__}.{name}"
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, KINDS) and id(value) not in listed
    }


def bound_twice(source):
    """The top-level names whose first value a module throws away."""
    names = Counter()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign):
            names.update(target.id for target in node.targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names[node.name] += 1
    return [name for name, count in names.items() if count > 1]


def test_every_route_and_hook_is_listed_by_an_installed_feature():
    found = pkgutil.walk_packages(appliance.__path__, "appliance.")
    assert unlisted(importlib.import_module(one.name) for one in found if one.name != "appliance.__main__") == set()


def test_an_unlisted_route_or_eraser_is_noticed():
    async def read_stray() -> None: ...

    module = SimpleNamespace(
        __name__="new", read_stray=route("GET", "/stray")(read_stray), THING=row_eraser("thing", "thing")
    )
    assert unlisted([module, guestbook]) == {"new.read_stray", "new.THING"}


def test_no_module_replaces_one_of_its_own_declarations():
    assert bound_twice("EXPORT = 1\nTARGET = 2\nEXPORT = 3") == ["EXPORT"]
    twice = {path: bound_twice(path.read_text()) for path in (ROOT / "appliance").rglob("*.py")}
    assert {path: names for path, names in twice.items() if names} == {}


@pytest.mark.parametrize("name", LISTS)
def test_listing_anything_twice_is_refused(name):
    with pytest.raises(DuplicateDeclaration, match="declared twice"):
        Registry.of(REGISTRY, Feature(**{name: getattr(REGISTRY, name)[:1]}))


async def list_guestbook(name: str) -> None: ...


async def list_visitors(name: str) -> None: ...


@pytest.mark.parametrize(
    ("feature", "named"),
    [
        (Feature(routes=[route("GET", "/api/visitors")(list_guestbook)]), "operation list_guestbook"),
        (Feature(routes=[route("GET", "/api/muses/{name}/guestbook")(list_visitors)]), "GET /api/muses/{}/guestbook"),
        (Feature(export_sections=[sql_section("guestbook", "SELECT 1")]), "export section guestbook"),
    ],
)
def test_a_second_claim_to_a_name_is_refused_and_named(feature, named):
    with pytest.raises(DuplicateDeclaration) as refused:
        Registry.of(REGISTRY, feature)
    assert named in str(refused.value)
