import pytest

from appliance.storage.keyring import RecoveryKey
from tests.harness import ok
from tests.recovery.instances import aged


def policy(instance):
    return ok(instance.http.get("/api/memory-policy"))


@pytest.mark.fast
def test_the_default_policy_admits_that_everything_is_on_one_disk(live):
    published = policy(live)
    terms, authority = published["terms"], published["authority"]
    assert (published["hosted"], published["operator_statement"], terms["backup_expiry_days"]) == (True, None, 28)
    assert "the operator can read it" in published["summary"]
    assert "not a dead disk" in terms["backups"]
    assert "not a dead disk" in authority["description"]
    assert "every 24 hours, and a restore is rehearsed every 7 days" in terms["backups"]
    assert authority["public_key"] == RecoveryKey.load(live.key).authority_signer.public.text
    assert authority["journal_id"] in (live.authority / "head.json").read_text()
    assert str(live.folder) not in live.http.get("/api/memory-policy").text


def test_the_policy_follows_the_settings_and_backups_keep_to_it(new_instance, other_disk):
    settings = {"backup_days": 3, "backup_hours": 0, "memory_quota_mb": 5, "operator_statement": "<b>Be kind</b>"}
    live = new_instance(authority=other_disk / "authority", **settings).start()
    published = policy(live)
    terms = published["terms"]
    assert (published["authority"]["place"], terms["backups_place"]) == ("other_disk", "same_disk")
    assert (terms["backup_expiry_days"], terms["quota_bytes"]) == (3, 5 << 20)
    assert "after 3 days" in terms["backup_expiry"]
    assert "made only when the operator asks" in terms["backups"]
    page = live.http.get("/memory-policy").text
    assert "after 3 days" in page
    assert "&lt;b&gt;Be kind" in page

    archive = live.backup()
    aged(live, archive, days=2)
    due = aged(live, archive, days=4)
    assert live.json("backup")["expired"] == [due.name]


def test_a_server_that_hosts_no_memory_publishes_no_terms(new_instance):
    published = policy(new_instance(hosted_memory="off").start())
    assert (published["hosted"], published["terms"]) == (False, None)
