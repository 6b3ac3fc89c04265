"""CSV and JSON notes, and their dates."""

import json
import time

import pytest

from appliance.importer.formats import dates
from appliance.protocol.errors import BadUsage
from tests.importer.samples import Read, save

CLEAN = 'text,who,date,tags,mood\n"Café, then\nhome",Ada,2026-03-14,"tea, go",calm\nPlays go,Bob,2026-03-04,,\n'
SEMICOLONS = 'text;who;date;tags;mood\n"Café, then\nhome";Ada;14.03.2026;tea, go;calm\nPlays go;Bob;04.03.2026;;\n'
AS_SAVED = {
    "Windows": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "an old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "a title and empty rows": "Notes,,,,\n,,,,\n" + CLEAN + ",,,,\n\n",
    "another header": CLEAN.replace("text,who,date,tags", " Note ,Subject,Created At,Labels"),
    "American dates": CLEAN.replace("2026-03-14", "3/14/2026").replace("2026-03-04", "3/4/2026"),
    "British dates": CLEAN.replace("2026-03-14", "14/03/26").replace("2026-03-04", "04/03/26"),
}


def test_a_csv_row_is_a_record_with_its_labels(tmp_path):
    read = Read(save(tmp_path / "notes.csv", CLEAN + ",Cy,,,\n"))
    assert read.rows("subject", "tags") == [("Café, then\nhome", "Ada", ["tea", "go"]), ("Plays go", "Bob", [])]
    assert (read.days, read.records[0].payload["mood"]) == (["2026-03-14", "2026-03-04"], "calm")
    assert ([note.place[-6:] for note in read.notes], read.skipped) == (["line 2", "line 4"], {"rows with no text": 1})


@pytest.mark.parametrize("how", AS_SAVED)
def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_records(tmp_path, how):
    clean, saved = Read(save(tmp_path / "clean.csv", CLEAN)), Read(save(tmp_path / "saved.csv", AS_SAVED[how]))
    assert (saved.records, saved.keys) == (clean.records, clean.keys)


def test_a_table_is_known_by_its_content_and_another_encoding_is_named(tmp_path):
    path = save(tmp_path / "saved.txt", CLEAN.encode("cp1252"))
    with pytest.raises(BadUsage, match=r"line 2: this is not UTF-8.*--encoding"):
        Read(path)
    assert Read(path, encoding="windows-1252").records == Read(save(tmp_path / "clean.csv", CLEAN)).records


def test_a_status_makes_an_intention_only_if_it_is_one_of_ours(tmp_path):
    read = Read(save(tmp_path / "tasks.csv", "Task,Status\nBuy tea,Completed\nCall Bob,waiting\n"))
    assert read.rows("kind", "status") == [("Buy tea", "intention", "completed"), ("Call Bob", "episode", None)]
    assert read.records[1].payload["Status"] == "waiting"


def test_a_date_that_could_be_two_days_is_never_guessed(tmp_path):
    path = save(tmp_path / "notes.csv", "text,date\nTea,03/04/2026\n")
    with pytest.raises(BadUsage, match=r"line 2: '03/04/2026' could have .*--date-order"):
        Read(path)
    assert [Read(path, date_order=order).days for order in ("dmy", "mdy")] == [["2026-04-03"], ["2026-03-04"]]
    read = Read(save(tmp_path / "notes.jsonl", '{"text": "Tea", "created_at": "03/04/2026"}'))
    assert (read.days, read.records[0].payload["created_at"]) == ([None], "03/04/2026")
    assert "line 1 is left without a date" in read.warnings[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    {
        "2026/3/4 9:05": "2026-03-04T09:05:00",
        "4 March 2026": "2026-03-04T00:00:00",
        "04-Mar-26": "2026-03-04T00:00:00",
        "March 4, 2026 2:05 PM": "2026-03-04T14:05:00",
        "2026-03-04 14:05:00 UTC": "2026-03-04T14:05:00+00:00",
        "2026-03-04 14:05:00 +0100": "2026-03-04T14:05:00+01:00",
        1772625600: "2026-03-04T12:00:00+00:00",
        1772625600000: "2026-03-04T12:00:00+00:00",
    }.items(),
)
def test_dates_are_read_as_they_are_commonly_written(written, meant):
    assert dates.moment(written).isoformat() == meant


def test_json_gives_the_same_records_in_any_layout_and_its_dates_are_used(tmp_path):
    notes = [
        {"text": "a", "created_at": "2026-03-05T12:00:00Z", "size": 1.5},
        {"text": "b", "occurred_at": "2026-03-04"},
    ]
    lines = Read(save(tmp_path / "lines.jsonl", "\n".join(map(json.dumps, notes))))
    assert lines.days == ["2026-03-05", "2026-03-04"]
    pretty = [json.dumps(note, indent=1) for note in notes]
    for layout in (notes, json.dumps(notes), "\n".join(pretty), {"notes": notes}, json.dumps(notes).encode("utf-16")):
        read = Read(save(tmp_path / "other", layout))
        assert (read.records, read.keys) == (lines.records, lines.keys)
    assert Read(save(tmp_path / "strings.json", ["a", {"content": "b"}])).texts == ["a", "b"]


def test_the_machines_time_zone_is_not_part_of_a_key(tmp_path, monkeypatch):
    for name, content in {"a.csv": CLEAN, "2026-03-04.md": "Tea", "2026-03-05.jsonl": '{"text": "Tea"}'}.items():
        save(tmp_path / name, content)
    reads = []
    for zone in ("AAA+8", "BBB-8"):
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            reads.append(Read(tmp_path))
        time.tzset()
    assert reads[0].keys == reads[1].keys
    assert reads[0].days == reads[1].days == ["2026-03-04", "2026-03-05", "2026-03-14", "2026-03-04"]
    assert reads[0].records[0].occurred_at != reads[1].records[0].occurred_at


def test_an_options_tag_is_added_to_those_from_a_field_of_another_name(tmp_path):
    read = Read(save(tmp_path / "a.json", [{"text": "Tea", "category": "food"}]), labels={"tags": ("given",)})
    assert read.rows("tags") == [("Tea", ["food", "given"])]
