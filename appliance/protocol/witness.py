"""How a client witnesses a server's deletion journal, with no request of its own.

A signed request names the last line that its client saw, and the answer names the server's newest. A line's hash covers
every line before it, so a server that still has that line has lost no deletion that the client knew of.
"""

from appliance.protocol.errors import Problem

SEEN_HEADER = "Musespace-Seen"  # "SEQ HASH"
JOURNAL_HEADER = "Musespace-Journal"  # "SEQ HASH INSTANCE_KEY"
NO_LINE = "none"  # From a client that has seen none, and from a server that cannot vouch for the one that was seen.

JOURNAL_ROLLED_BACK = Problem(
    409,
    "journal_rolled_back",
    "This server's deletion journal lacks a line that this client has seen there, so what was forgotten may be back."
    " Memory stays closed to this client until its owner decides, with `appliance muse accept-journal`.",
)
