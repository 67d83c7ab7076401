"""The peer of sweep.py: a plain Hydra application that logs each cell through MLflow's fluent API.

It fits and scores with dartboard's own code, so both sides compute and log the same things. What differs is
how cells are launched, shared and tracked.
"""

import os
import tempfile
import time
from pathlib import Path

import hydra
import mlflow
from hydra.core.hydra_config import HydraConfig
from mlflow.entities import Metric, Param
from omegaconf import OmegaConf

from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Cell
from dartboard.experiment.inputs import build_samples, flattened, load_data, relevant_config
from dartboard.workspace import templates


@hydra.main(config_path=str(templates() / "conf"), config_name="config", version_base="1.3")
def main(composed):
    config = OmegaConf.to_container(composed)
    cell = Cell((), dict(HydraConfig.get().runtime.choices), config)
    result = evaluation_of(cell, build_samples(config, load_data(config)).labelled()).run()
    outputs = result.outputs()
    params = {key: value for key, value in flattened(relevant_config(config)) if value is not None}
    curves = {name: [value] for name, value in outputs.metrics.items()} | outputs.curves
    points = [(name, value, step) for name, values in curves.items() for step, value in enumerate(values)]

    mlflow.set_experiment("peer")
    with mlflow.start_run(tags=outputs.tags) as run, tempfile.TemporaryDirectory() as folder:
        if os.environ.get("PEER_BATCH"):
            metrics = [Metric(name, value, int(time.time() * 1000), step) for name, value, step in points]
            logged = [Param(key, str(value)) for key, value in params.items()]
            mlflow.MlflowClient().log_batch(run.info.run_id, metrics, logged)
        else:
            for key, value in params.items():
                mlflow.log_param(key, value)
            for name, value, step in points:
                mlflow.log_metric(name, value, step)
        for name, content in outputs.files.items():
            Path(folder, name).write_bytes(content)
        mlflow.log_artifacts(folder)
        mlflow.sklearn.log_model(
            result.model, name="model", pip_requirements=["dartboard"], serialization_format="cloudpickle"
        )


if __name__ == "__main__":
    main()
