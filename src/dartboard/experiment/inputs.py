"""From a cell's config to its data, samples and model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dartboard.datasets.rolling import rolling_scaled
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.experiment.run_scores import with_scores
from dartboard.experiment.targets import accepts, instantiate, locate, parameters, takes_any
from dartboard.experiment.unread import no_setting

__all__ = ["build_model", "build_samples", "instantiate", "load_data", "relevant_config", "samples_config"]

TUNED_UNTIL = "tuned_until"
"""In a model's config: when the last target that chose its settings became known."""


def load_data(config: dict[str, Any]) -> Data:
    symbols = config["data"]["symbols"]
    if symbols == "each":
        raise DartboardError("data.symbols=each makes a run per symbol, and only `dartboard run` takes it.")
    for code in symbols if isinstance(symbols, list) else [symbols]:
        if isinstance(code, int | float) and not (isinstance(code, int) and code >= 100_000):
            raise DartboardError(
                f"data.symbols has the number {code}. YAML reads a code such as 000660 as 432: "
                "write all six characters, in quotes."
            )
    if symbols is not None and not isinstance(symbols, list):
        symbols = (
            str(symbols) if Path(str(symbols)).suffix in _LISTS or Path(str(symbols)).is_file() else [symbols]
        )
    chosen = list(map(str, symbols)) if isinstance(symbols, list) else symbols
    return Data(**config["data"] | {"symbols": chosen, "tables": with_scores(config["data"].get("tables"))})


_LISTS = (".txt", ".csv", ".xlsx")


def dataset_axes(config: dict[str, Any]) -> list[str]:
    """Which of `label` and `features` the dataset uses."""
    return [axis for axis in ("label", "features") if accepts(config["dataset"]["_target_"], axis)]


def relevant_config(config: dict[str, Any]) -> dict[str, Any]:
    """The config, less the sections that a run of this dataset never reads."""
    unused = {"label", "features", "pretrain", "search", "launcher", "store_model", "mlflow"}
    unused -= set(dataset_axes(config))
    return {name: section for name, section in config.items() if name not in unused}


def flattened(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def samples_config(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that the samples depend on. Cells that agree on them share one build."""
    chosen = {name: config[name] for name in ("data", "dataset", *dataset_axes(config))}
    return chosen | {"rolling": config["scaling"] == "rolling"}


def build_samples(config: dict[str, Any], data: Data, name: str = "") -> Samples:
    """All samples, those whose target is not known yet included."""
    from dartboard.core.samples import build  # Here, since the stages that only read data need no sklearn.

    options = {key: value for key, value in config["dataset"].items() if key != "_target_"}
    options |= {axis: config[axis] for axis in dataset_axes(config)}
    if not takes_any(config["dataset"]):
        for key in sorted(options.keys() - {"label", "features", *parameters(config["dataset"])}):
            if not key.startswith("_"):
                raise DartboardError(no_setting(f"dataset.{key}", key, parameters(config["dataset"])))
    samples = build(name, locate(config["dataset"]["_target_"]), data, instantiate(options))
    return rolling_scaled(samples) if config["scaling"] == "rolling" else samples


def build_model(config: dict[str, Any]) -> Any:
    """The estimator, with the cell's seed in every `random_state` that the config leaves unset."""
    from dartboard.core.evaluation import seeded

    settings = {name: value for name, value in config["model"].items() if name != TUNED_UNTIL}
    return seeded(instantiate(settings), config["seed"])
