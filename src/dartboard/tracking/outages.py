"""A store that cannot be used gives one line, soon: a server that has gone, a full disk, a damaged file."""

from __future__ import annotations

import os
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from dartboard.errors import DartboardError, causes, is_full_disk
from dartboard.tracking.provenance import without_secrets

RETRIES = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}
TIMEOUT = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}
"""Unless the user sets them. MLflow's own wait for four minutes on a server that has gone."""
_TRANSFERS = ("log_artifacts", "download_artifacts")
_ANSWERS = ("RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS", "INVALID_PARAMETER_VALUE", "INVALID_STATE")
"""The codes with which a working store turns a request down."""


class StoreDown(DartboardError):
    """MLflow's store cannot be read or written for now."""


@contextmanager
def reaching(uri: str) -> Iterator[None]:
    """Turn a failure of the store at `uri` into `StoreDown`."""
    from mlflow import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        if getattr(error, "error_code", None) in _ANSWERS:
            raise
        raise StoreDown(_message(uri, error)) from error


class Guarded:
    """MLflow's client, with each call made within `reaching`."""

    def __init__(self, client: Any, uri: str) -> None:
        self._client, self._uri, self._environment = client, uri, threading.RLock()

    def __getattr__(self, name: str) -> Any:
        if not callable(found := getattr(self._client, name)):
            return found
        limits = RETRIES | ({} if name in _TRANSFERS else TIMEOUT) if self._uri.startswith("http") else {}

        def call(*arguments: Any, **options: Any) -> Any:
            with self._environment if limits else nullcontext():
                unset = {key: value for key, value in limits.items() if key not in os.environ}
                os.environ.update(unset)  # MLflow takes them in no other way.
                try:
                    with reaching(self._uri):
                        return found(*arguments, **options)
                finally:
                    for key in unset:
                        os.environ.pop(key, None)

        return call


def _message(uri: str, error: BaseException) -> str:
    *_, root = causes(error)
    reason = getattr(root, "strerror", None) or str(root).strip().partition("\n")[0] or type(root).__name__
    if is_full_disk(error):
        way_out = "Free some disk space, as with `dartboard cache clear`"
    elif isinstance(root, TimeoutError):
        way_out = "Check the server, or raise MLFLOW_HTTP_REQUEST_TIMEOUT"
    elif not uri.startswith("sqlite"):
        way_out = "Check the server and MLFLOW_TRACKING_URI"
    elif re.search("malformed|not a database", reason):
        way_out = "Restore the file from a backup"
    else:
        way_out = "Check that you may write to it and that no other program holds it"
    place = uri.removeprefix("sqlite:///") if uri.startswith("sqlite") else uri.partition("?")[0]
    text = re.sub(r"://[^/\s]*@", "://", without_secrets(f"{place} cannot be used: {reason}"))
    return f"MLflow's store at {text[:400].rstrip('. ')}. {way_out}, and run the command again."
