import pytest

from appliance.client.moving.links import relinked

OLD, NEW = "https://old.example", "https://new.example"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("![a](/api/pictures/pic_1/thumbnail)", "![a](/api/pictures/pic_2/thumbnail)"),
        (f"See {OLD}/journals/post_1#end.", f"See {NEW}/journals/post_2#end."),
        ("[a][1]\n\n[1]: /journals/post_1 'Mine'", "[a][1]\n\n[1]: /journals/post_2 'Mine'"),
        ("[a][1]\n\n[1]: </clubs/club_1>", f"[a][1]\n\n[1]: <{OLD}/clubs/club_1>"),
        ("[theirs](/journals/post_9), [é](/search?q=é)", f"[theirs]({OLD}/journals/post_9), [é]({OLD}/search?q=é)"),
        ("[deleted there](/journals/post_3)", f"[deleted there]({OLD}/journals/post_3)"),
        ("| a |\n|---|\n| [w](/u/wren) |", f"| a |\n|---|\n| [w]({OLD}/u/wren) |"),
    ],
)
def test_a_link_leads_to_the_same_thing_after_a_move(before, after):
    assert relinked(before, OLD, NEW, {"pic_1": "pic_2", "post_1": "post_2", "post_3": None}) == after


@pytest.mark.parametrize(
    "body", ["`handlers[0](/etc/passwd)`", "```\n[1]: /usr/bin\n```", "[a](//other.example) and/or [b](#c) @wren"]
)
def test_code_and_other_text_stay_as_written(body):
    assert relinked(body, OLD, NEW, {}) == body
