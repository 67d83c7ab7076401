"""`dartboard predict`: score new data with a run's model."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from dartboard.errors import DartboardError

if TYPE_CHECKING:
    import polars as pl

SHOWN = 20


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard predict",
        description="Score new bars, filings or texts with a run's model, prepared as in training.",
        epilog="example: dartboard predict 3f9c filings.csv data.prices=prices.csv --out scores.csv",
    )
    parser.add_argument(
        "run_id", metavar="RUN_ID", help="a run's id, its start, models:/NAME@ALIAS or forward/NAME"
    )
    parser.add_argument("file", metavar="FILE", help="a file or folder of the kind that the run trained on")
    parser.add_argument(
        "overrides", nargs="*", metavar="data.key=value", help="other files; how to read them"
    )
    parser.add_argument("--refit", action="store_true", help="first train on all of the run's labelled data")
    parser.add_argument("--since", metavar="DATE", help="predict from this date; earlier rows are history")
    parser.add_argument("--out", type=Path, help="a .csv or .parquet file (default: standard output)")
    parser.add_argument("--overwrite", action="store_true", help="replace the --out file if there is one")
    options = parser.parse_intermixed_args(argv)
    if options.out is not None:
        _check_out(options.out, [options.file, *(text.partition("=")[2] for text in options.overrides)])
        if options.out.exists() and not options.overwrite:
            raise DartboardError(f"--out {options.out} exists. Choose another name, or pass --overwrite.")

    from dartboard.forward.serving import predict
    from dartboard.spreadsheets import csv_bytes

    predicted = predict(
        options.run_id, options.file, options.overrides, refit=options.refit, since=options.since
    )
    if options.out is not None:
        _write(predicted.table, options.out)
        print(f"Wrote {predicted.table.height:,} predictions to {options.out}.")
    elif sys.stdout.isatty():
        _show(predicted.table)
    else:
        sys.stdout.buffer.write(csv_bytes(predicted.table))
    for note in predicted.notes:
        print(note, file=sys.stderr)
    return 0


def _check_out(out: Path, inputs: list[str]) -> None:
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise DartboardError(f"--out {out}: give a name that ends in .csv or .parquet.")
    if any(out.resolve() == Path(name).expanduser().resolve() for name in inputs):
        raise DartboardError(f"--out {out} is one of the inputs. Choose another name.")


def _write(table: pl.DataFrame, out: Path) -> None:
    from dartboard.data.stored import write_table
    from dartboard.spreadsheets import csv_bytes
    from dartboard.storage import atomic

    if out.suffix.lower() == ".parquet":
        write_table(table, out)
        return
    with atomic(out) as partial:
        partial.write_bytes(csv_bytes(table))


def _show(table: pl.DataFrame) -> None:
    import polars as pl

    shown = table.tail(SHOWN).drop("in_training_period", "sample_id", strict=False)
    shown = shown.with_columns(pl.col(pl.String).str.replace_all(r"\p{Cc}", " "))
    with pl.Config(
        tbl_rows=SHOWN,
        tbl_cols=12,
        float_precision=4,
        tbl_formatting="NOTHING",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(shown)
    if table.height > SHOWN:
        print(f"The last {SHOWN} of {table.height:,} rows. --out FILE saves them all.")
