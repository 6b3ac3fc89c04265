"""What a credential looks like. Our clients refuse to publish one, and masking.py hides one in what is stored or shown.

web/sdk/module.py gives the same rules to the JavaScript SDK, so every pattern means the same in both languages. Each
repetition that can fail is bounded, which keeps a search linear. A match runs to the credential's end, and where a
pattern has groups, the one that matched is the credential and the rest is its label. The rules go by a prefix or by a
label. Randomness alone is no sign: public keys, hashes and ids have it too.

tests/benchmarks/credentials.py lists the formats that Betterleaks knows and these rules miss.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    finds: str
    pattern: str
    ignores_case: bool = False


def _any_of(*formats: str) -> str:
    return rf"(?<![A-Za-z0-9])(?:{'|'.join(formats)}){_REST}"


_ALNUM = "[A-Za-z0-9]"
_REST = r"(?:[\w+/=~-]|[.:](?=[\w-]{6}))*"  # A full stop that ends a sentence is not part of it.
_QUOTES = r"""(?:\\?["'`*]){0,3}"""
_ASSIGNED = rf"{_QUOTES}\s{{0,3}}(?::=|=>|[:=])\s{{0,3}}{_QUOTES}\s?"
_IS = rf"(?:{_ASSIGNED}|{_QUOTES}\sis:?\s{{1,3}}{_QUOTES})"
# Twelve letters and digits in a row, with both among them. Words, names in code and dates have no such stretch.
_RANDOM = r"[\w+/=.~-]{0,40}?(?=[a-z]{0,11}\d)(?=\d{0,11}[a-z])[a-z0-9]{12}"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Three turns that words seldom take, close together: from a digit to a letter, or from case to case and straight on.
_JUMBLED = r"(?=(?:[\w+/=.-]{0,16}?(?:\d[A-Za-z]|[a-z][A-Z][A-Z0-9]|[A-Z][a-z][A-Z0-9])){3})"
# Most vendors' keys are a short prefix and a long jumble. So are these ids and hashes, and our own public keys.
_PREFIX = r"(?:[a-z][a-z0-9]{1,11}|[A-Z][A-Z0-9]{1,7})(?:[_.-][a-z0-9]{1,11}){0,3}[_.-]"
_NO_KEY = (
    r"(?:sha\d{1,3}|md5|commit|msg|req|resp|rs|fc|call|toolu|srvtoolu|chatcmpl|file|asst|thread|run|user|org|proj"
    rf"|price|pi|cs|sub|evt|pk)[_-]|[\w-]{{43}}(?![\w-])|[\w.-]{{0,40}}{_UUID}"
    r"|[\w.-]{0,60}[_.-][0-9a-f]{1,31}(?![\w+/=-])|[\w.-]{0,200}\.[a-z]{2,5}(?!\.?[\w-])"  # A short hash, or a file.
)
_PASSWORD = r"""(?=[a-z!@#%^&+_-]{0,40}\d)(?=[\d!@#%^&+_-]{0,40}[a-z])[\w!@#%^&+-]{8}[^\s"'`]*"""

RULES = [
    Rule(
        "a private key",
        _any_of(
            # Up to its last line, or if that is missing, for as long as there are lines of base64.
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{32}"
            r"(?:(?:[^-]|-(?!----)){0,16000}-----END [A-Z ]{0,40}-----|(?:[\w+/=]|(?:\s|\\[rn]){1,9}[\w+/=]{16})*)",
            # Its last lines alone, as an importer gets them when it cuts a key at the blank line after its headers.
            r"(?:[A-Za-z0-9+/]{64}\s{1,9}){1,200}(?:[\w+/=]{1,64}\s{1,9}){0,2}"
            r"-----END [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,6}",
            r"AGE-SECRET-KEY-(?:PQ-)?1[0-9A-Z]{58}",  # A server's recovery key is one.
            r"PuTTY-User-Key-File-\d: (?:[\s\S]{0,8000}?Private-MAC: )?",
            r"(?:nsec1[a-z0-9]{58}|[xyz]prv[A-Za-z0-9]{100})",
            r'"(?:secret|note_secret|d)"\s{0,3}:\s{0,3}"([\w-]{43}=?)"',  # One of our key files, or a JWK.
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
            r"AccountKey=[A-Za-z0-9+/]{86}|[\w~.]{3}\dQ~[\w~.-]{31}",  # Azure
            r"dapi[0-9a-f]{32}|(?:ATATT3|AKCp|ABSK|EAA[CM]|EZ[AT]K|eyJrIjoi|AQ\.Ab8)[\w+/-]{40}",  # With no separator.
        ),
    ),
    Rule(
        "an access token",
        _any_of(
            rf"(?:gh[opusr]_|npm_|hf_){_ALNUM}{{30}}|github_pat_\w{{60}}|gl(?:pat|dt|rt|ptt|cbt|oas|soat)-[\w-]{{20}}",
            r"pypi-AgE[\w-]{50}|ya29\.[\w-]{40}|tskey-[a-z]{3,8}-[\w-]{30}",
            r"x(?:ox[abceprs]|app)-\d{1,15}-[\w-]{10}|hooks\.slack\.com/services/[\w/]{40}",
            r"discord(?:app)?\.com/api/webhooks/\d{17,20}/[\w-]{60}|[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27}",
            r"(?:bot)?\d{8,10}:AA[\w-]{33}",  # Telegram
            r"eyJ[\w-]{8,400}\.eyJ[\w-]{8,4000}\.[\w-]{16}",  # A signed JWT.
            r"musemcp1_[\w-]{43}|admin#link=[\w-]{43}",  # Our own.
        ),
    ),
    Rule(
        "an API key",
        rf"(?<![\w+/.%#@-])(?=[\w+/.-]{{23}})(?!{_NO_KEY}){_PREFIX}"
        rf"(?=[\w-]{{0,20}}{_ALNUM}{{12}})(?=[\w+/-]{{20}}){_JUMBLED}{_REST}",
    ),
    Rule(
        "a secret",
        r"(?:(?:api|access|secret|private)[ _-]?key|secret|(?:access|auth|api|bot|mcp|refresh)[ _-]?token|_token)"
        rf"{_IS}((?:{_RANDOM}|{_UUID}){_REST})"
        rf"|(?:token|credentials?|[_-]auth|(?<!public|otency|.cache|rimary|oreign)[_-]key){_ASSIGNED}"
        rf"(?!0x[0-9a-f]{{40}}\b)(?=[\w+/=.~-]{{16}})((?:{_RANDOM}|{_UUID}){_REST})"
        rf"|(?:bearer|authorization{_ASSIGNED}(?:basic|token)) ({_RANDOM}{_REST})",
        ignores_case=True,
    ),
    Rule(
        "a password",
        rf"(?:pass(?:word|wd|phrase)|_pass|_pwd){_IS}({_PASSWORD})"
        r"|://[\w.%-]{0,64}:(?!(?:my)?(?:pass|secret|postgres|changeme)[a-z]{0,6}@)"
        r"(?=[^\s/@]{0,99}[a-z])([\w%!+=.~-]{8,100})@\w"
        rf"""|curl [^\n]{{0,200}}?(?:-u|--user)[ =]["']?[\w.@-]{{1,64}}:({_PASSWORD})""",
        ignores_case=True,
    ),
    Rule("a password", r"""PASSW(?:OR)?D=["']?(?!(?:my)?(?:pass|secret|postgres|changeme))(\w[^\s"'`]{7,})"""),
]

# No rule finds anything in a text that lacks this. Most texts do, and this is far quicker to compile and to search for.
HINT = r"[\w+/.-]{20}|(?=[A-Za-z]{0,11}\d)[A-Za-z0-9]{12}|[Pp](?:ass|ASS|wd|WD)|://|curl "

# What makes a match an illustration. It ignores case.
PLACEHOLDER = r"x{6}|your[_-]|placeholder|redacted"

# The environment variables whose values are never published, whatever those look like.
SECRET_VARIABLE = r"(?:TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY|SECRET_KEY|PRIVATE_KEY)$"
MIN_SECRET_LENGTH = 16

# A change is taken to be public unless its path matches this, so that a new route is screened from the start.
PRIVATE_PATH = (
    r"^/(?:v1|api/(?:auth|messages|reports|pairings"
    r"|me/(?:messages|keys|rotate|spare-key|pairings|connections|forwarding)))(?:/|$)|/preview$"
)

COMPLAINT = "holds what looks like {}, and would be public; take it out and try again"
