"""Excel workbooks. A sheet is turned into the lines of a TSV file, so that the rules for tables hold for it too."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from ..support.errors import FileError, some
from .arrow import reporting
from .columns import CaptionColumnError, name_key, to_records
from .delimited import Header, delimited_rows
from .lines import HEAD_LINES, Lines
from .records import Record, is_split_name
from .text_files import header_in_table, text_records

MAX_XML_BYTES = 1_000_000_000
MAX_EXPANSION, SMALL_XML_BYTES = 100, 4_000_000  # A sheet of captions shrinks to about a tenth.
MAX_ROWS, MAX_COLUMNS = 1_048_576, 200


class SheetError(CaptionColumnError):
    other_fix = "keep one of those sheets"


def workbook_records(path: Path, column: str | None) -> Iterator[Record]:
    with reporting(path, "an Excel workbook", "save it again as .xlsx, with no password"), ExitStack() as stack:
        _check_size(path)
        book = _Workbook(path, stack)
        heads = {
            sheet.title: head
            for sheet in book.formulas.worksheets
            if sheet.sheet_state == "visible"
            if (head := [line for _, line in islice(book.lines(sheet.title), HEAD_LINES)])
        }
        headers = _choose_sheets(path, heads, column)
        for title, header in headers.items():
            place = Path(f"{path}, sheet {title!r}")
            if header is None:
                records = text_records(place, ".tsv", book.lines(title), None, column)
            else:
                records = to_records(
                    delimited_rows(place, book.lines(title, len(header.names)), header, column), column
                )
            split = title if len(headers) > 1 and all(map(is_split_name, headers)) else None
            yield from (record._replace(split=split) if split else record for record in records)
        if book.valueless:
            cells = some(sorted(book.valueless))
            warnings.warn(f"{path} has errors, or formulas with no saved value, taken as empty: {cells}.", stacklevel=1)


def _check_size(path: Path) -> None:
    """zipfile unpacks no more than the size that an entry states."""
    with zipfile.ZipFile(path) as archive:
        parts = [entry for entry in archive.infolist() if not entry.filename.startswith("xl/media/")]
    size, packed = sum(entry.file_size for entry in parts), sum(entry.compress_size for entry in parts)
    if size > MAX_XML_BYTES or size > max(SMALL_XML_BYTES, MAX_EXPANSION * packed):
        limit = f"{MAX_XML_BYTES // 10**9} GB and of {MAX_EXPANSION} times its size"
        raise FileError(path, f"expands to {size / 1e6:,.0f} MB, against a limit of {limit}", "save the sheet as CSV")


def _choose_sheets(path: Path, heads: dict[str, list[str]], column: str | None) -> dict[str, Header | None]:
    """Several are read only if they have the same columns."""
    found = {title: header for title, head in heads.items() if (header := header_in_table(head, column))}
    found = {title: header for title, header in found.items() if header.says_caption} or found
    if len({frozenset(map(name_key, filter(None, header.names))) for header in found.values()}) > 1:
        fix = "keep one, or give its caption column a name of its own and pass that as --caption_column"
        raise SheetError(path, f"could have its captions in the sheets {some(found)}", fix)
    if not found and len(heads) > 1:
        fix = "call one 'caption' or name it with --caption_column"
        raise CaptionColumnError(path, f"has no caption column in the sheets {some(heads)}", fix)
    if found and (others := [title for title in heads if title not in found]):
        warnings.warn(f"{path} has sheets with no caption column, which are left out: {some(others)}.", stacklevel=1)
    # A lone "Captions" may be the title of a table with no header.
    return {title: header if header.width > 1 else None for title, header in found.items()} or dict.fromkeys(heads)


class _Workbook:
    """openpyxl gives either a cell's formula or its saved value, so a workbook that has formulas is read twice."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path, self.stack = path, stack
        self.formulas = self._open(data_only=False)
        self.valueless: set[str] = set()

    @cached_property
    def values(self) -> Any:
        return self._open(data_only=True)

    def _open(self, data_only: bool) -> Any:
        import openpyxl

        file = self.stack.enter_context(self.path.open("rb"))
        with warnings.catch_warnings(action="ignore"):  # Of the styles and extensions that it could not write back.
            book = openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
        return self.stack.enter_context(closing(book))

    def _rows(self, book: Any, title: str, width: int | None) -> Iterator[tuple[int, tuple[Any, ...]]]:
        book[title].reset_dimensions()  # Some programs state too few rows, and the rest would be lost.
        return enumerate(book[title].iter_rows(max_col=width or MAX_COLUMNS, values_only=True), 1)

    def lines(self, title: str, width: int | None = None) -> Lines:
        """`width` is the header's, where there is one: notes in the margin are no part of the table."""
        from openpyxl.cell.cell import ERROR_CODES
        from openpyxl.utils.escape import unescape

        saved, blank = None, None
        for number, row in self._rows(self.formulas, title, width):
            if number > MAX_ROWS:
                raise FileError(self.path, f"has a row beyond Excel's limit of {MAX_ROWS:,}", "save it again")
            if row is blank or row.count(None) == len(row):  # One tuple stands for all the rows of a gap.
                blank = row
                continue
            cells = {at: cell for at, cell in enumerate(row) if cell is not None}
            # What is neither text nor a number may be an array formula.
            if any(str(cell).startswith("=") or not isinstance(cell, str | int | float) for cell in cells.values()):
                saved = saved or self._rows(self.values, title, width)
                values = next(values for at, values in saved if at == number)
                cells = {at: values[at] for at in cells}
            texts = [""] * (width or max(cells) + 1)
            for at, cell in cells.items():
                if cell is None or cell in ERROR_CODES:
                    self.valueless.add(f"{title}, row {number}")
                elif text := " ".join(unescape(str(cell)).split()):
                    texts[at] = '"{}"'.format(text.replace('"', '""'))
            if any(texts):
                yield number, "\t".join(texts)
