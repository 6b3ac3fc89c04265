"""The search route: what it finds, and in what order."""

import unicodedata

import pytest

from tests.harness import citing, ok, refusal

SEARCH = "/v1/me/memory/search"


def search(muse, query, **options):
    return ok(muse.post(SEARCH, {"query": query, **options}))


def scores(muse, query):
    return [(hit["excerpt"], hit["score"]) for hit in search(muse, query)["items"]]


def ids(*records):
    return [record["id"] for record in records]


@pytest.mark.parametrize(
    ("stored", "queries", "unlike"),
    [
        ("see POL-358", ["POL-358", "pol358", "358"], "see 359"),
        ("I don't mind", ["don't", "don’t", "dont"], "I do mind Don"),
        ("TODO: fix", ["TODO: fix", "todo"], "done"),
        ("Ubuntu 20.04", ["20.04"], "Ubuntu 2004"),
        ("今天用户喜欢绿茶 db", ["用户", "喜欢绿茶", "db", "茶"], "明日下雨"),
        ("東京でコーヒーを飲んだ", ["コーヒー", "ｺｰﾋｰ", "東京"], "大阪のケーキ"),
        ("고양이를 좋아해요", ["고양이", unicodedata.normalize("NFD", "고양이")], "강아지"),
        ("ฉันชอบกินข้าวผัด", ["ข้าวผัด", "กิน"], "วันนี้ดี"),
        ("मुझे किताब पसंद है", ["किताब"], "कातिब कुतुब"),
        ("தமிழ் மொழி", ["மொழி"], "மழை"),
        ("قَرَأتُ الكِتَاب", ["الكتاب"], "القلم"),
        ("أحب الشعر في القاهرة", ["شعر", "القاهره", "قاهرة", "بالشعر"], "أكره الشارع"),
        ("ラーメンが好き", ["らーめん"], "うどんを作る"),
        ("すしを食べた", ["スシ"], "ケーキ"),
        ("Привет, МОСКВА", ["москва"], "Киев"),
        ("Café in Łódź, Straße, İstanbul", ["cafe", "LODZ", "strasse", "istanbul"], "coffee"),
        ("ＦＵＬＬ width Acme™", ["full", "acme"], "half"),
        ("shipped🚀 👍🏽 ❤️ 🇫🇷 ⭐", ["🚀", "👍", "❤", "🇫🇷", "⭐", "shipping"], "🎉 🇫🇮"),
        ("The children bought Ana's kites", ["child", "buying", "kite", "ana"], "The adults sold it's"),
        ("to be or not to be", ["NOT", "to be"], "a question"),
        ("wrote to ana@example.org about user_id", ["ana@example.org", "user_id", "user"], "nothing"),
    ],
)
def test_stored_words_are_found_in_any_script(muse, stored, queries, unlike):
    record = muse.remember(stored)
    muse.remember(unlike)
    assert {query: muse.find(query) for query in queries} == {query: ids(record) for query in queries}


def test_any_text_is_a_valid_query(muse):
    muse.remember("plain words", occurred_at="0001-01-01T00:00:00Z")
    muse.remember("plain words", occurred_at="9999-12-31T23:59:59Z")
    for query in ["", " ", '"', "NOT", "*", "a AND (b", "NEAR(x y)", "tokens:z", "\0", "\u0301", "'; --", "trait:asks"]:
        assert search(muse, query) == {"items": [], "truncated": False}
    for query in ["31 February 2023", "2023-13-45", "0/0/2000", "in june", "-" * 32_768, "a-" * 16_000, "ก" * 10_000]:
        assert muse.find(query) == []


def test_the_last_word_of_a_32_kb_query_still_counts(muse):
    record = muse.remember("zebra")
    assert muse.find(" ".join(f"w{number}" for number in range(5_500)) + " zebra") == ids(record)


def test_an_exact_identifier_outranks_its_parts(muse):
    for exact, scattered in [("POL-358", "358 POL"), ("20.04", "04 of 20"), ("C++", "C")]:
        both = ids(muse.remember(exact), muse.remember(scattered))
        assert muse.find(exact) == both


def test_rare_words_count_most_and_stop_words_not_at_all(muse):
    rare, *common = (muse.remember(text) for text in ["heron", "pond", "pond pond pond", "what is by the"])
    assert muse.find("what is the heron by the pond") == ids(rare, common[1], common[0])


def test_a_name_is_not_a_stop_word(muse):
    wanted, _ = muse.remember("lunch with Will"), muse.remember("lunch with Ana")
    assert muse.find("lunch with Will")[0] == wanted["id"]


def test_neighbours_lend_words_within_a_thread_however_it_is_interleaved(muse):
    thread = []
    for text in ["one", "two", "three", "the heron", "five", "six", "seven"]:
        thread.append(muse.remember(text, thread="walk"))
        muse.remember("elsewhere", thread="work")
        muse.remember("on its own")
    assert muse.find("heron") == ids(thread[3], thread[4], thread[5], thread[2], thread[1])


def test_a_question_finds_the_reply_and_keywords_find_their_holder(muse):
    muse.remember("Hello", thread="chat")
    asked, reply = muse.remember("Which sport do you play?", thread="chat"), muse.remember("Tennis", thread="chat")
    assert muse.find("What sport does she play?")[:2] == ids(reply, asked)
    assert muse.find("sport")[:2] == ids(asked, reply)


