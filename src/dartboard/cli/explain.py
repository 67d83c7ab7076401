"""`dartboard explain`: why a run works, or a table of factors with no model."""

import argparse
from pathlib import Path

from dartboard.cli.overrides import parse_arguments, shown
from dartboard.errors import DartboardError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard explain",
        description="Given a RUN, show what its score is made of and where it works, on test rows, and log "
        "that to the run. Given a dataset's settings instead, measure each factor with no model.",
        epilog="examples: dartboard explain 3f2a; dartboard explain dataset=winner_loser features=alpha158",
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="RUN | key=value", help="a run's id, its start or a model URI")
    add("--horizons", type=numbers, metavar="N,N", help="of the decay, in bars (default: 1,5,10,20,60)")
    add("--out", type=Path, metavar="DIR", help="write the tables here (default for factors: factors)")
    add = parser.add_argument_group("for a RUN").add_argument
    add(
        "--parts",
        type=_words,
        metavar="A,B",
        help="of score, factors, segments, exposures, importance, words",
    )
    add(
        "--show",
        type=_words,
        metavar="ID,ID",
        help="test samples whose words to mark, such as receipt numbers",
    )
    add("--folds", type=int, metavar="N", help="folds to examine (default: 12, or 1 of a transformer)")
    add(
        "--rows",
        type=int,
        metavar="N",
        help="test rows to shuffle, or texts to weigh (default: by their cost)",
    )
    arguments = parse_arguments(parser, argv)
    runs = [word for word in arguments.overrides if "=" not in word and not word.startswith("~")]
    if not arguments.overrides or (runs and len(arguments.overrides) > 1):
        raise DartboardError("Give one RUN, or else settings such as dataset=winner_loser data.prices=FILE.")
    given = {
        name: value
        for name in ("parts", "show", "folds", "rows")
        if (value := vars(arguments)[name]) is not None
    }
    if given and not runs:
        raise DartboardError(f"--{next(iter(given))} is for a RUN. A factor table has no model.")
    if not runs and shown(arguments):
        return 0

    from rich.console import Console

    from dartboard.core.explaining import Options
    from dartboard.experiment.explaining import explain_factors, explain_run
    from dartboard.report.explanation.files import write_explanation
    from dartboard.report.explanation.findings import print_explanation

    options = Options(**given, **({"horizons": arguments.horizons} if arguments.horizons else {}))
    with Console(stderr=True).status("Reading data") as status:
        if runs:
            run_id, found = explain_run(runs[0], options, status.update)
        else:
            found = explain_factors(arguments.overrides, options)
    print_explanation(found)
    if runs:
        print(f"\nThe tables are logged to run {run_id}. `dartboard report` shows them.")
    if out := arguments.out or (None if runs else Path("factors")):
        write_explanation(found, out)
        print(f"\nWrote {', '.join(f'{name}.csv' for name in found.tables)} and the plots to {out}.")
    return 0


def numbers(text: str) -> list[int]:
    return [int(word) for word in _words(text)]


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]
