import pytest

from tests.importer.samples import Read, save

YAML = "---\ntitle: Porto\ntags:\n  - trip\n  - no\ndate: 2026-03-04\n---\nAte well.\n"


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        ("\ufeff" + YAML.replace("\n", "\r\n")).encode(),
        YAML.encode("utf-16"),
        "---\n# comment\nTitle: Porto\nTags: trip, no\ncreated: March 4, 2026\n...\nAte well.",
        '---\n{\n  "title": "Porto",\n  "tags": ["trip", "no"],\n  "date": "2026-03-04"\n}\n---\nAte well.',
        '+++\ntitle = "Porto"\ntags = ["trip", "no"]\ndate = 2026-03-04\n+++\nAte well.\n',
    ],
)
def test_front_matter_gives_the_subject_tags_and_date(tmp_path, text):
    read = Read(save(tmp_path / "a.md", text))
    assert (read.rows("subject", "tags"), read.days) == ([("Ate well.", "Porto", ["trip", "no"])], ["2026-03-04"])
    assert read.keys == Read(save(tmp_path / "a.md", YAML)).keys


def test_files_that_share_a_line_each_give_it_their_subject_or_date(tmp_path):
    for name in ("2026-03-04.md", "2026-03-05-porto.md", "Ada.md", "Bob.txt", "Cy/notes.md"):
        save(tmp_path / name, "- Likes tea")
    read = Read(tmp_path)
    assert [record.subject for record in read.records] == [None, "porto", "Ada", "Bob", "Cy"]
    assert (read.days, len(set(read.keys))) == (["2026-03-04", "2026-03-05", None, None, None], 5)


def test_an_option_overrules_a_files_name_but_not_its_headings(tmp_path):
    read = Read(save(tmp_path / "Ada.md", "Loose\n\n## Likes\nTea"), labels={"subject": "Given"})
    assert read.rows("subject") == [("Loose", "Given"), ("Tea", "Likes")]
    assert read.records[1].tags == ["Ada"]


def test_task_boxes_are_intentions_even_inside_another_item(tmp_path):
    text = "- [ ] Buy tea #shop\n- [x] Call Bob\n- Trip\n  - [-] Fly\n    - early\n  - by rail\n\n`#code` and #1 [x]"
    assert Read(save(tmp_path / "todo.md", text)).rows("kind", "status", "tags") == [
        ("Buy tea #shop", "intention", "active", ["shop"]),
        ("Call Bob", "intention", "completed", []),
        ("Trip\n  - by rail", "episode", None, []),
        ("Fly\n    - early", "intention", "abandoned", []),
        ("`#code` and #1 [x]", "episode", None, []),
    ]


def test_a_basic_memory_note_is_about_its_title(tmp_path):
    text = (
        "---\ntitle: Ada\ntype: person\npermalink: ada\n---\n# Ada\n## Observations\n- [taste] Likes tea #drink\n"
        "## Relations\n- works_with [[Bob]]\n"
    )
    read = Read(save(tmp_path / "ada.md", text))
    assert read.rows("kind", "subject", "tags") == [
        ("[taste] Likes tea #drink", "episode", "Ada", ["person", "drink", "taste", "Observations"]),
        ("works_with [[Bob]]", "relationship", "Ada", ["person", "Relations"]),
        ("permalink: ada", "episode", "Ada", ["person"]),
    ]
    assert read.skipped == {}


def test_openclaws_and_claude_codes_files_give_their_kinds(tmp_path):
    save(tmp_path / "SOUL.md", "Be kind.")
    save(tmp_path / "a.md", "---\nname: Tests\ndescription: Rule: no mocks\ntype: feedback\n---\nUse real sockets.")
    save(tmp_path / "b.md", "---\nname: role\nmetadata:\n  type: user\n---\nIs a potter.")
    save(tmp_path / "memory" / "2026-03-04.md", "# 2026-03-04\n## Notes\nMet Bob.")
    read = Read(tmp_path)
    assert read.rows("kind") == [
        ("Be kind.", "self_model"),
        ("Use real sockets.", "procedure"),
        ("description: Rule: no mocks", "procedure"),
        ("Is a potter.", "claim"),
        ("Met Bob.", "episode"),
    ]
    assert read.days[-1] == "2026-03-04"


def test_a_file_of_only_properties_is_kept_and_a_templates_date_is_pointed_out(tmp_path):
    read = Read(save(tmp_path / "Ada.md", "---\ndate: {{date}}\ncity: Porto\naliases: [A, Countess]\n---\n"))
    assert read.rows("subject") == [("city: Porto\naliases: A, Countess", "Ada")]
    assert "'{{date}}' is not a date" in read.warnings[0]


def test_prose_between_two_rules_is_not_front_matter(tmp_path):
    assert Read(save(tmp_path / "a.md", "---\nFirst thought\n\n---\nSecond")).texts == ["First thought", "Second"]


def test_aliases_are_not_expanded(tmp_path):
    levels = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    assert Read(save(tmp_path / "a.md", f"---\na0: &a0 x\n{levels}tags: *a29\n---\nTea")).texts == [
        "Tea",
        f"a0: x\na1: {', '.join('x' * 9)}",
    ]


def test_every_property_is_kept_and_an_alias_finds_the_files_notes(tmp_path):
    matter = "birthday: 1988-04-17\naliases: [Dilly]\npartner: [[Bo]]\nhome:\n  city: Ghent\npets:\n  - name: Pim"
    assert Read(save(tmp_path / "Odile.md", f"---\n{matter}\n---\nClimbs.")).rows("subject", "tags") == [
        ("Climbs.", "Odile", ["Dilly"]),
        ("birthday: 1988-04-17\naliases: Dilly", "Odile", ["Dilly"]),
        ("partner: Bo\nhome city: Ghent\npets name: Pim", "Odile", ["Dilly"]),
    ]


def test_a_second_block_of_front_matter_is_properties_too(tmp_path):
    text = "---\ntags: [a]\ncity: Lyon\n---\n---\ntitle: Ada\ncity: Porto\nphone: 5\n---\nTea"
    assert Read(save(tmp_path / "a.md", text)).rows("subject", "tags") == [
        ("Tea", "Ada", ["a"]),
        ("city: Lyon\nphone: 5", "Ada", ["a"]),
        ("city (2): Porto", "Ada", ["a"]),
    ]


def test_logseqs_tasks_are_intentions_and_its_properties_labels(tmp_path):
    text = "tags:: [[old friend]], work\nborn:: 1988\n\n"
    text += "- TODO Ring\n- ## Trip\n  collapsed:: true\n\t- WAITING Visa\n\t- by rail"
    read = Read(save(tmp_path / "pages" / "Odile.md", text))
    assert read.rows("kind", "status", "subject") == [
        ("Ring", "intention", "active", "Odile"),
        ("## Trip\n\t- by rail", "episode", None, "Trip"),
        ("Visa", "intention", "paused", "Trip"),
        ("born: 1988", "episode", None, "Odile"),
    ]
    assert read.records[0].tags == ["old friend", "work"]
    ticked = text.replace("TODO", "DONE").replace("  collapsed:: true\n", "")
    assert Read(save(tmp_path / "pages" / "Odile.md", ticked)).keys == read.keys
    elsewhere = Read(save(tmp_path / "a.md", "- TODO Ring\n- WAIT for the bell"))
    assert elsewhere.rows("kind") == [("Ring", "intention"), ("WAIT for the bell", "episode")]
