"""Plain captions, and tables with or without a header, as people, spreadsheets and scripts write them."""

import ast
import csv
import json
import re
import warnings
import zipfile
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ..library.names import unescape_formula
from ..support.errors import FileError, some
from .lines import HEAD_LINES, Lines, is_mostly, peek, read_lines
from .records import (
    CAPTION_NUMBER,
    OTHER_NAMES,
    CaptionColumnError,
    Record,
    Row,
    caption_candidates,
    caption_columns,
    is_file_name,
    is_split_name,
    name_key,
    no_caption_column,
    parts_of_split,
    reporting,
    to_captions,
    to_records,
)

MAX_XML_BYTES = 1_000_000_000
MAX_XML_EXPANSION, SMALL_XML_BYTES = 100, 4_000_000  # A sheet of captions shrinks to about a tenth.
MAX_ROWS, MAX_COLUMNS = 1_048_576, 200
LIST_MARK = re.compile(r"^\s*+(?:[-*+–]\s++|[•◦▪·]\s*+|\(?\d{1,7}[.)](?:\s++|(?=[^\W\d])))")
RULE = re.compile(r"\s*+[-=*_]{3,}+\s*+")
DANGLING = re.compile(r" (?:a|an|the|and|or|of|with|its|their) *$")  # No caption ends so.
_DELIMITERS = "\t,;|"
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_LIST_OF_TEXTS = re.compile(rf"\[\s*+(?:{_QUOTED}[\s,]*+)*+\]")  # NumPy puts no commas between the items.
# Names of columns that could as well be tags, or words of a caption.
_EVERYDAY_WORD = re.compile(
    r"(caption|text|sentence|description|comment|reference|prediction|conversation|message)s?"
    r"|raw|image|photo|file|path|group|domain|split"
)
_ANY_EXTENSION = re.compile(r".*\.[A-Za-z]\w{0,7}")  # `ttllcap caption` takes a photo of any name.
_BARE_NAME = re.compile(r"[\w./\\-]+", re.ASCII)
_FIRST_WORD = re.compile(r"\s*+(\S+?)(?::| -)? ++([^\t,;|].*)")
_FLICKR_NAME = re.compile(r"\.(?:jpe?g|png)(?:\.\d)?#\d", re.IGNORECASE)
_FLICKR_LIST = re.compile(r"(?:flickr_8k\.(train|dev|test)images|(train|val|test))\.txt", re.IGNORECASE)
_ADD_HEADER = "add a header that calls the caption column 'caption'"


class _Header(NamedTuple):
    position: int  # Among the lines that are not blank.
    delimiter: str
    names: list[str]
    known: int = 1  # How many of the names mean something to us.
    is_certain: bool = False  # No caption and no list of tags looks like this.
    fits: bool = False  # It has several columns, as have the rows below it and none of the lines above.

    @property
    def width(self) -> int:
        return _filled(self.names)

    @property
    def says_caption(self) -> bool:
        return any(name_key(name) in ("caption", "captions") for name in self.names)


class _Pairing(NamedTuple):
    """Of a table with no header, whose rows hold a photo's name and its caption."""

    delimiter: str
    name_at: int
    titles: int  # The rows above the first that has a name.


def text_records(path: Path, suffix: str, lines: Lines, split: str | None, column: str | None) -> Iterator[Record]:
    """`split` matters only to Flickr's files, whose splits are listed in other files."""
    head, lines = peek(lines)
    is_text = suffix not in (".csv", ".tsv")
    if column is not None and _is_position(column, head[0]):
        return _records_at(path, suffix, head, lines, int(column))
    header = _header_in_text(path, head, column) if is_text else _header_in_table(head, column)
    # "Captions" alone is a title, if names and captions follow it.
    is_settled = header is not None and (header.width > 1 or column in header.names)
    pairing = None if is_settled else _find_pairing(path, head, suffix)
    if pairing:
        is_flickr = is_mostly(head, _FLICKR_NAME.search)
        records = _pair_records(path, lines, pairing, is_text or is_flickr)
    elif header:
        names = {name_key(name) for name in header.names if name}
        if is_flickr := "commentnumber" in names or (is_text and names == {"image", "caption"}):
            # Flickr30k's results.csv was published with a line that lacks its second bar.
            lines = ((number, re.sub(r"^([^|]*+\| \d)  (?=[^|]*$)", r"\1| ", line)) for number, line in lines)
        column = column if caption_candidates(header.names, column) else None
        records = to_records(_delimited_rows(path, lines, header, column), column)
    elif is_mostly(head, lambda line: _tabbed(line) != line):
        return text_records(path, ".tsv", ((number, _tabbed(line)) for number, line in lines), split, None)
    elif is_text:
        return _plain_records(path, head, lines)
    else:
        raise _no_header(path, max((_split_loosely(head[0], mark) for mark in _DELIMITERS), key=len), column)
    may_have_lists = is_flickr or (pairing and is_text)
    return _select_by_list(path, records, split, is_flickr) if split and may_have_lists else records


