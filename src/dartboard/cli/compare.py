"""`dartboard compare`: a paired comparison of tracked runs, and their blend."""

import argparse
import sys


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard compare",
        description="Compare tracked runs pair by pair, on the test samples that they share.",
        epilog="example: dartboard compare 3f9c models:/winners@champion --blend",
    )
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="a run's id, its start, or a model's URI")
    add("--blend", action="store_true", help="also track their average, as a new row and a new try")
    add("--weights", type=numbers, metavar="A,B", help="of the runs in the blend (default: equal)")
    add("--name", help="what to call the blend")
    options = parser.parse_intermixed_args(argv)
    if (options.weights or options.name) and not options.blend:
        parser.error("--weights and --name go with --blend")
    if len(options.runs) < 2:
        parser.error("give two or more runs")

    from dartboard.experiment.comparing import compare_runs
    from dartboard.experiment.scoring import blend_runs

    if not options.blend:
        print(compare_runs(options.runs))
        return 0
    judged = blend_runs(options.runs, options.weights, options.name)
    [record] = judged.records
    print(compare_runs([*options.runs, record.run_id]), f"The blend is run {record.run_id}.", sep="\n\n")
    for note in judged.notes:
        print(note, file=sys.stderr)
    return 0


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]
