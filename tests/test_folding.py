import random
import sys
import unicodedata
from itertools import pairwise

import pytest

from appliance import folding
from appliance.clips.screening import screen
from appliance.social.search_text import indexed
from appliance.words.tokens import words_of

# Marks of several classes, and the characters that only decompose into such marks.
MARKS = "\u0301\u0316\u0327\u0344\u05b0\u0e38\u0f71\u0f73\u1dc0\u20d2\u3099\uff9e\uff9f\U0001d165"


@pytest.mark.parametrize("form", ["NFC", "NFKC", "NFKD"])
def test_it_normalises_exactly_as_unicode_does(form):
    chance = random.Random(1)
    for _ in range(300):
        runs = (chance.choices(chance.choice([MARKS, MARKS + "= ¨≠\u0338"]), k=chance.randrange(90)) for _ in range(3))
        text = "".join(chance.choice("aệｶ한\u09c7") + "".join(run) for run in runs)
        assert folding.normalized(form, text) == unicodedata.normalize(form, text)


def test_every_character_that_can_lengthen_a_run_of_marks_is_looked_for():
    characters = (chr(point) for point in range(sys.maxunicode + 1) if unicodedata.category(chr(point)) != "Cn")
    marks = [one for one in characters if unicodedata.combining(unicodedata.normalize("NFKD", one)[0])]
    assert folding._LONG_RUN.fullmatch("".join(marks))


@pytest.mark.parametrize("read", [words_of, lambda text: indexed(text, text), lambda text: screen(text, "")])
@pytest.mark.parametrize("pair", ["\u0301\u0316", "\u1dc0\u20d2", "\u0f73\uff9e", "\u1dc0\u200d\u20d2"])
def test_a_flood_of_combining_marks_never_reaches_the_sort_that_is_quadratic(monkeypatch, read, pair):
    normalize, disorder = unicodedata.normalize, []

    def watched(form, text):
        classes = [unicodedata.combining(part) for one in text for part in normalize(form.replace("C", "D"), one)]
        disorder.append(sum(first > second > 0 for first, second in pairwise(classes)))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    read("a" + pair * 500)
    assert max(disorder) < 32
