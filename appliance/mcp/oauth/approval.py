"""Where a browser's request meets the owner at the terminal.

The terminal makes a code, and the owner types it into the page that their host opened. A stranger therefore cannot
plant a code, raise a question at the terminal, or make this process keep anything: until the code is typed, a request
lives only in its page's address.
"""

import hmac
import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from msgspec import Struct

CODE_ALPHABET = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ"
# Sixty bits cannot be guessed in time. A limit on tries would only let a stranger use up the owner's code.
CODE_LENGTH = 12
WAIT_SECONDS = 600  # For the owner to type the code, and again to answer at the terminal.


class Asking(Struct, array_like=True):
    """An authorization request that the SDK has checked. Every field is a stranger's text."""

    client_id: str
    client_name: str
    redirect_uri: str
    redirect_uri_was_given: bool
    code_challenge: str
    state: str | None
    scopes: list[str]

    @property
    def site(self) -> str:
        """Who receives the access. Unlike a name, it cannot be claimed by another."""
        return urlsplit(self.redirect_uri).hostname or ""


@dataclass
class Visit:
    """A request whose browser gave the terminal's code."""

    asking: Asking
    ticket: str = field(default_factory=lambda: secrets.token_urlsafe(32))  # Only that browser has it.
    ends_at: float = field(default_factory=lambda: time.time() + WAIT_SECONDS)
    answer: str | None = None  # Where to send the browser, once the owner has decided.

    @property
    def is_over(self) -> bool:
        return time.time() > self.ends_at


class Approvals:
    """Shared by the terminal's thread and the server's."""

    def __init__(self) -> None:
        self.has_terminal = True
        self._lock = threading.Lock()
        self._code = ""
        self._code_ends_at = 0.0
        self._visits: list[Visit] = []

    def new_code(self) -> str:
        """It works once, and replaces the one before it."""
        code = "".join(secrets.choice(CODE_ALPHABET) for _ in range(CODE_LENGTH))
        with self._lock:
            self._code, self._code_ends_at = code, time.time() + WAIT_SECONDS
        return "-".join(re.findall("....", code))

    def admit(self, asking: Asking, typed: str) -> Visit | None:
        given = re.sub(r"[\W_]", "", typed.upper()).encode()
        with self._lock:
            if time.time() > self._code_ends_at or not hmac.compare_digest(given, self._code.encode()):
                return None
            self._code_ends_at = 0.0
            self._visits = [*(visit for visit in self._visits if not visit.is_over), Visit(asking)]
            return self._visits[-1]

    def unanswered(self) -> Visit | None:
        return next((visit for visit in self._visits if visit.answer is None and not visit.is_over), None)

    def visit(self, ticket: str) -> Visit | None:
        current = (visit for visit in self._visits if not visit.is_over)
        return next((visit for visit in current if hmac.compare_digest(visit.ticket.encode(), ticket.encode())), None)
