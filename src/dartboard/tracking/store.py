"""Where runs are kept."""

import os
import tempfile
import uuid
from functools import cache
from pathlib import Path, PurePath
from urllib.parse import quote, unquote

from filelock import FileLock

from dartboard.storage import atomic, state_folder, workspace_folder
from dartboard.tracking.moves import follow_move, location

UI_PORT = 5000
SQLITE = "sqlite:///"
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


def store_uri() -> str:
    """`MLFLOW_TRACKING_URI`, or the workspace's mlflow.db."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"


def prepare_store() -> str:
    """The tracking URI. A new SQLite file is built aside, so that nothing ever meets half of one."""
    uri = store_uri()
    if uri.startswith(SQLITE) and "?" not in uri:
        database = workspace_folder() / unquote(uri.removeprefix(SQLITE))
        with FileLock(state_folder() / "store.lock"):
            if not database.exists():
                with atomic(database) as partial:
                    partial.write_bytes(_empty_store())
            elif database.parent.samefile(workspace_folder()):
                follow_move(database)
        return _uri(database)
    if uri.startswith(DATABASES) and not uri.startswith("sqlite"):
        from sqlalchemy import NullPool, create_engine

        create_engine(uri, poolclass=NullPool).connect().close()  # MLflow would try for 100 seconds.
    return uri


@cache
def _empty_store() -> bytes:
    """Built in a folder of its own, since MLflow may keep the file open, and Windows renames no open file."""
    from mlflow.db import commands

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        commands.main(["upgrade", _uri(built := Path(scratch, "new.db"))], standalone_mode=False)
        return built.read_bytes()


def artifact_location(uri: str) -> str | None:
    """For a new experiment: None leaves it to MLflow, which takes the working folder and misreads `a%20b`."""
    folder = workspace_folder() / "mlruns" / uuid.uuid4().hex
    copied = workspace_folder() != Path.cwd()
    if not uri.startswith(DATABASES) or (not copied and not set(str(folder)) & set("%?#")):
        return None
    folder.mkdir(parents=True)
    return location(folder)


def _uri(database: PurePath) -> str:
    return SQLITE + "".join(quote(letter) if letter in "%?#" else letter for letter in str(database))
