"""The DVC stages that prepare data, and `params.yaml` as overrides. dvc.yaml names the same paths."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import polars as pl
import yaml
from omegaconf import OmegaConf

from dartboard.data.reading.filings import bodies_beside
from dartboard.data.reading.prices import OTHER
from dartboard.data.simulation import simulate
from dartboard.data.stored import write_table
from dartboard.datasets.source import MARKET_TABLES, READING_SETTINGS, TABLES, Data
from dartboard.errors import DartboardError
from dartboard.experiment.config import compose
from dartboard.experiment.inputs import flattened, load_data
from dartboard.experiment.named_paths import named_paths
from dartboard.experiment.overrides import typed
from dartboard.experiment.targets import instantiate
from dartboard.experiment.unread import table_of

DATA = Path("data")
SOURCES = (*TABLES, "symbols", "labels")
"""A source of any other name is a table of the user's own."""


@dataclass
class Params:
    """`params.yaml`, whose comments describe each section."""

    simulation: dict[str, Any] = field(default_factory=dict)
    downloads: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    pretrain: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    grid: dict[str, Any] | list[dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls) -> Params:
        try:
            # Not PyYAML, which takes 1e-3 for text.
            sections: Any = OmegaConf.to_container(OmegaConf.load("params.yaml"))
        except FileNotFoundError:
            raise DartboardError(
                "There is no params.yaml here. `dartboard init DIR` makes a workspace."
            ) from None
        except UnicodeDecodeError:
            raise DartboardError("params.yaml is not in UTF-8. Save it again in that encoding.") from None
        except yaml.YAMLError as error:
            raise DartboardError(f"params.yaml is not valid YAML: {error}") from None
        if not isinstance(sections, dict):
            raise DartboardError("params.yaml must hold sections, such as `sources:` and `grid:`.")
        params = cls(**{f.name: sections[f.name] for f in fields(cls) if sections.get(f.name)})
        for name, section in vars(params).items():
            if name != "grid":
                _pairs(section, name)
        params.simulation, params.data = _given(params.simulation), _given(params.data)
        params.labels = {
            rule: _given(_pairs(settings or {}, f"labels.{rule}")) for rule, settings in params.labels.items()
        }
        for name in params.sources.keys() - set(SOURCES):
            if close := get_close_matches(str(name), SOURCES, n=1, cutoff=0.8):
                raise DartboardError(
                    f"params.yaml: sources.{name} is not a table. Did you mean {close[0]}? "
                    "If it is one of your own, give it a name less like that."
                )
        params.data |= dict(flattened(params.data.pop("tables", None) or {}, "tables."))
        return params

    def sweeps(self) -> dict[str, dict[str, Any]]:
        """Each sweep's overrides by its name. Those that have none are sweep1, sweep2 and so on."""
        grid = self.grid
        if not (isinstance(grid, dict) and all(isinstance(sweep, dict | None) for sweep in grid.values())):
            grid = {
                f"sweep{n}": sweep for n, sweep in enumerate(grid if isinstance(grid, list) else [grid], 1)
            }
        sweeps = {}
        for name, sweep in grid.items():
            if sweep is not None:
                own = dict(_pairs(sweep, f"grid.{name}"))
                settings = _pairs(own.pop("settings", None) or {}, f"grid.{name}.settings")
                sweeps[str(name)] = own | dict(flattened(settings))
        return sweeps

    def table_overrides(self) -> list[str]:
        """Point a command at the ingested tables, which need no reading settings any more."""
        tables = {_setting(name): f"{DATA}/tables/{name}.parquet" for name in self.sources}
        return overrides(tables | {k: v for k, v in self.data.items() if k not in READING_SETTINGS}, "data.")

    def corpus_overrides(self) -> list[str]:
        """Those of `table_overrides` that pretraining reads."""
        if not self.sources.keys() & {"filings", "texts"}:
            return self.table_overrides()  # So that it asks for texts, and takes no simulated ones.
        tables = {text: table_of(text.partition("=")[0]) or "texts" for text in self.table_overrides()}
        return [text for text, table in tables.items() if table in ("filings", "texts")]

    def label_overrides(self, rule: str) -> list[str]:
        return [typed("label", rule), *overrides(self.labels.get(rule) or {}, "label.")]


