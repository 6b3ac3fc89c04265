"""Finding what a pattern alone cannot tell from an ordinary remark. Each function gives the first such part of a text.

The word lists and the public suffixes are loaded when a comment first needs them.
"""

import re
import unicodedata
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from appliance.folding import fold

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

PHRASE_WORDS = 12  # The shortest recovery phrase that BIP-39 allows.
PHRASE_DISTINCT_WORDS = 8  # Its words are drawn from 2,048, so fewer different ones are a chant.

# A word of a phrase. Numbering and punctuation between the words are passed over.
_WORD = re.compile(r"[^\W\d_]+")

# A shape is enough, and unlike a checksum it also catches an address with a mistyped character.
_ADDRESS = re.compile(
    r"""\b(?: (?i: 0x[0-9a-f]{40} )                                             # Ethereum
        | (?i: [a-z]{2,16}1 (?=\w*\d)(?=\w*[a-z]) [02-9ac-hj-np-z]{25,} )       # Bech32: Bitcoin, Litecoin, Cosmos
        | (?=\w*\d) [qp][02-9ac-hj-np-z]{41}                                    # Bitcoin Cash
        | (?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z]) [13DLMTr][1-9A-HJ-NP-Za-km-z]{25,34}  # Base58Check: Bitcoin, Tron
        | (?=\w*\d) G[A-Z2-7]{55}                                               # Stellar
    )\b""",
    re.VERBOSE | re.ASCII,
)

_DOT = r"(?:\.|\s*[(\[](?:\.|(?i:dot))[)\]]\s*)"  # Also as people disguise it.
_EMAIL = re.compile(rf"(?i)(?<![\w.+-])[\w.+-]+(?:@|\s*[(\[]at[)\]]\s*)[\w-]+(?:\s*{_DOT}[^\W\d]{{2}}[\w-]*)+")
_SPOKEN_EMAIL = re.compile(r"(?i)\b\w+ at ([\w-]+) dot (\w+)")
_URL = re.compile(r"(?i)(?<![a-z])[a-z]+://\S+|\bwww\.[a-z0-9]\S*|\bmailto:\S*")
_DOTTED_NAME = re.compile(rf"(?<![\w-])([\w-]+(?:{_DOT}[\w-]+)+)(/\w\S*)?")
# Top-level domains that more often end a file's name, or start a sentence whose space was left out.
_FILE_EXTENSIONS = {"md", "py", "rs", "sh", "pl", "ps", "so", "ml", "mov", "zip", "java"}
_SENTENCE_STARTS = {
    *("am", "as", "at", "be", "by", "do", "im", "in", "is", "it", "my", "no", "to", "how", "now", "you", "wow", "here"),
    *("love", "like", "cool", "best", "new", "one", "next", "got", "es", "la", "si", "se"),
}
# Names of software and of degrees that are spelled like domains. No rule of spelling tells ASP.NET from SCAM.NET.
_NOT_ADDRESSES = {
    *(
        f"{name}.net"
        for name in ("asp", "ado", "vb", "ml", "json", "paint", "akka", "quartz", "xunit", "system", "java")
    ),
    *(
        "socket.io",
        "system.io",
        "java.io",
        "system.data",
        "os.name",
        "b.tech",
        "m.tech",
        "b.sc",
        "m.sc",
        "b.com",
        "m.com",
    ),
}
_UNLISTED_SUFFIXES = {"eth", "sol", "example"}  # Names that people follow, although the DNS has no such domain.

_DIGIT_OR_DASH = re.compile(r"\d|(?<=\d) ?[\u2010-\u2015\u2212\u30fc] ?(?=\d)")
_NUMBER = re.compile(
    r"(?<![\w+])(?<!\d[.,:])(?<![A-Za-z\d]-)(?<!\s[.-])(?:\+|\((?=\d+\)))?\d(?:[ ().-]{0,2}\d)+(?![,:]?\d)"
)
_PHONE_SHAPE = re.compile(
    r"""\+\d(?:[ ().-]{0,2}\d){7,14}                              # with a country code
    | (?<![\d.-])(?:1[ .-])?(?:\d{3}[ .-]|\(\d{3}\)\ ?)\d{3}[ .-]\d{4}(?!\d)   # North American
    | ^\(?0(?:[1-9]|0[1-9])(?!-\d\d-\d{4}|\.\d\d\.\d{4})(?:[ ().-]{0,2}\d){8,12}$   # with a trunk prefix, and no date
    | ^(?!\d*0000|\d*(\d)\1{5})(?:1?[2-9]\d\d[2-9]\d{6}|1[3-9]\d{9}|[6-9]\d{9})$   # bare, and not a round number
    | ^1[3-9]\d[ -]\d{4}[ -]\d{4}$                                # Chinese, in groups
    | ^[2-9]\d\d-\d{4}$                                           # local""",
    re.VERBOSE,
)
_ASKS_FOR_A_CALL = re.compile(
    r"(?i)\b(?:call|text|phone|tel|ring|sms|whatsapp|mobile|number)(?: me| us)?(?: at| on| is)?\W*$"
    r"|(?:电话|電話|手机|手機|전화|هاتفي?|رقمي|تلفن|טלפון)(?:号码?|號碼?|番号|번호)?[是は는]?\W*$"
)
# A unit makes a measurement of any digits before it, unless they open as only a phone's do.
_UNIT = re.compile(
    r"(?i) ?(?:(?:p|px|pixels|frames|[kmg]?hz|[kmg]b|[nmck]m|ms|kg|fps|bpm|dpi|ad|bc|b?ce)\b"
    r"|像素|ピクセル|픽셀|回(?![电電])|[分点點次个個円元倍年秒枚票점원])"
)
# What makes a bare number or a range before it an amount: a multiplier, a percentage or a plural.
_COUNTED = re.compile(r"(?i) ?(?:x\b|%|(?!thanks|thx|pls|is\b|as\b|this|yes|its)[a-z]+[^\Ws]s\b)")
_RANGE = re.compile(r"(\d{3})-([1-9]\d{3})")


