"""The one use of MLflow's own tables, which tests/tracking/test_store.py pins.

MLflow stores the absolute path of each run's files, and has no call or command that changes one. Logging
the runs anew would change their ids. So after a workspace is moved or copied, the paths are changed in SQL.
"""

import re
import sqlite3
from contextlib import closing
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import unquote

PATH_COLUMNS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def location(folder: PurePath) -> str:
    """The folder, written so that MLflow reads it back as it is. It would take a drive for a scheme."""
    return folder.as_uri() if folder.drive or set(str(folder)) & set("%?#") else str(folder)


def local_path(uri: str) -> str | None:
    """The absolute path that an artifact location names, on any system. None if it is a server's."""
    path = re.sub(r"^file:(//(localhost)?(?=/)|//(?=[A-Za-z]:))?", "", uri)
    path = re.sub(r"^/(?=[A-Za-z]:[/\\])", "", unquote(path))
    return path if re.match(r"([A-Za-z]:)?[/\\]", path) else None


def follow_move(database: Path) -> None:
    """Point the store at the `mlruns` beside it, so that a copy never reads or writes the original's."""
    with closing(sqlite3.connect(database, timeout=60)) as store, store:
        listed = store.execute("SELECT experiment_id, artifact_location FROM experiments").fetchall()
        for number, old in listed:
            was = PureWindowsPath(local_path(old) or "")  # It reads the paths of every system.
            new = database.parent.resolve() / "mlruns" / was.name
            ours = was.parent.name == "mlruns"
            if not ours or old == location(new) or not (was.name == str(number) or new.is_dir()):
                continue
            for table, column in PATH_COLUMNS if new.is_dir() else ():  # Else the files stayed behind.
                store.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old)) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old}/", "new": location(new)},
                )
            store.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                (location(new), number),
            )
