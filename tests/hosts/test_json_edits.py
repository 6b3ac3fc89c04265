import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.hosts.json_edits import added, plain, removed

TEXT = st.text('a/*",}]\\\n é', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=4
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.dictionaries(TEXT, VALUES, max_size=3), st.lists(VALUES, max_size=3), VALUES, st.sampled_from([None, 0, 4, "\t"])
)
def test_an_edit_means_what_it_should_and_its_undoing_gives_back_every_character(others, items, value, indent):
    text = json.dumps({"list": items, **others}, indent=indent)
    with_key, with_item = added(text, [], "ours", value), added(text, ["list"], None, value)
    assert json.loads(with_key) == {"list": items, **others, "ours": value}
    assert json.loads(with_item) == {"list": [*items, value], **others}
    assert removed(with_key, ["ours"]) == text == removed(with_item, ["list", len(items)])
    for place in range(len(items)):
        assert json.loads(removed(text, ["list", place]))["list"] == items[:place] + items[place + 1 :]


@pytest.mark.parametrize(
    "text",
    [
        '{\r\n\t"a": "http://x" // Mine, }\r\n}\r\n',
        '// Top\n{\n  "a": "http://x", /* b, */\n}',
        '{"a": "http://x" // Mine\n}',
    ],
)
def test_comments_and_last_commas_stay(text):
    new = added(text, [], "ours", [1])
    assert json.loads(plain(new)) == {"a": "http://x", "ours": [1]}
    assert removed(new, ["ours"]) == text


def test_a_comment_never_swallows_what_follows_a_removed_member():
    assert json.loads(plain(removed('{"a": 1, // Mine\n"ours": 2, "b": 3}', ["ours"]))) == {"a": 1, "b": 3}