def recovery_phrase(text: str) -> str | None:
    """Twelve words in a row from one of the BIP-39 lists, whatever their checksum."""
    words = list(_WORD.finditer(text))
    if len(words) < PHRASE_WORDS:
        return None
    languages = [_languages_by_word().get(fold(word[0]), 0) for word in words]
    for language in range(max(languages).bit_length()):
        listed = "".join(str(bits >> language & 1) for bits in languages)  # A digit for each word.
        for stretch in re.finditer("1" * PHRASE_WORDS + "+", listed):
            run = words[stretch.start() : stretch.end()]
            if len({word[0] for word in run}) >= PHRASE_DISTINCT_WORDS:
                return text[run[0].start() : run[-1].end()]
    return None


@cache
def _languages_by_word() -> dict[str, int]:
    """Each listed word, folded, with a bit for each language whose list has it."""
    languages: dict[str, int] = {}
    for number, word_list in enumerate(files("mnemonic").joinpath("wordlist").iterdir()):
        for word in fold(word_list.read_text(encoding="utf-8")).split():
            languages[word] = languages.get(word, 0) | 1 << number
    return languages


def wallet_address(text: str) -> str | None:
    return match[0] if (match := _ADDRESS.search(text)) else None


def email_address(text: str) -> str | None:
    if match := _EMAIL.search(text):
        return match[0]
    return next((match[0] for match in _SPOKEN_EMAIL.finditer(text) if _is_domain(match[1], match[2])), None)


def link(text: str) -> str | None:
    if match := _URL.search(text):
        return match[0]
    return next((match[0] for match in _DOTTED_NAME.finditer(text) if _is_link(match[1], bool(match[2]))), None)


def _is_link(name: str, has_path: bool) -> bool:
    if name.lower() in _NOT_ADDRESSES and not (has_path and name.islower()):  # ASP.NET/C# has no path.
        return False
    *labels, suffix = re.split(_DOT, name)
    is_file = suffix.lower() in _FILE_EXTENSIONS
    starts_a_sentence = suffix.lower() in _SENTENCE_STARTS or (labels[0].islower() and suffix.istitle())
    is_prose = starts_a_sentence and len(labels) == 1 and labels[0].isalnum()
    return (has_path or not (is_file or is_prose)) and _is_domain(labels[-1], suffix)


def _is_domain(label: str, suffix: str) -> bool:
    return suffix.lower() in _UNLISTED_SUFFIXES or bool(_public_suffixes().publicsuffix(f"{label}.{suffix}"))


@cache
def _public_suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, only_icann=True)


def phone_number(text: str) -> str | None:
    """A number that has the shape of a phone's, or that the words before it offer as one."""
    text = _DIGIT_OR_DASH.sub(lambda found: str(unicodedata.decimal(found[0][0], "-")), text)
    for number in _NUMBER.finditer(text):
        is_offered = _ASKS_FOR_A_CALL.search(text[: number.start()]) and 7 <= sum(map(str.isdigit, number[0])) <= 15
        if is_offered or (_PHONE_SHAPE.search(number[0]) and not _is_amount(number[0], text[number.end() :])):
            return number[0]
    return None


def _is_amount(number: str, following: str) -> bool:
    if _UNIT.match(following) and number[0] not in "+(0":
        return True
    if ends := _RANGE.fullmatch(number):
        low, high = map(int, ends.groups())
        # People count in tens, and computers in sixteens.
        if low % 100 == 0 or high % 100 == 0 or any(low % step == high % step == 0 for step in (10, 16)):
            return True
    return bool((ends or number.isdigit()) and _COUNTED.match(following))
