"""CSV as spreadsheets save it: with commas, semicolons or tabs, and perhaps a title above the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, get_args

from appliance.importer.formats import dates, field_names
from appliance.importer.inputs import Input, require_at_most
from appliance.importer.notes import LABELS
from appliance.importer.raw_notes import Context, DateOrder, RawNote, Unreadable, at, label, tags_of
from appliance.protocol.records import Assertion, Kind, Status

NO_HEADER = f"no header row names the column of the notes; call it one of {', '.join(field_names.TEXT)}"

MAX_LINES = 1_000_000
MAX_COLUMNS = 1_000

_HEADER_WITHIN_CHARACTERS = 1 << 17
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 20
_SEPARATOR_LINE = re.compile(r'\A"?sep=."?(?=\n)', re.IGNORECASE)  # Excel's own hint. The header tells as much.
_CHOICES = {"kind": get_args(Kind), "assertion": get_args(Assertion), "status": get_args(Status)}
_LABEL_NAMES = {*field_names.SUBJECT, *field_names.DATE, *field_names.TAGS, *field_names.THREAD, *_CHOICES}
_TRUE, _FALSE = ("true", "yes", "1", "x"), ("false", "no", "0")


class _Header(NamedTuple):
    row: int
    delimiter: str
    names: list[str]


def _reader(text: str, delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _first_rows(text: str, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += islice(_reader(text, delimiter), _HEADER_WITHIN_ROWS)
    return rows


def _header(text: str) -> _Header | None:
    """The row that names a column of text, and the most others: a title such as "Notes" names only the one."""
    candidates = [
        _Header(number, delimiter, [cell.strip() for cell in row])
        for delimiter in _DELIMITERS
        for number, row in enumerate(_first_rows(text, delimiter))
        if field_names.find(field_names.TEXT, filter(None, row))
    ]

    def rank(header: _Header) -> tuple[int, bool, int, int]:
        labels = len(_LABEL_NAMES.intersection(map(field_names.plain, header.names)))
        return labels, sum(map(bool, header.names)) > 1, -header.row, len(header.names)

    return max(candidates, key=rank, default=None)


def has_header(start: str) -> bool:
    return _header(start) is not None


def begins_with_header(start: str) -> bool:
    """For a file whose name does not say that it is CSV."""
    rows = _table_in(start)
    if not rows or not field_names.find(field_names.TEXT, rows[0]):
        return False
    return could_be_table(start) or not _LABEL_NAMES.isdisjoint(map(field_names.plain, rows[0]))


def could_be_table(start: str) -> bool:
    """Whether it has a table's shape, and is not prose, which has a space after each comma."""
    return bool(_table_in(start)) and not re.search("[,;] ", start.lstrip().partition("\n")[0])


def _table_in(start: str) -> list[list[str]]:
    """The first rows, if some delimiter gives each of them the same number of cells."""
    for delimiter in ",;\t":
        rows = [row for row in _first_rows(_SEPARATOR_LINE.sub("", start), delimiter) if row][:5]
        if len(rows) > 1 and len(set(map(len, rows))) == 1 and sum(map(bool, rows[0])) > 1:
            return rows
    return []


def read(file: Input, context: Context) -> Iterator[RawNote]:
    text = _SEPARATOR_LINE.sub("", file.whole_text(context.encoding))
    if not text.strip():
        return
    require_at_most(MAX_LINES, text)
    if not (header := _header(text[:_HEADER_WITHIN_CHARACTERS])):
        raise Unreadable(NO_HEADER, "line 1")
    if len(header.names) > MAX_COLUMNS:
        raise Unreadable(f"it has more than {MAX_COLUMNS:,} columns", f"row {header.row + 1}")
    uses = Counter(field_names.plain(name) for name in header.names if name)
    if twice := [name for name in header.names if name and uses[field_names.plain(name)] > 1]:
        raise Unreadable(f"two columns are called {twice[0]!r}; rename one", f"row {header.row + 1}")
    date_name = field_names.find(field_names.DATE, header.names) or ""
    order = context.date_order or dates.order_of(row.get(date_name, "") for _, row in _rows(text, header, Context()))
    columns = _Columns(header.names)
    for place, row in _rows(text, header, context):
        if columns.text not in row:
            context.skip("rows with no text")
            continue
        with at(place):
            yield RawNote(place, columns.fields_of(row, order, context))


def _rows(text: str, header: _Header, context: Context) -> Iterator[tuple[str, dict[str, str]]]:
    """The filled cells of each row below the header, by their columns' names."""
    reader, line = _reader(text, header.delimiter, strict=True), 1
    try:
        for number, row in enumerate(reader):
            place, line = f"line {line}", reader.line_num + 1
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == header.names:
                continue
            if cells == ["```"]:
                context.skip("fences around a table")
            elif number < header.row:
                context.skip("rows above a header")
            elif any(cells[len(header.names) :]):
                raise Unreadable(f"it has more cells than the header; quote any that hold {header.delimiter!r}", place)
            else:
                names = (name or f"column {column}" for column, name in enumerate(header.names, 1))
                yield place, {name: cell for name, cell in zip(names, cells, strict=False) if cell}
    except csv.Error as error:
        raise Unreadable(f"this is not CSV ({error}); a quote may be stray or unclosed", f"line {line}") from None


class _Columns:
    """Which column holds what."""

    def __init__(self, names: list[str]) -> None:
        def find(*wanted: str) -> str:
            return field_names.find(wanted, names) or ""

        self.text = find(*field_names.TEXT)
        self._subject, self._thread = find(*field_names.SUBJECT), find(*field_names.THREAD)
        self._date, self._tags, self._pinned = find(*field_names.DATE), find(*field_names.TAGS), find("pinned")
        self._choices = {name: find(name) for name in _CHOICES}

    def fields_of(self, row: dict[str, str], order: DateOrder | None, context: Context) -> dict[str, Any]:
        """Cells that are no label go into the payload."""
        fields: dict[str, Any] = {
            "text": row.pop(self.text),
            "subject": label(row.pop(self._subject, None)),
            "thread": label(row.pop(self._thread, None)),
            "occurred_at": dates.moment(row.pop(self._date, None), order),
            "tags": tags_of(field_names.split_tags(row.pop(self._tags, None)), context),
        }
        for name, column in self._choices.items():
            if field_names.plain(row.get(column, "")) in _CHOICES[name]:
                fields[name] = field_names.plain(row.pop(column))
        if "status" in fields and fields.setdefault("kind", "intention") != "intention":
            row[self._choices["status"]] = fields.pop("status")
        if row.get(self._pinned, "").lower() in (*_TRUE, *_FALSE):
            fields["pinned"] = row.pop(self._pinned).lower() in _TRUE
        return fields | {f"{name} (column)" if name in LABELS else name: cell for name, cell in row.items()}
