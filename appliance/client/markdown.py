"""Records as a Markdown document, for an owner to read."""

import re

import msgspec

from appliance.protocol.records import GENERAL, Record

_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~#!]")


def body_of(record: Record) -> str:
    text = record.payload.get("text")
    if isinstance(text, str) and len(record.payload) == 1:
        return text
    return msgspec.json.format(msgspec.json.encode(record.payload)).decode()


def facts_of(record: Record) -> dict[str, str]:
    """The labels that a record has, by name."""
    facts = {
        "assertion": record.assertion,
        "revision": str(record.revision),
        "state": record.state + (", imported and untrusted" if record.untrusted else ""),
        "status": record.status,
        "pinned": "yes" if record.pinned else None,
        "supersedes": ", ".join(record.supersedes),
        "superseded": record.superseded_at,
        "expires": msgspec.to_builtins(record.expires_at),
        "damaged": record.damaged or None,
        "collection": None if record.collection == GENERAL else record.collection,
        "subject": record.subject,
        "tags": ", ".join(record.tags),
        "thread": record.thread,
        "occurred": msgspec.to_builtins(record.occurred_at),
        "written": record.provenance.written_at,
        "sources": ", ".join(f"{source.id} (revision {source.revision})" for source in record.sources),
        "external sources": ", ".join(source.id for source in record.external_sources),
    }
    return {name: " ".join(value.split()) for name, value in facts.items() if value}


def section_of(record: Record) -> str:
    """The text goes in a fence longer than any in it, so that it can neither add a heading nor load an image."""
    body = body_of(record)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    facts = "".join(f"- {name}: {_escaped(value)}\n" for name, value in facts_of(record).items())
    return (
        f"## {_escaped(record.kind)} {_escaped(' '.join(record.id.split()))}\n\n{facts}\n{fence}\n{body}\n{fence}\n\n"
    )


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda match: match[0] if _is_inside_word(match) else "\\" + match[0], text)


def _is_inside_word(match: re.Match[str]) -> bool:
    """An underscore there is no emphasis, and ids read better without a backslash."""
    around = match.string[max(match.start() - 1, 0) : match.end() + 1]
    return match[0] == "_" and len(around) == 3 and around[0].isalnum() and around[2].isalnum()
