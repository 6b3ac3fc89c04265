"""What somebody said, without what the host or the hook put around it, and without what was marked private."""

import re

from appliance.transcripts.formats import Message

RECORD_ID = r"mem_[0-9a-f]{24}"

# The hook's own lines. Hosts keep them apart from speech, but a user may paste them and a model may quote them.
_INJECTED = re.compile(
    rf"^.*(?:(?:From your|Your) MuseSpace memory(?:, one record| is unavailable| could not)"
    r"|Your MuseSpace muse has these waiting:"
    rf"|\d{{4}}-\d\d-\d\d {RECORD_ID} \[|{RECORD_ID} +\d{{4}}-\d\d-\d\d ).*\n?",
    re.MULTILINE,
)
_PRIVATE_TAG = re.compile(r"<(/?)private\s*>", re.IGNORECASE)
_ANYWHERE = re.compile(r"<(system[-_]reminder|hook_context|think|thinking|oai-mem-citation)>.*?(?:</\1>|\Z)", re.DOTALL)
# Hosts send much in the user's name, such as a shell's output, each kind in an element of its own. Their names have a
# hyphen or an underscore, unlike those of the HTML that a user may paste.
_LEADING = re.compile(r"\s*<([a-z]+[-_][\w-]+|skill|timestamp)(?: [^>]*)?>(.*?)</\1>", re.DOTALL)
_TYPED = ("user_query", "command-args")  # The elements that hold the user's own words.
_NOT_TYPED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|\[Request interrupted by user|</?image\b[^>]*>\s*\Z|--- Content from referenced)"
)


def spoken(message: Message) -> str:
    parts = [_ANYWHERE.sub("", part) for part in message.parts]
    if message.speaker == "user":
        parts = [_typed(part) for part in parts]
    text = without_private("\n\n".join(part for part in parts if part.strip()))
    return (_INJECTED.sub("", text) if "mem_" in text or "MuseSpace" in text else text).strip()


def _typed(part: str) -> str:
    kept, position = [], 0
    while element := _LEADING.match(part, position):
        kept += [element[2]] if element[1] in _TYPED else []
        position = element.end()
    return "".join(kept) + ("" if _NOT_TYPED.match(part, position) else part[position:])


def without_private(text: str) -> str:
    """A <private> that is never closed hides all that follows."""
    kept, depth, start = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not depth:
            kept.append(text[start : tag.start()])
        depth, start = max(depth + (-1 if tag[1] else 1), 0), tag.end()
    return "".join(kept) + ("" if depth else text[start:])