def _plain_records(path: Path, head: list[str], lines: Lines) -> Iterator[Record]:
    """One caption a line, less the numbers or bullets of a list."""
    is_list, has_begun = is_mostly(head, LIST_MARK.match), False
    wide = [row for row in _head_rows([LIST_MARK.sub("", line) for line in head], "\t") if _filled(row) > 1]
    if 2 * len(wide) > len(head):
        raise _no_header(path, wide[0], None)
    # A large corpus may well hold a caption that was cut short.
    if len(head) < HEAD_LINES and any(DANGLING.search(line) and then[0].islower() for line, then in pairwise(head)):
        fix = "put each caption on one line, or pass --caption_column 0 for whole lines"
        raise CaptionColumnError(path, "has a sentence that runs on into the next line", fix)
    for number, line in lines:
        if "\t" in line and any(is_file_name(cell.strip()) for cell in line.split("\t")):
            fix = "remove the name, or pass --caption_column 0 for whole lines"
            raise CaptionColumnError(path, "has a file name in a column of its own, among plain captions", fix, number)
        if is_list and LIST_MARK.match(line):
            line, has_begun = LIST_MARK.sub("", line), True
        elif is_list and not has_begun and line.rstrip("* ")[-1:] not in ".!?":
            warnings.warn(f"{path}, line {number} stands above a list, so it is left out as a title.", stacklevel=1)
            continue
        if not RULE.fullmatch(line):
            yield _record(path, number, line)


def _record(path: object, number: int, cell: str | list[str], name: str | None = None) -> Record:
    place = f"{path}, line {number}"
    return Record(place, to_captions(cell, place), file_name=name, is_list=isinstance(cell, list))


def _no_header(path: Path, first: list[str], column: str | None) -> CaptionColumnError:
    error = no_caption_column(f"The first row of {path}", [cell for cell in first if cell], column)
    if not OTHER_NAMES.isdisjoint(map(name_key, first)):
        return error
    fix = f"{_ADD_HEADER}, or pass its name or, if that row is no header, its number as --caption_column"
    return CaptionColumnError(error.path, error.fault, fix)


def _find_header(head: list[str], column: str | None) -> _Header | None:
    """The first line with the best claim to name a caption column; titles may stand above it."""
    headers = []
    for position, line in enumerate(head):
        splits = {delimiter: _split_loosely(line, delimiter) for delimiter in _DELIMITERS}
        if not any(is_file_name(cell) for cells in splits.values() for cell in cells):
            headers += [
                _weigh(head, position, delimiter, names, captions)
                for delimiter, names in splits.items()
                if (captions := caption_candidates(names, column))
            ]
    return max(headers, key=lambda it: (it.is_certain, it.fits, -it.position, it.known), default=None)


def _weigh(head: list[str], position: int, delimiter: str, names: list[str], captions: list[str]) -> _Header:
    known = [name_key(name) for name in names if name in captions or name_key(name) in OTHER_NAMES]
    above, below = _head_rows(head[:position], delimiter), _head_rows(head[position + 1 :], delimiter)
    is_certain = len(known) > 1 and (
        not all(map(_EVERYDAY_WORD.fullmatch, known))
        or any(is_file_name(cell) for row in below for cell in row)
        or (f"{delimiter} " not in head[position] and bool({"caption", "captions", "split"} & set(known)))
    )
    width = _filled(names)
    is_even = bool(below) and all(len(row) >= width and not any(row[len(names) :]) for row in below)
    fits = width > 1 and is_even and all(_filled(row) < width for row in above)
    return _Header(position, delimiter, names, len(known), is_certain, fits)


