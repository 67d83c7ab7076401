"""The one place that talks to MLflow's tracking store."""

from __future__ import annotations

import json
import logging
import math
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from dartboard.errors import DartboardError
from dartboard.outputs import Outputs
from dartboard.storage import state_folder, workspace_folder
from dartboard.tracking.moves import local_path
from dartboard.tracking.outages import Guarded, StoreDown, reaching
from dartboard.tracking.provenance import Input
from dartboard.tracking.records import Record, read_file
from dartboard.tracking.store import UI_PORT, artifact_location, prepare_store, store_uri

_MAX_VALUE = 5000  # MLflow's limit on the length of a tag.


class Tracker:
    """Writes each run whole, once its work is done, so that a run is only ever RUNNING for a moment."""

    def __init__(self) -> None:
        import mlflow

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        logging.getLogger("alembic").setLevel(logging.WARNING)
        logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # It logs what it then raises.
        with reaching(store_uri()):
            self.uri = prepare_store()
            with FileLock(state_folder() / "store.lock"):  # The first client adds a default experiment.
                try:
                    self.client: Any = Guarded(mlflow.MlflowClient(self.uri), self.uri)
                except mlflow.MlflowException as error:
                    if "://" in self.uri and not self.uri.startswith("file:"):
                        raise
                    raise DartboardError(
                        f"MLFLOW_TRACKING_URI={self.uri} names a folder, not a database or a server. "
                        "Write it as sqlite:///mlflow.db."
                    ) from error
            if workspace_folder() != Path.cwd():
                prepare_store()  # It takes that experiment's files out of DVC's copy.
        self._experiments: dict[str, str] = {}
        self._listed: set[str] = set()
        self._listed_until = -math.inf

    @property
    def ui_address(self) -> str:
        """Without any user name and password that the tracking URI holds."""
        server = urlsplit(self.uri)
        if not server.scheme.startswith("http"):
            return f"http://127.0.0.1:{UI_PORT}"
        return f"{server.scheme}://{server.netloc.rpartition('@')[2]}{server.path.rstrip('/')}"

    def log(
        self,
        name: str,
        params: dict[str, Any],
        outputs: Outputs,
        experiment: str | None = None,
        inputs: Sequence[Input] = (),
        status: str = "FINISHED",
    ) -> str:
        """Store one run and return its id. Values that are not finite are left out."""
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        tags = outputs.tags | {f"input_{i.name}": f"{i.source} ({i.digest})" for i in inputs}
        run = self.client.create_run(
            self.experiment_id(experiment),
            start_time=now - int(1000 * outputs.metrics.get("seconds", 0)),
            tags={key: value[:_MAX_VALUE] for key, value in tags.items()},
            run_name=name[:250],
        )
        run_id = run.info.run_id
        curves = {key: [value] for key, value in outputs.metrics.items()} | outputs.curves
        metrics = [
            Metric(_key(key), float(value), now, step)
            for key, values in curves.items()
            for step, value in enumerate(values)
            if math.isfinite(value)
        ]
        self.client.log_batch(
            run_id, metrics, [Param(_key(k), str(v)[:_MAX_VALUE]) for k, v in params.items()]
        )
        if inputs:
            self.client.log_inputs(run_id, [_dataset_input(item) for item in inputs])
        self.write_files(run, outputs.files)
        self.client.set_terminated(run_id, status)
        return run_id

    def find(self, fingerprint: str) -> Record | None:
        """The latest finished run of a cell."""
        return next(iter(self.records(fingerprint=fingerprint)), None)

    def find_and_clean(self, fingerprint: str) -> Record | None:
        """As `find`, but removes what a failure or a kill left. Call it while holding the cell's claim."""
        finished = []
        for run in list(self.search(f"tags.fingerprint = '{fingerprint}'")):
            if run.info.status == "FINISHED":
                finished.append(run)
                continue
            if run.info.status == "RUNNING":
                self.client.set_terminated(run.info.run_id, "KILLED")
            self.client.delete_run(run.info.run_id)
        return self._record(finished[0]) if finished else None

    def records(self, **tags: str) -> list[Record]:
        """Finished cells, newest first: all of them, or those with the given hashes as tags."""
        conditions = [f"tags.{name} = '{value}'" for name, value in tags.items()] or [
            "tags.test_set LIKE '%'"
        ]
        return [
            self._record(run)
            for run in self.search(" and ".join([*conditions, "attributes.status = 'FINISHED'"]))
        ]

    def tries(self, dataset: str | None = None) -> list[Record]:
        """Every finished cell, or those of one dataset, newest first. Deleted ones count too."""
        conditions = ["tags.test_set LIKE '%'", "attributes.status = 'FINISHED'"]
        if dataset is not None:  # A name can hold anything, so the query only narrows the search.
            conditions.append(f"params.dataset LIKE '{re.sub('[^A-Za-z0-9_]', '_', dataset)}'")
        found = map(self._record, self.search(" and ".join(conditions), deleted=True))
        return [record for record in found if dataset in (None, record.params.get("dataset"))]

    def record(self, run_id: str) -> Record:
        return self._record(self.client.get_run(run_id))

    def run_id(self, run: str) -> str:
        """The id of the run that an id, its start, or a model's URI names."""
        from mlflow import MlflowException

        scheme, _, path = run.strip().partition(":/")
        if scheme != "models":
            return self.complete_id(path.strip("/").partition("/")[0] if scheme == "runs" else run)
        name, mark, which = [*re.split("([@/])", path.strip("/"), maxsplit=1), "", ""][:3]
        try:
            if mark == "@":
                found = self.client.get_model_version_by_alias(name, which)
            elif which == "latest":
                versions = self.client.get_registered_model(name).latest_versions
                found = max(versions, key=lambda version: int(version.version))
            else:
                found = self.client.get_model_version(name, which)
        except StoreDown:
            raise
        except (MlflowException, ValueError) as error:
            raise DartboardError(
                f"{run} is no registered model: {str(error).rstrip('.')}. Write models:/NAME@ALIAS or "
                "models:/NAME/VERSION. `dartboard ui` lists them."
            ) from None
        if not (found.run_id or str(found.source).startswith("runs:/")):
            raise DartboardError(f"{run} came from no run. Register one as runs:/RUN_ID/model.")
        return found.run_id or self.run_id(str(found.source))

    def complete_id(self, start: str) -> str:
        """The id of the one run whose id begins with `start`."""
        start = start.strip().lower()
        if not re.fullmatch(r"[0-9a-f]{1,32}", start):
            raise DartboardError(f"{start!r} is not a run id. `dartboard ui` and the report show them.")
        found = [run.info.run_id for run in self.search(f"attributes.run_id LIKE '{start}%'")]
        if not found:
            raise DartboardError(
                f"No run has an id that begins with {start}. Work in the folder that holds its mlflow.db, "
                "or set MLFLOW_TRACKING_URI."
            )
        if len(found) > 1:
            raise DartboardError(
                f"{len(found)} run ids begin with {start}: {', '.join(found[:3])}. Give more."
            )
        return found[0]

    @contextmanager
    def artifact_folder(self, run_id: str, name: str) -> Iterator[Path]:
        """A folder among a run's artifacts, downloaded for the length of the block if need be."""
        if (folder := _local_folder(self.client.get_run(run_id))) is not None:
            yield folder / name
            return
        with tempfile.TemporaryDirectory() as staging:
            yield Path(self.client.download_artifacts(run_id, name, staging))

    def history(self, run_id: str, metric: str) -> dict[int, float]:
        return dict(
            sorted((point.step, point.value) for point in self.client.get_metric_history(run_id, metric))
        )

    def artifact_names(self, run_id: str) -> list[str]:
        """The files at the top of a run's artifacts."""
        return [item.path for item in self.client.list_artifacts(run_id) if not item.is_dir]

    def set_tags(self, tags: dict[str, dict[str, str]], current: Sequence[Record] = ()) -> None:
        """Set each run's tags, except those that `current` shows it already has."""
        from mlflow.entities import RunTag

        known = {record.run_id: record.tags for record in current}
        for run_id, wanted in tags.items():
            changed = [
                RunTag(k, v[:_MAX_VALUE]) for k, v in wanted.items() if known.get(run_id, {}).get(k) != v
            ]
            if changed:
                self.client.log_batch(run_id, tags=changed)

    def experiment_id(self, name: str | None = None) -> str:
        """Of `name`, `MLFLOW_EXPERIMENT_NAME` or "dartboard", which is made if need be."""
        name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "dartboard"
        if name not in self._experiments:
            with reaching(self.uri), FileLock(state_folder() / "store.lock"):
                found = self.client.get_experiment_by_name(name)
                if found is not None and found.lifecycle_stage == "deleted":
                    raise DartboardError(
                        f"The MLflow experiment {name} is in the bin. Restore it with `mlflow experiments "
                        f"restore -x {found.experiment_id}`, or set mlflow.experiment to another name."
                    )
                # The tag opens the experiment in the UI's table of runs, and not in its view of traces.
                kind = {"mlflow.experimentKind": "custom_model_development"}
                self._experiments[name] = (
                    found.experiment_id
                    if found
                    else self.client.create_experiment(name, artifact_location(self.uri), kind)
                )
        return self._experiments[name]

    def experiment_of(self, run_id: str) -> str:
        """The name of the run's experiment."""
        return self.client.get_experiment(self.client.get_run(run_id).info.experiment_id).name

    def search(self, condition: str, deleted: bool = False) -> Iterator[Any]:
        """MLflow's runs that meet `condition`, newest first, with those in its bin if `deleted`."""
        from mlflow.entities import ViewType

        if time.monotonic() > self._listed_until:  # Listing them takes as long as the search itself.
            listed = self.client.search_experiments(ViewType.ALL)
            self._listed = {experiment.experiment_id for experiment in listed}
            self._listed_until = time.monotonic() + 1
        experiments = sorted(self._listed | set(self._experiments.values()))
        view, token = ViewType.ALL if deleted else ViewType.ACTIVE_ONLY, None
        while True:
            page = self.client.search_runs(experiments, condition, view, max_results=1000, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _record(self, run: Any) -> Record:
        info, folder = run.info, _local_folder(run)
        read = partial(self._download, info.run_id) if folder is None else partial(read_file, folder)
        url = f"{self.ui_address}/#/experiments/{info.experiment_id}/runs/{info.run_id}"
        values, deleted = (
            (run.data.params, run.data.metrics, run.data.tags),
            info.lifecycle_stage == "deleted",
        )
        return Record(info.run_id, info.run_name, *values, url, read, deleted)

    def _download(self, run_id: str, name: str) -> bytes | None:
        parent = name.rpartition("/")[0] or None
        if name not in (item.path for item in self.client.list_artifacts(run_id, parent)):
            return None
        with tempfile.TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run_id, name, folder)).read_bytes()

    def write_files(self, run: Any, files: dict[str, bytes]) -> None:
        """Add artifacts to one of MLflow's runs."""
        if (folder := _local_folder(run)) is not None:
            with reaching(self.uri):
                _write_all(folder, files)
            return
        with reaching(self.uri), tempfile.TemporaryDirectory() as staging:
            _write_all(Path(staging), files)
            self.client.log_artifacts(run.info.run_id, staging)


def _write_all(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _local_folder(run: Any) -> Path | None:
    path = local_path(run.info.artifact_uri)
    return None if path is None else Path(path)


def _dataset_input(item: Input) -> Any:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    dataset = Dataset(item.name, item.digest, "local", json.dumps({"uri": item.source}))
    return DatasetInput(
        dataset, [InputTag("mlflow.data.context", "labels" if item.name == "labels" else "data")]
    )


def _key(name: str) -> str:
    """MLflow allows few characters in a name, and a user's class or feature may hold any."""
    return re.sub(r"[^\w\-. /]", "_", name)[:250]
