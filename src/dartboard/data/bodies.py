"""The bodies of filings, from a folder or an archive of files named by receipt number."""

import re
from collections.abc import Container
from pathlib import Path, PurePath

from dartboard.data.markup import MAX_BODY, body_text, is_body
from dartboard.data.reading import files

MAX_ARCHIVE = 32_768 * files.MB
MAX_RATIO = 200
"""How many times its size an archive of bodies may unpack to. Real markup shrinks about twentyfold."""


def read_bodies(source: Path, wanted: Container[str]) -> dict[str, str]:
    """Clean text by filing id. Files of other filings are not opened."""
    if source.is_dir() or source.suffix.lower() != ".zip":
        found = files.files_under(source) if source.is_dir() else [source]
        chosen = {key: file for file in found if (key := _filing_id(file, wanted))}
        return {key: body_text(files.read_file(file, MAX_BODY), str(file)) for key, file in chosen.items()}
    with files.open_zip(source, str(source)) as archive:
        inside = {key: m for m in files.members(archive) if (key := _filing_id(PurePath(m.filename), wanted))}
        limit = min(MAX_ARCHIVE, max(MAX_BODY, MAX_RATIO * source.stat().st_size))
        files.check_size(sum(member.file_size for member in inside.values()), limit, str(source))
        places = {key: f"{source}/{member.filename}" for key, member in inside.items()}
        return {
            key: body_text(files.unzip(archive, member, MAX_BODY, places[key]), places[key])
            for key, member in inside.items()
        }


def _filing_id(file: PurePath, wanted: Container[str]) -> str | None:
    if not is_body(file):
        return None
    return next((key for key in (file.stem, *re.findall(r"\d{14}", file.stem)) if key in wanted), None)
