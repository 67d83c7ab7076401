"""A run's files as an MLflow model. They are made in memory: `log_model` takes longer than a cheap cell."""

import platform
from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from typing import Any

import yaml

FOLDER = "model"
"""Among a run's artifacts, so that its address is `runs:/RUN_ID/model`."""
CODE = "code"


def signature(
    inputs: Mapping[str, str], required: Sequence[str], outputs: Mapping[str, str], params: Sequence[str]
) -> Any:
    """Columns are given with MLflow's names for their types. Each parameter is an optional string."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    def columns(kinds: Mapping[str, str], needed: Container[str]) -> Any:
        return Schema([ColSpec(AnyType() if t == "any" else t, n, n in needed) for n, t in kinds.items()])

    texts = ParamSchema([ParamSpec(name, "string", "") for name in params])
    return ModelSignature(columns(inputs, required), columns(outputs, outputs), texts)


def model_files(
    loader: str,
    signature: Any,
    requirements: Sequence[str],
    metadata: dict[str, Any],
    code: Mapping[str, bytes],
) -> dict[str, bytes]:
    """What makes `FOLDER` a `python_function` model, which the module `loader`'s `_load_pyfunc` opens."""
    from mlflow.models import Model
    from mlflow.pyfunc import add_to_model

    model = Model(artifact_path=FOLDER, signature=signature, metadata=metadata)
    add_to_model(
        model, loader, code=CODE if code else None, conda_env="conda.yaml", python_env="python_env.yaml"
    )
    files = {"MLmodel": model.to_yaml().encode()} | _environment(tuple(requirements))
    files |= {f"{CODE}/{name}": content for name, content in code.items()}
    return {f"{FOLDER}/{name}": content for name, content in files.items()}


def bad_request(message: str) -> Exception:
    """The one kind of error whose message MLflow's server passes on to its client."""
    from mlflow.exceptions import MlflowException

    return MlflowException.invalid_parameter_value(message)


@lru_cache(maxsize=64)
def _environment(requirements: tuple[str, ...]) -> dict[str, bytes]:
    """The three files that MLflow's manual lets a model's author write."""
    python = platform.python_version()
    conda = [f"python={python}", "pip", {"pip": list(requirements)}]
    texts = {
        "requirements.txt": "".join(f"{line}\n" for line in requirements),
        "conda.yaml": yaml.dump({"name": "dartboard", "channels": ["conda-forge"], "dependencies": conda}),
        "python_env.yaml": yaml.dump(
            {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
        ),
    }
    return {name: text.encode() for name, text in texts.items()}
