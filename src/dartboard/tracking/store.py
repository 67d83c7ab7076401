"""Where runs are kept."""

import os
import uuid
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock

from dartboard.storage import atomic, state_folder, workspace_folder
from dartboard.tracking.moves import follow_move, location

UI_PORT = 5000
SQLITE = "sqlite:///"
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


def prepare_store() -> str:
    """The tracking URI. A new SQLite file is built aside, so that nothing ever meets half of one."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    if not uri.startswith(SQLITE) or "?" in uri:
        return uri
    database = workspace_folder() / unquote(uri.removeprefix(SQLITE))
    with FileLock(state_folder() / "store.lock"):
        if not database.exists():
            from mlflow.db import commands

            with atomic(database) as partial:
                commands.main(["upgrade", _uri(partial)], standalone_mode=False)  # `mlflow db upgrade`
        elif database.parent.samefile(workspace_folder()):
            follow_move(database)
    return _uri(database)


def artifact_location(uri: str) -> str | None:
    """For a new experiment: None leaves it to MLflow, which takes the working folder and misreads `a%20b`."""
    folder = workspace_folder() / "mlruns" / uuid.uuid4().hex
    copied = workspace_folder() != Path.cwd()
    if not uri.startswith(DATABASES) or (location(folder) == str(folder) and not copied):
        return None
    folder.mkdir(parents=True)
    return location(folder)


def _uri(database: Path) -> str:
    return SQLITE + "".join(quote(letter) if letter in "%?#" else letter for letter in str(database))