def _header_in_table(head: list[str], column: str | None) -> _Header | None:
    """Further down, a row that holds a word such as "text" is no header on that ground alone."""
    header = _find_header(head, column)
    if header and (header.position == 0 or header.is_certain or header.fits or header.says_caption or column):
        return header
    return None


def _header_in_text(path: Path, head: list[str], column: str | None) -> _Header | None:
    """In a file that may be plain text, a line such as "text, photo, street" is a caption: a header takes more."""
    header = _find_header(head, column) if column is not None else None
    if header and (header.position == 0 or header.known > 1 or header.fits):
        return header
    if (header := _find_header(head, None)) is None:
        return None
    is_spaced = f"{header.delimiter} " in head[header.position]
    is_tabbed = header.delimiter == "\t" and header.width > 1
    if header.is_certain or is_tabbed or (header.position == 0 and header.says_caption and not is_spaced):
        return header
    if header.fits and (header.known > 1 or header.says_caption or not is_spaced):
        name = caption_candidates(header.names, None)[0]
        fix = f"part a table's columns by tabs, or pass --caption_column {name}, or --caption_column 0 for whole lines"
        raise CaptionColumnError(path, f"could be plain text, or a table with the columns {some(header.names)}", fix)
    return None


def _delimited_rows(path: object, lines: Lines, header: _Header, column: str | None) -> Iterator[Row]:
    names = header.names
    captions = caption_columns(names, column, path)
    for name in names:
        if name_key(name) in OTHER_NAMES and names.count(name) > 1:
            raise FileError(path, f"has two columns named {name!r}", "rename one")
    width = max(position for position, name in enumerate(names, 1) if name)
    # Text in a nameless column right after the captions is most likely the rest of one.
    most_cells = width if names[width - 1] in captions else len(names)
    fewest_cells = names.index(captions[0]) + 1
    for number, cells in _split_rows(path, islice(lines, header.position + 1, None), header.delimiter):
        if cells == names:
            continue
        if len(cells) < fewest_cells or any(cells[most_cells:]):
            fix = f"add what is missing, or put quotes around text that holds {header.delimiter!r}"
            raise FileError(path, f"does not fit the table's {width} columns (it has {len(cells)})", fix, number)
        row = dict(zip(names, map(unescape_formula, cells + [""] * len(names)), strict=False))
        yield f"{path}, line {number}", row | {name: _parse_list(row[name]) for name in captions}


def _is_position(column: str, first_line: str) -> bool:
    """A number counts columns, unless it is one's name, as in what pandas writes."""
    rows = [row for delimiter in _DELIMITERS if column in (row := _split_loosely(first_line, delimiter))]
    is_name = any(all(not name or name.isdecimal() or name_key(name) in OTHER_NAMES for name in row) for row in rows)
    return column.isdecimal() and len(column) < 4 and not is_name


def _records_at(path: Path, suffix: str, head: list[str], lines: Lines, column: int) -> Iterator[Record]:
    """The captions in `column`, counted from 1, of a table that gets a header for the purpose."""
    if column == 0:
        return (_record(path, number, line) for number, line in lines)
    if (header := _find_header(head, None)) and header.is_certain:
        raise no_caption_column(f"The header of {path}", header.names, str(column))
    pairing = _find_pairing(path, head, suffix)
    widths = {mark: {len(row) for row in _head_rows(head, mark)} for mark in _DELIMITERS}
    even = next((mark for mark, found in widths.items() if len(found) == 1 and found != {1}), None)
    if not (pairing or even or suffix in (".csv", ".tsv") or any("\t" in line for line in head)):
        return _plain_records(path, head, lines)  # The number is for another of the sources.
    delimiter = pairing.delimiter if pairing else even or ("," if suffix == ".csv" else "\t")
    named = ({pairing.name_at: "file_name"} if pairing else {}) | {column - 1: "caption"}
    width = max([column, *map(len, _head_rows(head, delimiter)[:1])])
    header = _Header(-1, delimiter, [named.get(at, f"column {at + 1}") for at in range(width)])
    return to_records(_delimited_rows(path, lines, header, None), None)


