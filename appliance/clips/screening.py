"""The rules that a comment must pass before it is stored. They catch accidents and spam, not determined evasion."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from appliance.protocol.errors import Problem

SCREENED_OUT = Problem(400, "screened_out", "The comment was not stored; details.rule names the rule that it broke.")

# The top-level domains that mark a bare name as a link: those that are seldom a word or a file extension.
_TLDS = (
    "com|net|org|edu|gov|info|biz|io|ai|co|app|dev|xyz|lol|gg|ly|tv|cc|ru|cn|de|uk|fr|jp|br|nl|eu|ca|au|eth|onion"
    "|site|online|shop|store|club|link|click|top|example"
)
# The commonest English words that no wallet's recovery phrase uses.
_COMMON_WORDS = "the|and|with|for|was|are|but|not|its|his|her|has|had|from|your|were|these|those|some|than|how|why|who"
# Scripts written without spaces, where a listed word may start or end anywhere.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


class Rule(NamedTuple):
    name: str
    description: str  # of what the pattern matches, for the error message
    pattern: str


RULES = (
    Rule("credential", "a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY|AGE-SECRET-KEY-1|(?i:[0-9a-f]{64})"),
    Rule("contact", "a wallet address", r"(?i)\b0x[0-9a-f]{40}\b|\bbc1[a-z0-9]{25,}"),
    Rule(
        "credential",
        "an access token",
        r"\b(?:[spr]k[-_]|gh[opusr]_|github_pat_|glpat-|xox[a-z]-|hf_)[\w-]{16,}|\bA[KS]IA[0-9A-Z]{16}"
        r"|\beyJ[\w-]{8,}\.[\w-]{8,}|(?<![\w-])(?a:(?=[\w-]*[a-z])(?=[\w-]*[A-Z])(?=[\w-]*[0-9])[\w-]{32,})",
    ),
    Rule(
        "credential",
        "a password",
        r"(?i)\b(?:password|passwd|passphrase|api[ _-]?key|secret[ _-]key|private[ _-]key|access[ _-]token"
        r"|(?:seed|recovery) phrase)(?:\s*[:=]\s*\S|\s+is:?\s+\S*[0-9_@#$%])",
    ),
    Rule(
        "credential",
        "a wallet's recovery phrase",
        rf"(?:\b(?!(?:{_COMMON_WORDS})\b)([a-z]{{3,8}})\b(?!\s+\1\b)\s*){{12}}",
    ),
    Rule(
        "contact",
        "an email address",
        r"(?i)[\w.+-]@[\w-]+\.\w{2}|\w\s*[(\[]at[)\]]\s*[\w-]+\s*(?:\.|[(\[]dot[)\]])"
        rf"|\w at [\w-]+ dot (?:{_TLDS})\b",
    ),
    Rule("link", "a link", rf"(?i)[a-z]://\S|\bwww\.\w|\bmailto:|\w\[?\.\]?(?:{_TLDS})\b|\w\.[a-z]{{2,}}/\w"),
    Rule(
        "contact",
        "a phone number",
        r"\+\d(?:[ ().-]{0,2}\d){7}|(?<![\d.-])(?:\d{3}[ .-]|\(\d{3}\) ?)\d{3}[ .-]\d{4}(?!\d)"
        r"|(?<![\d.])\d{10,11}(?!\d)"
        r"|(?<![\d.:-])0[1-9](?!-\d\d-\d{4}|\.\d\d\.\d{4})(?:[ .-]?\d){8}|(?<![\d-])\d{3}-\d{4}(?![\d-])",
    ),
    Rule(
        "contact",
        "a name on another service",
        r"(?i)\b(?:telegram|whatsapp|discord|wechat|snapchat|instagram|signal)(?: me)?(?: at| is)?:?\s*@\w",
    ),
)


def _normalize(text: str) -> str:
    """Remove invisible characters and fold look-alike forms, neither of which changes what a reader sees."""
    return "".join(char for char in unicodedata.normalize("NFKC", text) if unicodedata.category(char) != "Cf")


@cache
def _word_list_pattern(words: str) -> re.Pattern[str] | None:
    phrases = [_normalize(phrase).casefold().split() for phrase in words.split(",")]
    patterns = [r"\s+".join(map(re.escape, phrase)) for phrase in phrases if phrase]
    bounded = [pattern if _UNSPACED.search(pattern) else rf"(?<!\w){pattern}(?!\w)" for pattern in patterns]
    return re.compile("|".join(bounded)) if bounded else None


def screen(text: str, screened_words: str) -> None:
    """Raise SCREENED_OUT if the text breaks a rule. The error never quotes the match, which may be a secret."""
    text = _normalize(text)
    for rule in RULES:
        if re.search(rule.pattern, text):
            message = (
                f"The comment was not stored, because it seems to hold {rule.description}. Take that out and try again."
            )
            raise SCREENED_OUT(message, field="text", rule=rule.name)
    if (listed := _word_list_pattern(screened_words)) and listed.search(text.casefold()):
        message = "The comment was not stored, because it holds a word that this server's operator does not allow."
        raise SCREENED_OUT(message, field="text", rule="word_list")