def _pairs(section: Any, place: str) -> dict[str, Any]:
    if not isinstance(section, dict):
        raise DartboardError(f"params.yaml: {place} must hold `name: value` lines, not {section!r}.")
    return section


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    """A null holds a setting's place for `dvc exp run -S`, and leaves its value to conf/."""
    return {name: value for name, value in settings.items() if value is not None}


def _setting(source: str) -> str:
    return source if source in SOURCES else f"tables.{source}"


def overrides(settings: dict[str, Any], prefix: str = "") -> list[str]:
    return [typed(prefix + key, value) for key, value in settings.items()]


def simulate_market(params: Params) -> None:
    settings = compose(overrides(params.simulation, "data.simulation."))["data"]["simulation"]
    market = simulate(**{name: value for name, value in settings.items() if value is not None})
    for name in MARKET_TABLES:
        write_table(getattr(market, name), DATA / "simulated" / f"{name}.parquet", simulated=True)


def ingest(params: Params, name: str) -> None:
    """Store one source as a table in its standard form."""
    source = params.sources[name]
    settings = {key: value for key, value in params.data.items() if not key.startswith("tables.")}
    data = load_data(compose(overrides(settings | {"symbols": None, _setting(name): source}, "data.")))
    if name == "filings":
        _check_bodies(Path(source), data.settings.get("bodies"))
    table, notes = _standard(data, name)
    write_table(table, DATA / "tables" / f"{name}.parquet", simulated=data.simulated, **notes)
    print(f"{name}: {table.height:,} {'simulated ' if data.simulated else ''}rows")
    for reason, count in data.dropped.items():
        print(f"left out {count:,} {reason}")


def _standard(data: Data, name: str) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The table, and what its columns no longer show."""
    if name not in SOURCES:
        own = data.tables.as_written(name)
        return own.rows.cast({pl.selectors.enum(): pl.String}), {"lag_days": own.lag_days, "kind": own.kind}
    if name == "symbols":
        return pl.DataFrame({"symbol": data.symbols}), {}
    table = data.given_labels if name == "labels" else getattr(data, name)
    if name == "prices" and (headers := data.tables.price_headers()):
        try:
            others = data.tables.with_others(headers).select(
                "symbol", "time", pl.selectors.starts_with(OTHER)
            )
        except DartboardError as error:
            print(f"left out the columns that are no prices: {error}")
            return table, {}
        names = {own: bare for own in others.columns[2:] if (bare := own.removeprefix(OTHER)) not in table}
        others = others.select("symbol", "time", *(others[own].alias(bare) for own, bare in names.items()))
        table = table.join(others, on=["symbol", "time"], how="left", maintain_order="left")
    return table, {}


def _check_bodies(source: Path, bodies: str | None) -> None:
    for path in [Path(bodies)] if bodies else bodies_beside(source):
        if not _within(path, source):
            raise DartboardError(
                f"DVC would not see {path} change. Make sources.filings a folder with the list and bodies."
            )


def _within(path: str | Path, folder: str | Path) -> bool:
    return Path(path).absolute().is_relative_to(Path(folder).absolute())


def check_seen(settings: dict[str, Any], folders: Sequence[str]) -> None:
    """Refuse a file outside the `folders` that a stage depends on, since its results would go stale."""
    for text in named_paths(settings):
        if not any(_within(text, folder) for folder in folders):
            raise DartboardError(
                f"DVC would not see {text} change. List it under sources in params.yaml, or keep it in "
                f"{folders[0]}/."
            )


def label(params: Params) -> None:
    """Store each rule's labels for every filing, and how many of each label there are."""
    counts = {}
    for rule in params.labels if "filings" in params.sources else []:
        config = compose([*params.table_overrides(), *params.label_overrides(rule), "data.labels=null"])
        check_seen(config["data"], ["data/tables"])
        if config["data"]["symbols"] == "each":
            config["data"]["symbols"] = None
        data = load_data(config)
        labels = data.labels(instantiate(config["label"]))
        write_table(labels, labels_path(rule), simulated=data.simulated)
        counts[rule] = dict(
            labels["label"].cast(str).fill_null("none").value_counts().sort("label").iter_rows()
        )
        print(f"{rule}: " + ", ".join(f"{count:,} {name}" for name, count in counts[rule].items()))
    (DATA / "labels").mkdir(parents=True, exist_ok=True)
    (DATA / "labels" / "counts.json").write_bytes(json.dumps(counts, indent=1).encode())


def labels_path(rule: str) -> Path:
    return DATA / "labels" / f"{rule}.parquet"