def _find_pairing(path: object, head: list[str], suffix: str) -> _Pairing | None:
    """Where the file names are, if half of the rows have one."""
    found = {}
    for delimiter in _DELIMITERS:
        rows = _head_rows(head, delimiter)
        may_be_bare = suffix not in (".csv", ".tsv") and len({row[0] for row in rows}) == len(rows)  # Labels repeat.
        names = {
            number: at
            for number, row in enumerate(rows)
            if len(row) > 1 and (at := _name_position(row, delimiter == "\t", may_be_bare)) is not None
        }
        if not names:
            continue
        ((name_at, count),), titles = Counter(names.values()).most_common(1), min(names)
        if 2 * count >= len(rows) - (titles if count > 1 and (delimiter == "\t" or suffix == ".csv") else 0):
            # A caption may hold another delimiter, which then parts its end, with the name, from the rest.
            is_even = all(_filled(rows[number]) <= 2 for number in names)
            is_prose = all(f"{delimiter} " in line for line in head[titles:])
            rank = (len(names), delimiter == "\t" and suffix != ".csv", is_even, not is_prose)
            found[_Pairing(delimiter, name_at, titles)] = rank
    best = [pairing for pairing, rank in found.items() if rank == max(found.values())]
    if len(best) > 1:
        marks = some([pairing.delimiter for pairing in best])
        raise FileError(path, f"could be divided into columns at any of {marks}", _ADD_HEADER)
    return best[0] if best else None


def _name_position(cells: list[str], is_tabbed: bool = False, may_be_bare: bool = False) -> int | None:
    at = next((at for at, cell in enumerate(cells) if is_file_name(cell)), None)
    if at is None and is_tabbed and len(cells) == 2 and not LIST_MARK.fullmatch(f"{cells[0]} "):
        is_bare = _BARE_NAME.fullmatch(cells[0]) and name_key(cells[0]) not in OTHER_NAMES and " " in cells[1]
        return 0 if _ANY_EXTENSION.fullmatch(cells[0]) or (may_be_bare and is_bare) else None
    return at


def _pair_records(path: Path, lines: Lines, pairing: _Pairing, is_text: bool) -> Iterator[Record]:
    delimiter, name_at, titles = pairing
    if is_text or delimiter == "\t":
        lines = _with_captions_quoted(lines, delimiter)
    for row, (number, cells) in enumerate(_split_rows(path, lines, delimiter)):
        if row < titles:
            if _filled(cells) > 1:
                raise _no_header(path, cells, None)
            warnings.warn(f"{path}, line {number} names no image, so it is left out as a title.", stacklevel=1)
            continue
        # Files that were joined need not agree on the order.
        at = name_at if len(cells) > name_at and is_file_name(cells[name_at]) else _name_position(cells)
        if at is None and len(cells) <= max(name_at, 1):
            raise FileError(path, "is not an image's name and a caption", "make it those two alone", number)
        name = CAPTION_NUMBER.sub("", cells.pop(name_at if at is None else at))
        if len(texts := [cell for cell in cells if cell]) > 1:
            fix = f"{_ADD_HEADER}, or pass --caption_column with its number"
            raise CaptionColumnError(path, f"has {len(texts) + 1} columns and no header", fix, number)
        yield _record(path, number, _parse_list("".join(texts)), name or None)


def _with_captions_quoted(lines: Lines, delimiter: str) -> Lines:
    """Plain text escapes nothing: the caption after a name may hold commas, or stand in quotes of its own."""
    mark = re.escape(delimiter)
    # No writer of CSV would have put quotes around the first, or left the second without them.
    caption = r'"[^\t,;"]++"' if delimiter == "\t" else rf'(?! *+")(?:[^{mark}]++|{mark} )++'
    pair = re.compile(rf'([^{mark}"]++){mark}({caption})')
    for number, line in lines:
        if (match := pair.fullmatch(line)) and is_file_name(match[1].strip()):
            line = match[1] + delimiter + _quoted(match[2])
        yield number, line


def _tabbed(line: str) -> str:
    """`a.jpg: a dog` or `a.jpg a dog` as two cells."""
    match = _FIRST_WORD.fullmatch(line)
    return f"{match[1]}\t{match[2]}" if match and is_file_name(match[1]) else line


