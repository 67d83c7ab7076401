"""The `dartboard` command. Each subcommand is a module with a `main`, imported only when it is asked for."""

import atexit
import gc
import os
import sys
from difflib import get_close_matches
from importlib import import_module

from dartboard import GC_THRESHOLD
from dartboard.errors import DartboardError, is_full_disk
from dartboard.shell import print_any_text

COMMANDS = {
    "init": "make a workspace with git, DVC, configs and the pipeline",
    "run": "train and score a cell, or with -m a grid of them",
    "score": "judge, backtest and track predictions made elsewhere",
    "compare": "compare tracked runs pair by pair, or blend them",
    "backtest": "trade a run's predictions on other terms, with no new fit",
    "tune": "search a model's settings on data before the test period",
    "audit": "check a cell for leakage",
    "explain": "show why a run works, or measure factors with no model",
    "report": "write the leaderboard and its HTML page",
    "ui": "open MLflow's UI on the tracked runs",
    "predict": "score new data with a run's model",
    "forward": "record predictions before their outcomes, and judge them as those arrive",
    "pretrain": "train a masked language model on your own texts",
    "inspect": "show how a file is read, and what is wrong in it",
    "fetch": "download from DART, KRX or Upbit",
    "study": "describe plunges, labels, events or turnover",
    "cache": "show or clear the cache",
    "stage": "run one stage of the DVC pipeline",
    "completion": "print the tab completion script for bash",
}


def main(argv: list[str] | None = None) -> int:
    print_any_text()
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help", "help"):
        lines = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
        print(f"usage: dartboard COMMAND [--help] ...\n\nDoes this model beat throwing darts?\n\n{lines}")
        return 0
    if command == "--version":
        print(import_module("importlib.metadata").version("dartboard"))
        return 0
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Collecting all that the libraries made would take a second at the exit.
    try:
        if command not in COMMANDS:
            close = get_close_matches(command, COMMANDS, n=1)
            hint = f"Did you mean {close[0]}?" if close else "See dartboard --help."
            raise DartboardError(f"There is no command {command}. {hint}")
        return import_module(f"dartboard.cli.{command}").main(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if (line := _explained(error)) is None:
            raise
        print(f"error: {line}", file=sys.stderr)
        return getattr(error, "status", 2)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to go on.", file=sys.stderr)
        return 130


def _explained(error: Exception) -> str | None:
    """One line for a fault of the input or the machine. None for a bug, which keeps its traceback."""
    if isinstance(error, DartboardError):
        return str(error)
    file = getattr(error, "filename2", None) or getattr(error, "filename", None)
    if is_full_disk(error):
        return (
            f"There is no room to write {file or 'in this folder or the temporary one'}. Free some disk "
            "space, as with `dartboard cache clear`, and run the command again."
        )
    if isinstance(error, PermissionError) and file:
        return f"{file}: {error.strerror}. Close it if another program has it open, or check its rights."
    return str(error) if isinstance(error, OSError) else None
