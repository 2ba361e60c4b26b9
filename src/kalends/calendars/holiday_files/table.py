"""Holidays from a CSV file, whatever its delimiter, headings and order of columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from typing import NamedTuple

from kalends.calendars.arguments import WEEKDAY_NUMBERS
from kalends.calendars.holiday_files.entry import Entry
from kalends.calendars.holiday_files.written_dates import (
    from_serial,
    recognise,
    resembles_date,
    settle,
)
from kalends.errors import InvalidInput

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200
_DATE_HEADING = re.compile(r"(holiday ?)?(dates?|day|dat[aou]m?|fecha|dag|tag|jour|日付|日期)")
_START_HEADING = re.compile(r"(date ?)?(dtstart|start|from|begin|first)s?( ?(date|day))?")
_END_HEADING = re.compile(r"(date ?)?(dtend|end|to|until|through|last)s?( ?(date|day))?")
_LABEL_HEADING = re.compile(r"(holiday ?)?(name|label|summary|subject|title|holiday)")
# Calendar programs, which write these headings, end a whole day at the start of the next.
_PROGRAM_HEADING = re.compile(r"dtend|end time|all day event")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def headings(self, pattern: re.Pattern[str]) -> list[int]:
        """The columns whose cell, taken as a heading, fits the pattern."""
        plain = (re.sub(r"\(.*|[\W_]+", " ", cell[:80].lower()).strip() for cell in self.cells)
        return [column for column, text in enumerate(plain) if pattern.fullmatch(text)]


_NO_HEADER = _Row(0, [])


def read_table(text: str, day_first: bool | None) -> Iterator[Entry]:
    rows = list(_rows(text, _delimiter(text), strict=True))
    _spell_out_serials(rows)
    columns = _date_columns(rows)
    header, body = _split_header(rows, columns)
    first, last = _first_and_last(header, body, columns)
    body = _without_footer([row for row in body if row.cells != header.cells], first)
    label = _label_column(header, body)
    cells = [(row.line, row.cell(first)) for row in body]
    cells += [(row.line, row.cell(last)) for row in body if row.cell(last)]
    dates = settle(cells, day_first)
    ends_next_day = bool(header.headings(_PROGRAM_HEADING)) and not any(
        dates[row.cell(first)] == dates.get(row.cell(last)) for row in body
    )
    for row in body:
        start, end = dates[row.cell(first)], dates.get(row.cell(last))
        days = 1 if end is None else (end - start).days + (0 if ends_next_day else 1)
        if days < 1:
            raise InvalidInput(f"the holiday on line {row.line} ends before it starts")
        yield Entry(start, days, row.cell(label))


def _rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[_Row]:
    """The rows that are neither blank nor a comment."""
    lines = StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            # A first cell of just "#" heads a column of row numbers.
            if any(cells) and not (cells[0].startswith("#") and cells[0] != "#"):
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(f"line {line} is not valid CSV ({error}): check its quotes") from None


def _delimiter(text: str) -> str:
    """The one that sets the most dates apart. Counting characters is fooled by commas in labels."""

    def dates_found(delimiter: str) -> int:
        sample = islice(_rows(text, delimiter), _SAMPLE_ROWS)
        return sum(
            any(recognise(cell) or from_serial(cell) for cell in row.cells) for row in sample
        )

    return max((each for each in _DELIMITERS if each in text), key=dates_found, default=",")


def _spell_out_serials(rows: list[_Row]) -> None:
    """Under a heading that promises dates, a bare number can only be a spreadsheet's day count."""
    for index, header in enumerate(rows[:_SAMPLE_ROWS]):
        if starts := header.headings(_DATE_HEADING) + header.headings(_START_HEADING):
            for column in starts + header.headings(_END_HEADING):
                for row in rows[index + 1 :]:
                    if day := from_serial(row.cell(column)):
                        row.cells[column] = day.isoformat()
            return


def _date_columns(rows: list[_Row]) -> list[int]:
    """The columns that hold dates, fullest first."""
    found = Counter(
        column
        for row in rows[:_SAMPLE_ROWS]
        for column, cell in enumerate(row.cells)
        if recognise(cell)
    )
    if not found:
        raise InvalidInput("no column holds dates: write them as 2027-12-24, one to a row")
    return [column for column, _ in found.most_common()]


def _split_header(rows: list[_Row], columns: list[int]) -> tuple[_Row, list[_Row]]:
    """The header, and the rows below it. Whatever is above it is a title."""
    top = rows[:_SAMPLE_ROWS]
    first_few = [index for index, row in enumerate(top) if recognise(row.cell(columns[0]))][:3]
    for index, row in enumerate(rows[: first_few[-1]]):
        named = row.headings(_DATE_HEADING) + row.headings(_START_HEADING)
        # A title can hold a date or two, such as when the file was exported.
        if columns[0] in named and not any(map(recognise, row.cells)):
            return row, rows[index + 1 :]
    start = next(index for index, row in enumerate(top) if resembles_date(row.cell(columns[0])))
    # Of several full rows above the first date, only one can be a header: the rest lack a date.
    width = sum(map(bool, rows[start].cells))
    above = rows[:start]
    header = next((row for row in above if sum(map(bool, row.cells)) >= max(width, 2)), None)
    if header is None:
        return above[-1] if above else _NO_HEADER, rows[start:]
    return header, rows[above.index(header) + 1 :]


def _first_and_last(header: _Row, body: list[_Row], columns: list[int]) -> tuple[int, int | None]:
    """The column of each holiday's first day, and that of its last if there is one."""
    sample = body[:_SAMPLE_ROWS]
    columns = [column for column in columns if any(recognise(row.cell(column)) for row in sample)]
    named = header.headings(_START_HEADING) + header.headings(_DATE_HEADING)
    first = next((column for column in named if column in columns), None)
    ends = [column for column in header.headings(_END_HEADING) if column in columns]
    if first is None and len(columns) > 1:
        numbers = " and ".join(str(column + 1) for column in sorted(columns))
        raise InvalidInput(
            f"columns {numbers} hold dates: head the one to use 'date', or a pair 'start' and 'end'"
        )
    return (columns[0], None) if first is None else (first, next(iter(ends), None))


def _without_footer(body: list[_Row], column: int) -> list[_Row]:
    """Drop the totals and notes below the table. Any other row without a date is a fault."""

    def is_footer(row: _Row) -> bool:
        is_note = not any(row.cells[1:]) or row.cells[0].lower().startswith("total")
        return is_note and not resembles_date(row.cell(column))

    stop = len(body)
    while is_footer(body[stop - 1]):
        stop -= 1
    return body[:stop]


def _label_column(header: _Row, body: list[_Row]) -> int | None:
    """The column headed as a name, else the one with the most varied words."""
    sample = body[:_SAMPLE_ROWS]
    words = {
        (column, cell)
        for row in sample
        for column, cell in enumerate(row.cells)
        if any(map(str.isalpha, cell))
        and cell.lower() not in WEEKDAY_NUMBERS
        and not recognise(cell)
    }
    variety = Counter(column for column, _ in words)
    named = [column for column in header.headings(_LABEL_HEADING) if column in variety]
    return named[0] if named else max(sorted(variety), key=variety.__getitem__, default=None)
