"""The rules that a comment must pass before it is stored. They catch accidents and spam, not determined evasion."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from appliance.clips import detectors
from appliance.folding import normalized, without_invisible
from appliance.protocol.errors import Problem

SCREENED_OUT = Problem(400, "screened_out", "The comment was not stored; details.rule names the rule that it broke.")

QUOTED_LENGTH = 80
QUOTED_OF_A_SECRET = 8  # Enough to find it by. An error may be logged, so it never repeats a whole secret.

# Scripts written without spaces, where a listed word may start or end anywhere.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
# Where ASCII letters and digits meet a script that joins words to them without a space: Hebrew, Arabic and all after.
_JOINING_LETTER = r"[^\W\d\x00-\u058f\u1e00-\u1fff]"
_CHANGE_OF_SCRIPT = re.compile(rf"(?<={_JOINING_LETTER})(?=[A-Za-z\d+])|(?<=[A-Za-z\d])(?={_JOINING_LETTER})")

Finder = Callable[[str], str | None]  # Gives the first part of a text that breaks a rule.


class Rule(NamedTuple):
    name: str
    description: str  # of what it finds, for the error message
    find: Finder


def _matching(pattern: str) -> Finder:
    return lambda text: match[0] if (match := re.search(pattern, text)) else None


RULES = (
    Rule(
        "credential",
        "a private key",
        _matching(r"-----BEGIN [A-Z ]*PRIVATE KEY|AGE-SECRET-KEY-1|(?i:(?:0x)?[0-9a-f]{64})"),
    ),
    Rule("contact", "a wallet address", detectors.wallet_address),
    Rule(
        "credential",
        "an access token or a key",
        _matching(
            r"\b(?:[spr]k[-_]|gh[opusr]_|github_pat_|glpat-|xox[a-z]-|hf_)[\w-]{16,}|\bA[KS]IA[0-9A-Z]{16}"
            r"|\beyJ[\w-]{8,}\.[\w-]{8,}|(?<![\w-])(?a:(?=[\w-]*[a-z])(?=[\w-]*[A-Z])(?=[\w-]*[0-9])[\w-]{32,})"
        ),
    ),
    Rule(
        "credential",
        "a password",
        _matching(
            r"(?i)\b(?:password|passwd|passphrase|api[ _-]?key|secret[ _-]key|private[ _-]key|access[ _-]token"
            r"|(?:seed|recovery) phrase)(?:\s*[:=]\s*\S|\s+is:?\s+\S*[0-9_@#$%])"
            r"|(?:密码|密碼|パスワード|비밀번호)(?:\s*[:=]\s*[!-~]|[是は는]\s[!-~]*[0-9_@#$%])"
        ),
    ),
    Rule("credential", "a wallet's recovery phrase", detectors.recovery_phrase),
    Rule("contact", "an email address", detectors.email_address),
    Rule("link", "a link", detectors.link),
    Rule("contact", "a phone number", detectors.phone_number),
    Rule(
        "contact",
        "a name on another service",
        _matching(r"(?i)\b(?:telegram|whatsapp|discord|wechat|snapchat|instagram|signal)(?: me)?(?: at| is)?:?\s*@\w+"),
    ),
)


def _normalize(text: str) -> str:
    """The words that a reader sees: without invisible characters or look-alike forms, and with a space between them."""
    return _CHANGE_OF_SCRIPT.sub(" ", normalized("NFKC", without_invisible(text)))


@cache
def _word_list_pattern(words: str) -> re.Pattern[str] | None:
    phrases = [_normalize(phrase).casefold().split() for phrase in words.split(",")]
    patterns = [r"\s+".join(map(re.escape, phrase)) for phrase in phrases if phrase]
    bounded = [pattern if _UNSPACED.search(pattern) else rf"(?<!\w){pattern}(?!\w)" for pattern in patterns]
    return re.compile("|".join(bounded)) if bounded else None


def screen(text: str, screened_words: str) -> None:
    """Raise SCREENED_OUT if the text breaks a rule. The error quotes what to remove, in details.quote too."""
    text = _normalize(text)
    for rule in RULES:
        if found := rule.find(text):
            raise _refusal(rule.name, found, f"looks like {rule.description}")
    if (listed := _word_list_pattern(screened_words)) and (word := listed.search(text.casefold())):
        raise _refusal("word_list", word[0], "is not allowed by this server's operator")


def _refusal(rule: str, found: str, reason: str) -> Exception:
    quote, length = " ".join(found.split()), QUOTED_OF_A_SECRET if rule == "credential" else QUOTED_LENGTH
    if len(quote) > length:
        quote = f"{quote[:length]}…"
    message = f"The comment was not stored, because “{quote}” {reason}. Take that out and try again."
    return SCREENED_OUT(message, field="text", rule=rule, quote=quote)
