"""MLflow's model format, written directly: `log_model` takes longer than a cheap cell does."""

import json
import platform
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import yaml

FOLDER = "model"
"""Among a run's artifacts, so that its address is `runs:/RUN_ID/model`."""
CODE = "code"


def signature(
    inputs: Mapping[str, str], required: Sequence[str], outputs: Mapping[str, str], params: Sequence[str]
) -> dict[str, str]:
    """Columns are given with MLflow's names for their types. Each parameter is an optional string."""
    parts = {
        "inputs": [
            {"type": kind, "name": name, "required": name in required} for name, kind in inputs.items()
        ],
        "outputs": [{"type": kind, "name": name, "required": True} for name, kind in outputs.items()],
        "params": [{"name": name, "type": "string", "default": "", "shape": None} for name in params],
    }
    return {part: json.dumps(columns) for part, columns in parts.items()}


def model_files(
    loader: str,
    signature: dict[str, str],
    requirements: Sequence[str],
    metadata: dict[str, Any],
    code: Mapping[str, bytes],
) -> dict[str, bytes]:
    """What makes `FOLDER` a `python_function` model, which the module `loader`'s `_load_pyfunc` opens."""
    python = platform.python_version()
    flavour = {
        "loader_module": loader,
        "python_version": python,
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "code": CODE if code else None,
    }
    conda = [f"python={python}", "pip", {"pip": list(requirements)}]
    documents = {
        "MLmodel": {
            "artifact_path": FOLDER,
            "flavors": {"python_function": flavour},
            "signature": signature,
            "metadata": metadata,
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {"name": "dartboard", "channels": ["conda-forge"], "dependencies": conda},
    }
    files = {name: _as_yaml(json.dumps(document)) for name, document in documents.items()}
    files["requirements.txt"] = "".join(f"{line}\n" for line in requirements).encode()
    files |= {f"{CODE}/{name}": content for name, content in code.items()}
    return {f"{FOLDER}/{name}": content for name, content in files.items()}


def bad_request(message: str) -> Exception:
    """The one kind of error whose message MLflow's server passes on to its client."""
    from mlflow.exceptions import MlflowException

    return MlflowException.invalid_parameter_value(message)


@lru_cache(maxsize=64)
def _as_yaml(document: str) -> bytes:
    return yaml.safe_dump(json.loads(document), sort_keys=False).encode()
