"""Small files for the readers' tests."""

from pathlib import Path


def saved(text, name="table.csv"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
