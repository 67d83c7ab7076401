"""The sheets of a file, a folder or a frame that hold the kind of table that is wanted."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from dartboard.data.reading import columns
from dartboard.data.reading.files import existing
from dartboard.data.reading.formats import file_sheets, table_files
from dartboard.data.reading.frames import FRAME, Source, frame_sheet, is_path
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.wide import ASSUMED, lengthened, side_by_side
from dartboard.errors import DartboardError


def sheets_with(
    source: Source,
    names: columns.Names,
    usable: Callable[[list[str]], bool],
    needs: str,
    assumed: str | None = None,
) -> Iterator[Sheet]:
    """The sheets whose header is `usable`, in long form. A wide table may be `assumed` to hold an item."""
    known = columns.KNOWN | columns.vocabulary(names)
    if is_path(source):
        files = ((str(file), file_sheets(file, known)) for file in table_files(existing(source)))
    else:
        files = ((FRAME, [frame_sheet(frame, known)]) for frame in [source])
    sheets = (
        sheet
        for place, own in files
        for sheet in _with_data(place, [lengthened(sheet, assumed) for sheet in own], usable, needs)
    )
    for sheet in side_by_side(sheets):
        if not usable(sheet.header):
            raise _lacking(sheet.place, sheet.header, needs)
        yield sheet


def _with_data(
    file: str, sheets: list[Sheet], usable: Callable[[list[str]], bool], needs: str
) -> list[Sheet]:
    """A workbook may hold notes too, but each file must hold data. A wide sheet may hold a part of it."""
    by_file: dict[str, list[Sheet]] = defaultdict(list)  # An archive holds several.
    for sheet in sheets:
        by_file[re.split(", (?:sheet|table) ", sheet.place)[0]].append(sheet)
    for place, own in (by_file or {file: []}).items():
        if not any(sheet.was_wide or usable(sheet.header) for sheet in own):
            raise _lacking(place, max((sheet.header for sheet in own), key=len, default=[]), needs)
    found = [sheet for sheet in sheets if sheet.was_wide or usable(sheet.header)]
    named = [sheet for sheet in found if not sheet.header[-1].endswith(ASSUMED)]
    if any(usable(sheet.header) for sheet in named):  # Beside those, a nameless pivot is someone's working.
        wide = any(sheet.was_wide and usable(sheet.header) for sheet in named)
        found = [sheet for sheet in named if wide or not sheet.was_wide]
    # The name of a workbook's only table says less than the file's.
    if len(found) == 1 and _is_labelled(found[0]):
        return [replace(found[0], names=found[0].names[-2:])]
    return found


def _lacking(place: str, header: list[str], needs: str) -> DartboardError:
    seen = ", ".join(repr(name[:30]) for name in header[:20]) or "no table"
    return DartboardError(f"{place}: found {seen}, but no {needs}")


def _is_labelled(sheet: Sheet) -> bool:
    return len(sheet.names) > 2 and not re.search(r"\d{4}|KRW-|USDT", sheet.names[0])
