"""A person is found by each part of their name, and a namesake is never certain."""

import pytest

from tests.harness import ok

# By the name that is asked for: a record's text and subject, and why it matches with what doubt. None is no match.
CASES = {
    "Ana López": [
        ("Is allergic to peanuts", "ana lopez", ("subject", None)),
        ("Lunch with Ana López", None, ("words", None)),
        ("Ana earns 81,000", "salaries", ("part", None)),
        ("Is getting divorced", "Ana", ("part", None)),
        ("Call Ana about Dr López's letter", None, ("words", None)),
        ("Mrs Lopez rang", None, ("part", None)),
        ("Ana Silva plays the oboe, and Ana is good", None, ("part", "other_name")),
        ("Has a new bike", "Carlos López", ("part", "other_name")),
        ("ask ana", None, ("part", "common_word")),
        ("Anas Geburtstag", None, ("part", "other_form")),
        ("A banana analysis", None, None),
    ],
    "Will de Vries": [
        ("Will is moving", None, ("part", None)),
        ("The plumber will come", None, None),
        ("Tour de France", None, None),
    ],
    "pension account": [("The account is closed", None, None), ("Pension day", None, ("part", "other_name"))],
    "Project Falcon": [("Project kickoff", None, None), ("We ship Falcon", None, ("part", None))],
    "ليلى حداد": [("تحب الشاي", "ليلى حداد", ("subject", None)), ("راتب ليلى كبير", None, ("part", None))],
    "田中太郎": [("太郎は元気です", None, ("part", "other_name"))],
}


@pytest.mark.parametrize("name", CASES)
def test_each_record_matches_for_its_own_reason(muse, name):
    expected = {muse.remember(text, subject=subject)["id"]: (text, why) for text, subject, why in CASES[name]}

    def found(**options):
        items = ok(muse.post("/v1/me/memory/mentions", {"text": name, **options}))["items"]
        return {item["id"]: (item["why"], item["doubt"]) for item in items}

    broad = found(with_parts=True, with_doubtful=True)
    assert [(text, broad.get(record_id)) for record_id, (text, _) in expected.items()] == list(expected.values())
    assert found() == {record_id: why for record_id, why in broad.items() if why[0] != "part"}
