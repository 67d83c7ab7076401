"""The bodies of filings, from a folder or an archive of files named by receipt number."""

import re
from collections.abc import Container, Iterator
from pathlib import Path, PurePath

from dartboard.data.markup import MAX_BODY, body_text, is_body
from dartboard.data.reading import files

MAX_RATIO = 200
"""How many times its own size an archive of bodies may unpack to."""


def read_bodies(source: Path, wanted: Container[str]) -> dict[str, str]:
    """Clean text by filing id. Files of other filings are not opened."""
    zipped = source.suffix.lower() == ".zip" and not source.is_dir()
    texts, size = {}, 0
    for filing, raw, place in (_in_archive if zipped else _in_folder)(source, wanted):
        texts[filing] = body_text(raw, place)
        size += len(texts[filing])
        files.check_size(size, files.MAX_FILE, str(source))
    return texts


def _in_folder(source: Path, wanted: Container[str]) -> Iterator[tuple[str, bytes, str]]:
    for file in files.files_under(source) if source.is_dir() else [source]:
        if filing := _filing_id(file, wanted):
            yield filing, files.read_file(file, MAX_BODY), str(file)


def _in_archive(source: Path, wanted: Container[str]) -> Iterator[tuple[str, bytes, str]]:
    with files.open_zip(source, str(source)) as archive:
        chosen = {key: m for m in files.members(archive) if (key := _filing_id(PurePath(m.filename), wanted))}
        limit = max(MAX_BODY, MAX_RATIO * source.stat().st_size)
        files.check_size(sum(member.file_size for member in chosen.values()), limit, str(source))
        for filing, member in chosen.items():
            place = f"{source}/{member.filename}"
            yield filing, files.unzip(archive, member, MAX_BODY, place), place


def _filing_id(file: PurePath, wanted: Container[str]) -> str | None:
    if not is_body(file):
        return None
    return next((key for key in (file.stem, *re.findall(r"\d{14}", file.stem)) if key in wanted), None)
