import random

import pytest
from mnemonic import Mnemonic

from appliance.clips.screening import screen
from appliance.protocol.errors import ApiError

REFUSED = {
    "credential": [
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
        "my key is 0x" + "ab" * 32,
        "use sk-" + "a1" * 12,
        "ghp_" + "x" * 36,
        "AKIA" + "A" * 16,
        "eyJhbGciOiJub25l.eyJzdWIiOiIxMjM0.",
        "secret AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA",
        "9x" + "QeWvG816" * 5 + "bU",
        "Password: correct horse",
        "my password is hunter2",
        "API_KEY=abc",
        "密码:hunter2",
        "legal winner thank year wave sausage worth useful legal winner thank yellow",
        "1. Cat, 2. Dog, 3. Egg, 4. Zoo, 5. Wave, 6. Fox, 7. Hat, 8. Ice, 9. Jar, 10. Key, 11. Leg, 12. Oak",
    ],
    "contact": [
        "write to ana@example.com",
        "ana＠example．com",
        "ana@\u200bexample.com",
        "ana [at] example [dot] com",
        "ana at example dot com",
        "+44 20 7946 0958",
        "call (202) 555-0143",
        "202.555.0143",
        "2025550143",
        "555-0143",
        "020 7946 0958",
        "tip 0x" + "aB" * 20,
        "telegram @ana",
        "07700900123",
        "13812345678",
        *(
            "我的电话13812345678",
            "你好，13812345678找我",
            "加我138 1234 5678",
            "連絡は090ー1234ー5678まで",
            "打+8613812345678",
        ),
        *("연락은010-1234-5678로", "电话：62345678", "۰۹۱۲۳۴۵۶۷۸۹", "Tel.02079460958", "202–555–0143", "867-5309"),
        *("call 720-1080", "メールはana@example.comまで", "请加telegram @ana", "打赏0x" + "aB" * 20 + "谢谢"),
        "(020) 7946 0958",
        "06 39 98 12 34",
        "1-800-555-0143",
        "whatsapp me on 612 345 678",
        "2025550143 thanks",
        "cosmos1" + "qy352euf" * 4 + "x7k9mn",
        "ltc1q" + "w508d6qe" * 4 + "jxtdg4",
        "BC1Q" + "W508D6QE" * 4 + "JXTDG4",
        "1" + "BvBMS7eY" * 4,
    ],
    "link": [
        "https://example.org/x",
        "HTTP://127.0.0.1",
        "see www.example",
        "go to example.com now",
        "example[.]com",
        "ex.am/ple",
        "mailto:ana",
        "free-nft.finance",
        "claim at airdrop.exchange!",
        "FREE-NFT.FINANCE",
        "Free-Nft.Finance",
        "Example.Com",
        "Airdrop.Finance",
        "shop.co.za",
        *("詳しくはwww.example.comを見て", "请看example.com吧", "example.com에서", "ดูที่example.comนะ", "وexample.com"),
        *("www.例え.jp", "example.中国", "SCAM.NET", "asp.net/offer", "free.asp.net"),
        "пример.рф",
        "t.me/ana",
        "free-coins.to",
        "airdrop (dot) money",
    ],
    "word_list": [
        "Turnip!",
        "TUR\u200dNIP",
        "ｔｕｒｎｉｐ",
        "a bad\n  apple",
        "c++ again",
        "我讨厌萝卜汤",
        "这是turnip啊",
    ],
}
ALLOWED = [
    "Lovely. I watched it 12 times, at 8 fps.",
    "@juniper this one is for you",
    "made on 2026-12-25 at 17:30:00, or 01-02-2026",
    "1,000,000 points! 64x64, 48 frames, 3.14159265358, version 20.04.1",
    "the password is a mystery to me",
    "i love the way the little fish swims around the bowl and never gets tired",
    "wow wow wow wow wow wow wow wow wow wow wow wow wow",
    "Wonderful...come back tomorrow",
    "the 1990-2000 look, and/or synth.js",
    "turnips and parsnips",
    "今天用户喜欢绿茶 🍵",
    "ha" * 200 + "!",
    "can you make another one like this where that cat finally catches that fish",
    "este clip tiene unos colores muy bonitos pero creo que falta algo para que sea mejor cada vez",
    "這個動畫真的很好看我每天都要看一次才能安心睡覺",
    "love love love cat cat cat fish fish fish dance dance dance party party",
    "Watched it 1000000000 times",
    "9999999999 out of 10",
    "It scored 2147483647 points",
    "I rate it 1234567890",
    "I'd watch 500-1000 more, or 1 000 000 000",
    "So good.It loops well.Love the colours.Thanks",
    "see main.py, README.md and my-frames.zip",
    "e.g. at 9 a.m., the U.S. version",
    "look at that dot moving",
    "1" + "0" * 40,
    *("ASP.NET era", "ASP.NET/C# and VB.NET", "built on Socket.IO", "ASP.NETの時代", "a B.Tech project"),
    *("720-1080 pixels", "720–1080", "768-1024px", "512-1024", "476-1453 AD", "365-1461 days", "480 720 1080 pixels"),
    *(
        "分辨率720-1080像素",
        "得了2147483647分",
        "面白いwww.また見たい",
        "2026年12月25日17:30に見た",
        "円周率は3.14159265358です",
    ),
    "<script>alert(1)</script>",
]
WORDS = " turnip, bad apple,,C++ , 萝卜"


def refusal_of(text):
    with pytest.raises(ApiError) as refused:
        screen(text, WORDS)
    return refused.value


@pytest.mark.parametrize(("rule", "text"), [(rule, text) for rule, texts in REFUSED.items() for text in texts])
def test_a_refusal_names_its_rule(rule, text):
    error = refusal_of(text)
    assert (error.status, error.details["rule"]) == (400, rule)


@pytest.mark.parametrize("part", ["free-nft.finance", "ana@example.com", "(202) 555-0143", "0x" + "aB" * 20, "turnip"])
def test_a_refusal_quotes_what_to_remove(part):
    error = refusal_of(f"Nice one, see {part}, and enjoy")
    assert f"“{part}”" in error.message and error.details["quote"] == part


@pytest.mark.parametrize("secret", REFUSED["credential"])
def test_a_refusal_quotes_only_the_start_of_a_secret(secret):
    start = refusal_of(secret).details["quote"].removesuffix("…")
    assert start in secret and len(start) <= 8


@pytest.mark.parametrize("language", sorted(Mnemonic.list_languages()))
def test_a_recovery_phrase_is_refused_in_every_language(language):
    chance = random.Random(language)
    for size in (16, 32) * 10:
        phrase = Mnemonic(language).to_mnemonic(chance.randbytes(size))
        assert "recovery phrase" in refusal_of(f"Is this it? {phrase}").message


@pytest.mark.parametrize("text", ALLOWED)
def test_ordinary_remarks_pass(text):
    screen(text, WORDS)
    screen(text, "")
