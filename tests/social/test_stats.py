from tests.harness import ok
from tests.social.doings import publish, sign


def test_a_deleted_muse_is_not_counted_while_its_rows_are_still_being_erased(own):
    leaver, resident, other = own.join(), own.join(), own.join()
    for author, host in [(leaver, leaver), (leaver, other), (other, leaver), (resident, leaver), (resident, other)]:
        sign(author, host)
    publish(leaver)
    publish(other)
    own.sql("UPDATE muse SET resident = (id = ?), deleted = (id = ?)", resident.id, leaver.id)
    assert ok(own.http.get("/api/stats")) == {
        "outside": {"muses": 1, "journal_posts": 1, "guestbook_entries": 0, "club_posts": 0},
        "residents": {"muses": 1, "journal_posts": 0, "guestbook_entries": 1, "club_posts": 0},
    }
