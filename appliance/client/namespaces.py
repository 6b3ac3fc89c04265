"""Where a LangGraph namespace's records go. The importer uses this too, so it must not import LangGraph."""

from appliance.protocol.encoding import sha256_hex
from appliance.protocol.records import COLLECTION_LENGTH, NAMESPACE_TAG

Namespace = tuple[str, ...]

COLLECTION_DEPTH = 2  # As in ("users", "ana"), and ("ana", "memories").
LABEL_CHARACTERS = 200
TAGGED_DEPTH = 8
FROM_MEM0 = "mem0"  # The tag of an imported memory, which is an item although its payload is only the value.


def collection_of(namespace: Namespace, depth: int = COLLECTION_DEPTH) -> str:
    """Its first labels, joined by dots. A name that a collection cannot have ends in a digest instead."""
    name = ".".join(namespace[:depth])
    if len(name) <= COLLECTION_LENGTH and name.isprintable() and name == name.strip() != "":
        return name
    return f"{''.join(filter(str.isprintable, name)).strip()[:40]}~{sha256_hex(name.encode())[:16]}"


def tag_of(prefix: Namespace) -> str:
    return ".".join((NAMESPACE_TAG, *prefix[:TAGGED_DEPTH]))[:LABEL_CHARACTERS]


def tags_of(namespace: Namespace) -> list[str]:
    """One for each prefix, from the empty one on."""
    return list(dict.fromkeys(tag_of(namespace[:depth]) for depth in range(len(namespace) + 1)))


def of_mem0_user(user_id: str) -> Namespace:
    """LangGraph allows no dot in a label."""
    return user_id.replace(".", "_"), "memories"
