"""`dartboard pretrain`: masked-language-model training on the user's own filings or news."""

import argparse
import sys

from dartboard.cli.overrides import parse_arguments, shown
from dartboard.shell import quoted


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard pretrain",
        description="Pretrain an encoder on data.texts and data.filings. An interrupted run resumes.",
        epilog="examples:\n"
        "  dartboard pretrain data.texts=news.csv pretrain.end=2021-12-31 pretrain.out=checkpoints/news\n"
        "  dartboard pretrain model=kobert data.filings=list.csv\n"
        "  dartboard pretrain model=kb_albert pretrain.scratch=true data.filings=list.csv\n\n"
        "The model is albert_mini unless you name another. conf/pretrain/default.yaml lists the settings.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument("--force", action="store_true", help="replace another checkpoint at pretrain.out")
    if shown(options := parse_arguments(parser, argv), ["model=albert_mini"]):
        return 0

    from dartboard.experiment.pretrain import pretrain
    from dartboard.models.protocol import epoch_listener

    token = epoch_listener.set(
        lambda done, loss: print(f"round {done + 1}: loss {loss:.3f}", file=sys.stderr)
    )
    try:
        checkpoint = pretrain(options.overrides, options.force)
    finally:
        epoch_listener.reset(token)
    notes = checkpoint.notes
    dates = f"up to {notes['corpus_end']}" if notes["corpus_end"] else "undated, so unfit for dated tests"
    kind = "simulated texts" if notes["simulated"] else "texts"
    print(
        f"{checkpoint.name}: {notes['n_texts']:,} {kind}, {dates}. "
        f"Held-out loss {notes['valid_loss']:.3f}.\n"
        f"Use it with {quoted([f'model.checkpoint={checkpoint.name}'])}"
    )
    return 0
