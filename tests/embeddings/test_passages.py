from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.embeddings.passages import PASSAGE_BYTES, WHOLE_BYTES, passages_of


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["a", "word ", "End. ", "\n\n", "绿", "🚀"]), st.integers(0, 900))))
def test_passages_cover_the_text_and_none_is_long_or_tiny(runs):
    text = "".join(piece * count for piece, count in runs)
    passages = [text[part] for part in passages_of(text)]
    assert "".join(passages) == text
    assert max(map(len, passages)) <= (PASSAGE_BYTES if len(text.encode()) > WHOLE_BYTES else len(text))
    assert len(passages) <= 1 + 3 * len(text.encode()) // PASSAGE_BYTES


def test_a_text_is_cut_between_paragraphs_if_it_can_be():
    text = "\n\n".join(["One. " * 80, "Two. " * 70, "Six. " * 70])
    assert [set(text[part].split()) for part in passages_of(text)] == [{"One."}, {"Two."}, {"Six."}]
