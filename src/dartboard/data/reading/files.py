"""Bytes from files, folders and archives, within stated limits."""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from charset_normalizer import from_bytes

from dartboard.errors import DartboardError

MB = 2**20
MAX_FILE = 4096 * MB
MAX_UNPACKED = 512 * MB
"""What one compressed table or workbook may unpack to."""
MAX_MEMBERS = 1_000_000
ENCODINGS = ["utf_8", "utf_16", "cp949"]
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)


def existing(path: str | Path) -> Path:
    if not str(path).strip():
        raise DartboardError("The path is empty. Name a file or a folder.")
    path = Path(str(path)).expanduser()
    if not path.exists():
        raise DartboardError(f"{path}: no such file or folder. Relative paths start at {Path.cwd()}.")
    return path


def visible(path: PurePath) -> bool:
    """False for what macOS, Excel and unfinished writes leave beside the data."""
    return not any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


def files_under(folder: Path, skip: str = "") -> list[Path]:
    """Visible files at any depth, in order of name, leaving out subfolders called `skip`."""
    found = []
    for entry in sorted(folder.iterdir()):
        if not visible(PurePath(entry.name)):
            continue
        if not entry.is_dir():
            found.append(entry)
        elif entry.name != skip and not folder.resolve().is_relative_to(entry.resolve()):
            found += files_under(entry, skip)
    return found


def read_file(path: Path, limit: int = MAX_FILE) -> bytes:
    try:
        check_size(path.stat().st_size, limit, str(path))
        return path.read_bytes()
    except OSError as error:
        raise DartboardError(f"{path}: cannot be read ({error.strerror}).") from None


def check_size(size: int, limit: int, place: str) -> None:
    if size > limit:
        raise DartboardError(f"{place}: holds more than the limit of {limit // MB:,} MB. Split or remove it.")


def decode(raw: bytes, place: str) -> str:
    """The text in the first encoding that fits. How much it looks like a language says nothing of a table."""
    matches = from_bytes(raw, cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=100.0)
    if not matches:
        raise DartboardError(f"{place}: is not UTF-8, CP949 or UTF-16 text. Save it as UTF-8.")
    return str(min(matches, key=lambda match: ENCODINGS.index(match.encoding)))


@contextmanager
def unpacking(place: str) -> Iterator[None]:
    try:
        yield
    except DartboardError:
        raise
    except DAMAGE as error:
        raise DartboardError(f"{place}: is a damaged or locked archive ({error}). Save it again.") from None


def open_zip(source: bytes | Path, place: str) -> zipfile.ZipFile:
    with unpacking(place):
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    if len(archive.filelist) > MAX_MEMBERS:
        raise DartboardError(f"{place}: holds more than the limit of {MAX_MEMBERS:,} files. Split it.")
    return archive


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [m for m in archive.filelist if m.filename and not m.is_dir() and visible(PurePath(m.filename))]


def unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, limit: int, place: str) -> bytes:
    """One member's bytes. No more is unpacked than it declares, so a false size cannot pass the limit."""
    check_size(member.file_size, limit, place)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DartboardError(f"{place}: uses an unusual compression. Unpack it first.")
    with unpacking(place), archive.open(member) as file:
        return file.read(member.file_size + 1)


def gunzip(raw: bytes, place: str) -> bytes:
    """Measured before it is kept, as gzip declares no size that can be trusted."""
    with unpacking(place), gzip.open(io.BytesIO(raw)) as file:
        check_size(file.seek(MAX_UNPACKED + 1), MAX_UNPACKED, place)
        file.seek(0)
        return file.read()