def _select_by_list(path: Path, records: Iterator[Record], split: str, expects_lists: bool) -> Iterator[Record]:
    """The records whose images are in the list of `split` that lies beside `path`, as Flickr's do."""
    lists = {
        match[1] or match[2]: file
        for file in sorted(path.parent.glob("*.[tT][xX][tT]"), reverse=True)
        if (match := _FLICKR_LIST.fullmatch(file.name)) and file.name != path.name
        if is_mostly(peek(read_lines(file))[0], lambda line: len(line.split()) == 1)  # A train.txt may hold captions.
    }
    if not lists:
        if expects_lists:
            fault = f"No split lists lie beside {path}, so every caption in it is used, whatever its split"
            fix = "put Flickr_8k.{train,dev,test}Images.txt or {train,val,test}.txt there to select one"
            warnings.warn(f"{fault}; {fix}.", stacklevel=1)
        yield from records
        return
    listing = parts_of_split(lists, split, path)[-1]
    listed = {_stem(line) for _, line in read_lines(listing)}
    selected = (record for record in records if _stem(record.file_name or "") in listed)
    if (first := next(selected, None)) is None:
        raise FileError(listing, f"names none of the images in {path}", "use the lists of the same data set")
    yield from chain([first], selected)


def _stem(name: str) -> str:
    return re.sub(r"\.[a-z]\w*$", "", name.strip().lower())  # Flickr30k Entities lists no extensions.


