import pytest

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
        "Password: correct horse",
        "my password is hunter2",
        "API_KEY=abc",
        "legal winner thank year wave sausage worth useful legal winner thank yellow",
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
    ],
    "link": [
        "https://example.org/x",
        "HTTP://127.0.0.1",
        "see www.example",
        "go to example.com now",
        "example[.]com",
        "ex.am/ple",
        "mailto:ana",
    ],
    "word_list": ["Turnip!", "TUR\u200dNIP", "ｔｕｒｎｉｐ", "a bad\n  apple", "c++ again", "我讨厌萝卜汤"],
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
    "<script>alert(1)</script>",
]
WORDS = " turnip, bad apple,,C++ , 萝卜"


@pytest.mark.parametrize(("rule", "text"), [(rule, text) for rule, texts in REFUSED.items() for text in texts])
def test_a_refusal_names_its_rule_and_does_not_repeat_the_text(rule, text):
    with pytest.raises(ApiError) as refused:
        screen(text, WORDS)
    assert (refused.value.status, refused.value.details["rule"]) == (400, rule)
    assert text not in refused.value.message


@pytest.mark.parametrize("text", ALLOWED)
def test_ordinary_remarks_pass(text):
    screen(text, WORDS)
    screen(text, "")
