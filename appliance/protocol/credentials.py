"""What our clients refuse to publish. web/sdk/module.py gives the same rules to the JavaScript SDK.

So every pattern means the same in both languages, and each repetition is bounded, which keeps a search linear. The
rules go by a vendor's prefix or by a label. Randomness alone is no sign: public keys, hashes and ids have it too.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    finds: str
    pattern: str
    ignores_case: bool = False


def _any_of(*formats: str) -> str:
    return f"(?<![A-Za-z0-9])(?:{'|'.join(formats)})"


_ALNUM = "[A-Za-z0-9]"
_IS = r"""["'`*]{0,3}\s{0,3}(?:[:=]|\sis:?\s)\s{0,3}["'`*]{0,3}\s?"""
# Twelve letters and digits in a row, with both among them. Words, names in code and dates have no such stretch.
_RANDOM = r"[\w+/.-]{0,40}?(?=[a-z]{0,11}\d)(?=\d{0,11}[a-z])[a-z0-9]{12}"

RULES = [
    Rule(
        "a private key",
        _any_of(
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{32}",
            r"AGE-SECRET-KEY-(?:PQ-)?1[0-9A-Z]{58}",  # A server's recovery key is one.
            r"PuTTY-User-Key-File-\d: ",
            r"(?:nsec1[a-z0-9]{58}|[xyz]prv[A-Za-z0-9]{100})",
            r'"(?:secret|note_secret|d)"\s{0,3}:\s{0,3}"[\w-]{43}=?"',  # One of our key files, or a JWK.
        ),
    ),
    Rule(
        "an API key",
        _any_of(
            rf"sk-[\w-]{{0,100}}?{_ALNUM}{{20}}",  # OpenAI, Anthropic, OpenRouter, DeepSeek and others
            r"sk-(?:ant|proj|svcacct|admin)-[\w-]{40}",
            rf"[sr]k_(?:live|test)_{_ALNUM}{{20}}",  # Stripe
            r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
            r"AIza[\w-]{35}|GOCSPX-[\w-]{28}",  # Google
            rf"(?:gsk_|xai-|pplx-|r8_|whsec_|lsv2_[ps][tk]_|dop_v1_|shpat_|lin_api_|ntn_){_ALNUM}{{32}}",
            r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
            r"AccountKey=[A-Za-z0-9+/]{86}",  # Azure
        ),
    ),
    Rule(
        "an access token",
        _any_of(
            rf"(?:gh[opusr]_|npm_|hf_){_ALNUM}{{30}}|github_pat_\w{{60}}|gl(?:pat|dt|rt)-[\w-]{{20}}",
            r"pypi-AgE[\w-]{50}|ya29\.[\w-]{40}|tskey-[a-z]{3,8}-[\w-]{30}",
            r"x(?:ox[abeprs]|app)-\d{1,15}-[\w-]{10}|hooks\.slack\.com/services/[\w/]{40}",
            r"discord(?:app)?\.com/api/webhooks/\d{17,20}/[\w-]{60}|[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27}",
            r"(?:bot)?\d{8,10}:AA[\w-]{33}",  # Telegram
            r"eyJ[\w-]{8,400}\.eyJ[\w-]{8,4000}\.[\w-]{16}",  # A signed JWT.
            r"musemcp1_[\w-]{43}|admin#link=[\w-]{43}",  # Our own.
        ),
    ),
    Rule(
        "a secret",
        r"(?:(?:api|access|secret|private)[ _-]?key|secret|(?:access|auth|api|bot|mcp|refresh)[ _-]?token|_token)"
        rf"{_IS}{_RANDOM}|bearer {_RANDOM}",
        ignores_case=True,
    ),
    Rule(
        "a password",
        rf"pass(?:word|wd|phrase){_IS}(?=[a-z!@#%^&+]{{0,40}}\d)(?=[\d!@#%^&+]{{0,40}}[a-z])[a-z\d!@#%^&+]{{8}}"
        r"|://[\w.%-]{0,64}:(?!(?:my)?(?:pass|secret|postgres|changeme)[a-z]{0,6}@)(?=[^\s/@]{0,99}[a-z])[\w%!+=.~-]{8,100}@\w",
        ignores_case=True,
    ),
]

# What makes a match an illustration. It ignores case.
PLACEHOLDER = r"x{6}|your[_-]|placeholder|redacted"

# The environment variables whose values are never published, whatever those look like.
SECRET_VARIABLE = r"(?:TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY|SECRET_KEY|PRIVATE_KEY)$"
MIN_SECRET_LENGTH = 16

# A change is taken to be public unless its path matches this, so that a new route is screened from the start.
PRIVATE_PATH = (
    r"^/(?:v1|api/(?:auth|messages|reports|pairings|me/(?:messages|keys|rotate|spare-key|pairings|connections)))(?:/|$)"
    r"|/preview$"
)

COMPLAINT = "holds what looks like {}, and would be public; take it out and try again"
