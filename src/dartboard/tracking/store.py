"""Where runs are kept."""

import os
from pathlib import Path

from filelock import FileLock

from dartboard.storage import atomic, state_folder

UI_PORT = 5000


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').absolute()}"


def prepare_store() -> str:
    """The tracking URI. A new SQLite file is built aside, so that nothing ever meets half of one."""
    uri = tracking_uri()
    if not uri.startswith("sqlite:///") or "?" in uri:
        return uri
    database = Path(uri.removeprefix("sqlite:///")).absolute()
    with FileLock(state_folder() / "store.lock"):
        if not database.exists():
            from mlflow.store.db.utils import _initialize_tables
            from sqlalchemy import URL, create_engine

            with atomic(database) as partial:
                engine = create_engine(URL.create("sqlite", database=str(partial)))
                _initialize_tables(engine)
                engine.dispose()
    return f"sqlite:///{database}"
