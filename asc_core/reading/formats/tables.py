"""CSV and TSV, as spreadsheets save them and as MS MARCO has them."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from reprlib import repr as brief

from asc_contract.errors import InputError
from asc_contract.limits import MAX_RECORD_SIZE
from asc_core.reading.formats.cells import STRINGS, Row, with_types
from asc_core.reading.names import plain, shown
from asc_core.reading.options import listed
from asc_core.reading.records import Record
from asc_core.reading.source import Source, log

SEPARATORS = "\t,;|"
SAMPLE_LINES = 50  # the header must be among a file's first lines
HEADING_WORDS = 3  # a cell with more words is taken for text, not a heading

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    start: int  # the number of lines before the first row
    has_header: bool


def read_table(source: Source) -> Iterator[Record]:
    with source.text() as text:
        lines = source.lines(text)
        sample = list(islice(lines, SAMPLE_LINES))
        if not any(line.strip(f"{SEPARATORS} \n") for line in sample):
            return
        layout = _find_layout(source, sample)
        names = source.parser.conventions.known_spellings(layout.names)
        layout = replace(layout, names=names) if len(set(names)) == len(names) else layout
        if any(line.strip(f"{SEPARATORS} \n") for line in sample[: max(0, layout.start - 1)]):
            log.warning("%r is read from its header, on line %d.", source.name, layout.start)
        try:
            roles = source.parser.roles(tuple(filter(None, layout.names)))
        except ValueError as error:
            raise InputError(f"{source.name}:{layout.start or 1}: {error}") from error
        quotes = _uses_quotes(source, layout, sample)
        rows = _rows(source, layout, chain(sample[layout.start :], lines), quotes)
        types = source.parser.conventions.column_types
        if source.reading.keep_strings:
            types |= {name: STRINGS for name in roles.others if name not in types}
        untyped = source.parser.untyped_cells
        for origin, row in with_types(rows, roles.others, layout.separator, types, untyped):
            for name in roles.ids:
                row[name] = row[name].strip()
            yield source.parser.parse(origin, row)


def looks_like_a_table(source: Source, sample: list[str]) -> bool:
    """For a file whose suffix does not tell. Prose has commas, so only tabs or a header count."""
    filled = [line for line in sample if line.strip()]
    is_tabbed = 2 * sum("\t" in line.lstrip() for line in filled) > len(filled)
    return is_tabbed or any(_headers(source, sample, min_known=2))


def _find_layout(source: Source, sample: list[str]) -> _Layout:
    first = next(n for n, line in enumerate(sample) if line.strip(f"{SEPARATORS} \n"))
    separator = next((each for each in SEPARATORS if each in sample[first]), "\t")
    if names := listed(source.reading.columns):
        if isinstance(source.reading.columns, str):
            names = [name.strip() for name in source.reading.columns.split(",")]
        return _checked(source, _Layout(separator, names, 0, False))
    cells = _split(sample[first], separator)
    headerless = _Layout(separator, ["id", "text"], 0, False)
    is_row = _is_a_row(cells) and _known_names(source).isdisjoint(map(plain, cells))
    # Decide before looking for a header: unquoted text could contain a header's words by chance.
    if is_row and separator == "\t":
        return headerless
    for layout in _headers(source, sample, min_known=2):
        return _checked(source, layout)
    if is_row:
        return headerless
    for layout in _headers(source, sample[first : first + 1], min_known=1):
        return _checked(source, replace(layout, start=first + 1))
    rows = ((n, _split(line, each)) for n, line in enumerate(sample) for each in SEPARATORS)
    below_title = ((n, row) for n, row in rows if len(row) > 1 and row[1])
    first, cells = next(below_title, (first, cells))
    raise InputError(
        f"{source.name}:{first + 1}: cannot tell the columns from {shown(cells)}. Name those of a "
        "header with --id-field and --text-field. With no header, remove any title and pass "
        "--columns id,text"
    )


def _is_a_row(cells: list[str]) -> bool:
    """Whether the cells look like an id and a text, rather than two column headings."""
    if len(cells) != 2 or not cells[1] or len(cells[0].split()) != 1:
        return False
    return any(map(str.isdigit, cells[0])) or len(cells[1].split()) > HEADING_WORDS


def _known_names(source: Source) -> set[str]:
    reading, usual = source.reading, source.parser.usual
    reading = reading.with_defaults(source.parser.conventions.names)
    given = (reading.id_field, reading.vector_field, *listed(reading.text_field))
    given += tuple(listed(reading.search_fields))
    return {plain(name) for name in (*usual.ids, *usual.texts, "vector", "indices", *given) if name}


def _headers(source: Source, sample: list[str], min_known: int) -> Iterator[_Layout]:
    """Yields a layout for each line that has at least `min_known` of the expected field names."""
    known = _known_names(source)
    for number, line in enumerate(sample):
        for separator in SEPARATORS:
            cells = _split(line, separator) if len(line) < 1 << 16 else []
            if len(cells) > 1 and len(known.intersection(map(plain, cells))) >= min_known:
                names = [cell or f"column {n}" for n, cell in enumerate(cells, 1)]
                # pandas writes its index first, with no name.
                yield _Layout(separator, [cells[0], *names[1:]], number + 1, True)


def _checked(source: Source, layout: _Layout) -> _Layout:
    names = list(filter(None, layout.names))
    if len(set(names)) < len(names):
        raise InputError(
            f"{source.name}:{layout.start}: two columns of {shown(names)} share a name"
        )
    return layout


def _split(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    while len(cells) > 2 and not cells[-1]:
        cells.pop()
    return cells


def _uses_quotes(source: Source, layout: _Layout, sample: list[str]) -> bool:
    """In a TSV with no header, a quotation mark is text, unless even the ids are quoted."""
    if source.reading.quoting is not None:
        return source.reading.quoting
    return layout.separator != "\t" or layout.has_header or "".join(sample).lstrip()[:1] == '"'


def _rows(source: Source, layout: _Layout, lines: Iterable[str], quotes: bool) -> Iterator[Row]:
    reader = csv.reader(
        lines,
        delimiter=layout.separator,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=layout.separator != "\t",
        strict=True,
    )
    names, origin = layout.names, f"{source.name}:{layout.start + 1}"
    advice = "if quotation marks are plain text here, pass --no-quoting"
    is_guess = layout.separator == "\t" and source.reading.quoting is None
    try:
        for cells in reader:
            if is_guess and any("\n" in cell and "\t" in cell for cell in cells):
                raise InputError(f"{origin}: a quoted cell spans rows; {advice}, or else --quoting")
            if any(map(str.strip, cells)) and not _repeats_header(layout, cells):
                yield origin, _by_name(origin, names, cells, quotes)
            origin = f"{source.name}:{layout.start + reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(
            f"{origin}: a quoted cell does not end well ({error}); {advice}"
        ) from error


def _repeats_header(layout: _Layout, cells: list[str]) -> bool:
    """Whether the row repeats the header, as happens where files were concatenated."""
    if not (layout.has_header and cells[0].strip() == layout.names[0]):
        return False
    pairs = zip(cells, layout.names, strict=False)
    return any(cells[1:]) and all(plain(cell) == plain(name) for cell, name in pairs if cell)


def _by_name(origin: str, names: list[str], cells: list[str], quotes: bool) -> dict[str, str]:
    if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
        raise InputError(
            f"{origin}: expected the {len(names)} columns {shown(names)}, but found {len(cells)}: "
            f"{brief(cells)}{'' if quotes else '; if cells are quoted here, pass --quoting'}"
        )
    return {name: cell for name, cell in zip(names, cells, strict=False) if name}
