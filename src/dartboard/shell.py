"""Commands and output as the user's shell takes them, on any system."""

import codecs
import io
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable

_LOOK_ALIKES = {"–": "-", "—": "-", "−": "-", "×": "x", "…": "...", "±": "+/-", "\xa0": " "}


def quoted(words: Iterable[str]) -> str:
    """The words as a line to paste: on Windows in double quotes, which cmd and PowerShell both read."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w=+./\\:-]+", word) else _in_quotes(word) for word in words)


def _in_quotes(word: str) -> str:
    """`list2cmdline` escapes as Windows does, but quotes only a word with a space, so it is lent one."""
    return '"' + subprocess.list2cmdline([f" {word}"])[2:]


def words_of(line: str) -> list[str]:
    """Split at the spaces outside quotes. A backslash is part of a path, and escapes nothing."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    return list(words)


def print_any_text() -> None:
    """Let a console such as cp949's show a look-alike or an escape for a character that it lacks."""
    codecs.register_error("look_alike", _look_alike)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(errors="look_alike")


def _look_alike(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = "".join(_LOOK_ALIKES.get(letter, letter) for letter in error.object[error.start : error.end])
    return text.encode("ascii", "backslashreplace").decode(), error.end