def _split_rows(path: object, lines: Lines, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The first line number and the cells of each row that is not empty. A quoted cell may span lines."""
    put_back: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def remaining() -> Lines:
        while entry := put_back.popleft() if put_back else next(lines, None):
            yield entry

    def following() -> Iterator[str]:
        for entry in remaining():
            taken.append(entry)
            yield entry[1]

    for number, line in remaining():
        taken.clear()
        cells = _split_strictly(chain([line], following()), delimiter) if '"' in line else line.split(delimiter)
        if cells is None:
            # Tabs and bars are rare in text, so such files often leave quotes unescaped. With commas it is a fault.
            if taken and delimiter in ",;":
                raise FileError(path, "opens a quote that it does not close", "close or remove it", number)
            put_back.extendleft(reversed(taken))
            cells = _split_loosely(line, delimiter)
        if any(cells := [cell.strip() for cell in cells]):
            yield number, cells


def _head_rows(head: list[str], delimiter: str) -> list[list[str]]:
    """The rows, if `delimiter` were the right one. The last may be cut off within its quotes."""
    rows = []
    with suppress(FileError):
        for _, cells in _split_rows("", enumerate(head, 1), delimiter):
            rows.append(cells)
    return rows


def _split_strictly(lines: Iterator[str], delimiter: str) -> list[str] | None:
    texts = (f"{line.rstrip(' ')}\n" for line in lines)
    try:
        cells = next(csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    # Two stray quotes on different lines would swallow the rows between them.
    return None if delimiter not in ",;" and any("\n" in cell and delimiter in cell for cell in cells) else cells


def _split_loosely(line: str, delimiter: str) -> list[str]:
    """The cells of one line, in which quotes count only around a whole cell and are text anywhere else."""
    mark = re.escape(delimiter)
    cells = re.findall(rf' *+"((?:[^"]|"")*+)" *+{mark}|([^{mark}]*+){mark}', line + delimiter)
    return [(quoted.replace('""', '"') or bare).strip() for quoted, bare in cells]


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _parse_list(cell: str) -> str | list[str]:
    """The list of texts that a script wrote into a cell, or else the cell."""
    if _LIST_OF_TEXTS.fullmatch(cell):
        with suppress(ValueError):
            return json.loads(cell)
        with suppress(SyntaxError, ValueError):
            return [ast.literal_eval(item) for item in re.findall(_QUOTED, cell)]
    return cell


def workbook_records(path: Path, column: str | None) -> Iterator[Record]:
    """A sheet is turned into the lines of a TSV file, so that the rules for tables hold for it too."""
    with reporting(path, "an Excel workbook", "save it again as .xlsx, with no password"):
        with zipfile.ZipFile(path) as archive:  # It unpacks no more than the size that an entry states.
            parts = [entry for entry in archive.infolist() if not entry.filename.startswith("xl/media/")]
        size, packed = sum(entry.file_size for entry in parts), sum(entry.compress_size for entry in parts)
        if size > MAX_XML_BYTES or size > max(SMALL_XML_BYTES, MAX_XML_EXPANSION * packed):
            limit = f"a limit of {MAX_XML_BYTES // 10**9} GB and of {MAX_XML_EXPANSION} times its size"
            raise FileError(path, f"expands to {size / 1e6:,.0f} MB, against {limit}", "save the sheet as CSV")
        with closing(_open_workbook(path, data_only=False)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}
            heads = {title: head for title in sheets if (head := peek(_sheet_lines(path, sheets[title], []))[0])}
            chosen, valueless = _choose_sheets(path, heads, column), list[str]()
            for title, width in chosen.items():
                lines = _sheet_lines(path, sheets[title], valueless, width)
                records = text_records(Path(f"{path}, sheet {title!r}"), ".tsv", lines, None, column)
                is_split = len(chosen) > 1 and all(map(is_split_name, chosen))
                yield from (record._replace(split=title) if is_split else record for record in records)
    if valueless:
        fault = "has errors, or formulas with no saved value, taken as empty"
        warnings.warn(f"{path} {fault}: {some(valueless)}.", stacklevel=1)


def _choose_sheets(path: Path, heads: dict[str, list[str]], column: str | None) -> dict[str, int | None]:
    """Each with its header's width: notes in the margin are no part of it. Several must have the same columns."""
    found = {title: header for title, head in heads.items() if (header := _header_in_table(head, column))}
    found = {title: header for title, header in found.items() if header.says_caption} or found
    if len({frozenset(map(name_key, filter(None, header.names))) for header in found.values()}) > 1:
        fix = "keep one of them, or pass --caption_column with a name that only its caption column has"
        raise CaptionColumnError(path, f"could have its captions in the sheets {some(found)}", fix)
    if not found and len(heads) > 1:
        raise CaptionColumnError(path, f"has no caption column in the sheets {some(heads)}", "call one 'caption'")
    if found and (others := [title for title in heads if title not in found]):
        warnings.warn(f"{path} has sheets with no caption column, which are left out: {some(others)}.", stacklevel=1)
    # A lone "Captions" may be the title of a table with no header.
    return {title: len(it.names) if it.width > 1 else None for title, it in found.items()} or dict.fromkeys(heads)


def _open_workbook(path: Path, data_only: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # Of the styles and extensions that it could not write back.
        return openpyxl.load_workbook(path, read_only=True, data_only=data_only, keep_links=False)


def _sheet_rows(sheet: Any, width: int | None) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # Some programs state too few rows, and the rest would be lost.
    return enumerate(sheet.iter_rows(max_col=width or MAX_COLUMNS, values_only=True), 1)


def _saved_rows(path: Path, title: str, width: int | None) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """openpyxl gives either a cell's formula or its saved value, so a sheet that has formulas is read twice."""
    with closing(_open_workbook(path, data_only=True)) as book:
        yield from _sheet_rows(book[title], width)


def _sheet_lines(path: Path, sheet: Any, valueless: list[str], width: int | None = None) -> Lines:
    from openpyxl.cell.cell import ERROR_CODES
    from openpyxl.utils.escape import unescape

    saved, blank = _saved_rows(path, sheet.title, width), None
    for number, row in _sheet_rows(sheet, width):
        if number > MAX_ROWS:
            raise FileError(path, f"has a row beyond Excel's limit of {MAX_ROWS:,}", "save it again")
        if row is blank or row.count(None) == len(row):  # One tuple stands for all the rows of a gap.
            blank = row
            continue
        cells = {at: cell for at, cell in enumerate(row) if cell is not None}
        # What is neither text nor a number may be an array formula.
        if any(str(cell).startswith("=") or not isinstance(cell, str | int | float) for cell in cells.values()):
            values = next(values for at, values in saved if at == number)
            cells = {at: values[at] for at in cells}
        texts = [""] * (width or max(cells) + 1)
        for at, cell in cells.items():
            if cell is None or cell in ERROR_CODES:
                valueless.append(f"{sheet.title}, row {number}")
            elif text := " ".join(unescape(str(cell)).split()):
                texts[at] = _quoted(text)
        if any(texts):
            yield number, "\t".join(texts)