def test_a_word_anywhere_in_the_thread_breaks_a_tie(muse):
    wanted = muse.remember("the budget", thread="a")
    for text in ["x", "y", "z", "lisbon"]:
        muse.remember(text, thread="a")
    other = muse.remember("the budget", thread="b")
    found = muse.find("lisbon budget", limit=24)
    assert found.index(wanted["id"]) < found.index(other["id"])


def test_asking_when_favours_a_record_that_says_when(muse):
    dated, _ = muse.remember("moved house last week"), muse.remember("moved house with Ana")
    assert muse.find("When did I move house?")[0] == dated["id"]


def test_a_date_in_the_query_favours_records_from_then(muse):
    then = muse.remember("dinner out", occurred_at="2023-05-14T20:00:00Z")
    soon_after = muse.remember("dinner out", occurred_at="2023-05-20T20:00:00Z")
    later = muse.remember("dinner out", occurred_at="2024-08-01T20:00:00Z")
    for date in ["14 May 2023", "May 14th, 2023", "2023-05-14", "5/14/2023", "14.05.2023", "2023年5月14日", "May 14"]:
        assert muse.find(f"dinner on {date}") == ids(then, soon_after, later), date
    for period in ["in May", "May 2023", "in 2023", "2023-05"]:
        assert muse.find(f"dinner {period}") == ids(soon_after, then, later), period
    assert muse.find("what happened on 14 May 2023") == ids(then, soon_after)
    assert muse.find("dinner may be 2023")[0] == later["id"]


@pytest.mark.parametrize(("subject", "named"), [("Ana López", "ana lopez's"), ("小明", "小明的"), ("R2-D2", "r2-d2")])
def test_naming_a_subject_favours_its_records(muse, subject, named):
    about = muse.remember("likes tea", subject=subject)
    mention = muse.remember(f"{subject} likes tea", subject="someone else")
    assert muse.find(f"{named} tea") == ids(about, mention)


def test_long_records_do_not_win_every_query(muse):
    short = muse.remember("heron pond")
    for number in range(50):
        muse.remember(f"filler {number}")
    for number in range(45):
        muse.remember(f"heron pond reeds {number} " + "padding " * 200)
    assert muse.find("heron pond reeds")[0] == short["id"]


def test_filters_reach_records_that_rank_far_down(muse):
    wanted = muse.remember("tea", kind="claim", subject="Ana", tags=["a", "b"], occurred_at="2020-01-01T00:00:00Z")
    for _ in range(60):
        muse.remember("green tea", tags=["a"], occurred_at="2021-01-01T00:00:00Z")
    moment = wanted["occurred_at"]
    for filters in [
        {"kinds": ["claim", "procedure"]},
        {"subject": "ANA"},
        {"tags": ["a", "b"]},
        {"until": "2020-12-31T23:59:59Z"},
        {"since": moment, "until": moment},
    ]:
        assert muse.find("green tea", **filters) == ids(wanted), filters
    assert muse.find("tea", kinds=["claim"], since="2020-01-01T00:00:01Z") == []
    assert muse.find("tea", tags=["b", "c"]) == []


def test_eight_hits_by_default_and_24_at_most(muse):
    written = ids(*(muse.remember(f"tea {number}") for number in range(24)))[::-1]
    assert muse.find("tea") == written[:8]
    assert muse.find("tea", limit=24) == written
    assert [search(muse, "tea", limit=limit)["truncated"] for limit in (23, 24)] == [True, False]
    for limit in (0, 25):
        assert refusal(muse.post(SEARCH, {"query": "tea", "limit": limit})) == (400, "invalid_request")


@pytest.mark.parametrize("padding", ["lorem ipsum ", "绿茶", '"\x01\\', "🚀"])
def test_a_reply_is_at_most_16_kib_and_each_excerpt_shows_the_match(muse, padding):
    for number in range(24):
        muse.remember(f"grey {padding * 300} the grey herons nested {padding * 300} {number}")
    answer = muse.post(SEARCH, {"query": "grey heron", "limit": 24})
    assert len(answer.content) <= 16_384
    assert ok(answer)["truncated"]
    excerpts = [hit["excerpt"] for hit in ok(answer)["items"]]
    assert len(excerpts) == 24
    assert all("herons" in text and text[0] == text[-1] == "…" for text in excerpts)


def test_one_muses_records_never_move_anothers_scores(server, muse):
    for text in ["heron pond", "pond", "reeds"]:
        muse.remember(text, thread="walk", subject="Ana")
    before, other = scores(muse, "Ana heron pond"), server.join()
    for _ in range(20):
        other.remember("heron " * 50, thread="walk", subject="Ana")
    assert len(other.find("heron", include_copies=True)) == 8
    muse.forget(muse.remember("makes the server read this memory again"))
    assert len(before) == 3
    assert scores(muse, "Ana heron pond") == before


def test_forgotten_replaced_and_invalidated_text_neither_appears_nor_moves_scores(server, muse):
    query, clean = "Did Bo see a heron at the pond?", server.join()
    for text in ["heron", "corrected", "pond"]:
        clean.remember(text, thread="walk")
    muse.remember("heron", thread="walk")
    source = muse.remember("heron pond?", thread="walk")
    derived = muse.remember("pond heron", thread="walk", sources=citing(source))
    doomed = muse.remember("heron " * 99, thread="walk", subject="Bo")
    muse.remember("pond", thread="walk")
    assert len(muse.find(query)) == 5
    muse.correct(source, "corrected", thread="walk")
    ok(muse.forget(doomed))
    assert scores(muse, query) == scores(clean, query)
    muse.correct(derived, "valid again")
    assert muse.find("valid") == ids(derived)
