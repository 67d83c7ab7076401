"""A stored model as MLflow loads and serves it: a frame of raw rows in, a frame of predictions out."""

from __future__ import annotations

import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dartboard.errors import DartboardError
from dartboard.experiment.shipping.model import StoredModel
from dartboard.experiment.shipping.recipe import Recipe
from dartboard.features.inputs import FUNDAMENTALS, PRICES
from dartboard.tracking.models import bad_request

if TYPE_CHECKING:
    import pandas as pd

# MLflow would read 20240102 as nanoseconds, so times go to the readers as they come.
_KEYS = {"symbol": "string", "time": "any"}
COLUMNS = {
    "texts": {"text": "string"},
    "filings": _KEYS | dict.fromkeys(("filing_id", "company", "title", "category", "body"), "string"),
    "prices": _KEYS
    | dict.fromkeys((*PRICES, "value", "market_cap", "shares", "adj_close", "base_price"), "double"),
    "fundamentals": _KEYS | dict.fromkeys(FUNDAMENTALS, "double") | {"period_end": "datetime"},
}
"""Of each table. A model's samples come from the first of these that its dataset reads."""
_REQUIRED = {"texts": ["text"], "filings": [*_KEYS, "title"], "prices": [*_KEYS, "close"]}


def input_columns(recipe: Recipe) -> tuple[dict[str, str], list[str]]:
    """The columns and types that a model takes, and the names of those it must have.

    Several tables come stacked in one frame, whose column `table` says which of them each row belongs to.
    """
    columns: dict[str, str] = {}
    for table in recipe.all_tables:
        for name, kind in _columns(recipe, table).items():
            columns[name] = kind if columns.get(name, kind) == kind else "any"
    if len(recipe.all_tables) > 1:
        return {"table": "string"} | columns, ["table"]
    return columns, _REQUIRED.get(recipe.tables[0], [])


def _columns(recipe: Recipe, table: str) -> dict[str, str]:
    if (own := recipe.own.get(table)) is None:
        return COLUMNS[table]
    values = {
        name: "double" if categories is None else "string" for name, categories in own["columns"].items()
    }
    keys = {key: COLUMNS["fundamentals"][key] for key in own["keys"]}
    return (COLUMNS[table] if table in recipe.tables else keys) | values


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self.model = StoredModel(folder)

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return self._predict(model_input, (params or {}).get("since"))
        except DartboardError as error:
            raise bad_request(str(error)) from None

    def _predict(self, model_input: pd.DataFrame, since: str | None) -> pd.DataFrame:
        """The rows go through the file readers, to be checked, sorted and spelled as a file's would be."""
        recipe = self.model.recipe
        tables = recipe.all_tables
        settings: dict[str, Any] = {"text_column": None, "date_format": None, "tables": {}}
        if len(tables) > 1 and set(model_input["table"]) != set(tables):
            raise DartboardError(
                f"The column `table` must name rows of each of {', '.join(tables)}, and no other."
            )
        with tempfile.TemporaryDirectory() as folder:
            for table in tables:
                rows = model_input[model_input["table"] == table] if len(tables) > 1 else model_input
                rows = rows[[name for name in _columns(recipe, table) if name in rows]]
                blank = {*rows.columns[rows.isna().all()]} - {*recipe.own.get(table, {}).get("columns", ())}
                rows, own = rows.drop(columns=list(blank)), table not in recipe.tables
                if (
                    own and "time" in rows
                ):  # Their lag is the training table's, whatever these few dates suggest.
                    rows = rows.rename(columns={"time": "published"})
                rows.to_parquet(file := Path(folder, f"{table}.parquet"), index=False)
                (settings["tables"] if own else settings)[table] = file
            predicted = self.model.predict(settings, since)
        for note in predicted.notes:
            logging.getLogger("dartboard").info(note)
        return predicted.table.to_pandas()


def _load_pyfunc(folder: str) -> ServedModel:
    return ServedModel(Path(folder))
