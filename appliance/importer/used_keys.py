"""Asking the server what became of idempotency keys."""

from collections.abc import Iterable
from functools import partial

import msgspec

from appliance.client.memory import ROOT
from appliance.client.muse import Muse
from appliance.importer.write import patiently
from appliance.protocol.records import MAX_LISTED_IDS, UsedKey, UsedKeys


def look_up(muse: Muse, keys: Iterable[str]) -> dict[str, UsedKey]:
    """Those of the keys that have made a record. Its id is None if it is forgotten."""
    wanted = list(dict.fromkeys(keys))
    pages = (wanted[start : start + MAX_LISTED_IDS] for start in range(0, len(wanted), MAX_LISTED_IDS))
    return {used.key: used for page in pages for used in _page(muse, page)}


def _page(muse: Muse, keys: list[str]) -> Iterable[UsedKey]:
    return msgspec.convert(patiently(partial(muse.call, "POST", f"{ROOT}/used-keys", {"keys": keys})), UsedKeys).items
