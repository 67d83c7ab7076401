"""Where runs are kept."""

import os
import sqlite3
from contextlib import closing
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
        elif not os.environ.get("MLFLOW_TRACKING_URI"):
            _follow_move(database)
    return f"sqlite:///{database}"


def _follow_move(database: Path) -> None:
    """MLflow stores absolute paths. After the folder is renamed or copied, point them at its own `mlruns`."""
    with closing(sqlite3.connect(database, timeout=60)) as store, store:
        for number, old in store.execute(
            "SELECT experiment_id, artifact_location FROM experiments"
        ).fetchall():
            new = database.with_name("mlruns") / str(number)
            if not (old.startswith("/") and old.endswith(f"/mlruns/{number}")) or old == str(new):
                continue
            here = [(str(run / "artifacts"), run.name) for run in new.glob("*")]
            store.executemany("UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", here)
            store.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", (str(new), number)
            )
