"""Mutations of a sound document. FUZZ_EXAMPLES=5000 makes each fuzz test try that many, from a new seed."""

import copy
import json
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_ODD_VALUES = st.sampled_from(
    [
        *(None, True, 0, 1, 2, -1, 2**31, 2**53, 2**63, 10**30, 0.5, [], {}, [[]], [None], {"": {}}),
        *("", "\0", "\n", "\ud800", "é🙂", "x" * 400, "../outside", "AA", "A" * 43),
        *("2020-01-01t00:00:00z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
    ]
)
_ODD_BYTES = [b'"', b"\\", b"{", b"}", b"\n", b"\0", b"\xff", b"\xef\xbb\xbf", b"9" * 5000, b'"":' + b"[" * 20_000]


def fuzzing(examples):
    longer = int(os.environ.get("FUZZ_EXAMPLES", "0"))
    return settings(
        max_examples=longer or examples,
        derandomize=not longer,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def _places(value):
    """Every (container, key) inside it."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def edited(draw, document):
    """The JSON value with up to three of its parts replaced, removed, repeated or borrowed from elsewhere in it."""
    root = [copy.deepcopy(document)]
    for _ in range(draw(st.sampled_from([1, 1, 1, 2, 3]))):
        places = list(_places(root))
        (container, key), (lender, lent) = (places[-1 - draw(st.integers(0, 9999)) % len(places)] for _ in range(2))
        edit = draw(st.sampled_from(["replace", "replace", "borrow", "remove", "repeat"]))
        if edit == "remove" and container is not root:
            del container[key]
        elif edit == "repeat" and isinstance(container, list):
            container.insert(key, copy.deepcopy(container[key]))
        else:
            container[key] = copy.deepcopy(lender[lent] if edit == "borrow" else draw(_ODD_VALUES))
    return root[0]


@st.composite
def spliced(draw, whole, pieces=None):
    """The bytes or text with up to three stretches replaced."""
    pieces = st.sampled_from(_ODD_BYTES) | st.binary(max_size=4) if pieces is None else pieces
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(whole)))
        whole = whole[:start] + draw(pieces) + whole[start + draw(st.sampled_from([0, 0, 1, 1, 8, len(whole)])) :]
    return whole


def encode(document):
    return json.dumps(document).encode()


def damaged(document):
    """The JSON's bytes, after a change to either its structure or its text."""
    return edited(document).map(encode) | spliced(encode(document))
