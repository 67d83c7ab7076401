"""`dartboard cache`: what the cache holds, and a way to empty it."""

import argparse
from collections import defaultdict
from contextlib import suppress


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard cache", description="Show the cache's size, or clear it."
    )
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    clear = parser.parse_args(argv).action == "clear"

    from dartboard.storage import cache_folder, cached_files

    kinds = defaultdict(list)
    for file in cached_files():
        with suppress(FileNotFoundError):  # A running sweep may have dropped it.
            kinds[file.parent.name].append(file.stat().st_size)
            if clear:
                file.unlink()
    whole = [size for sizes in kinds.values() for size in sizes]
    print(f"{'Cleared' if clear else 'Cached:'} {_amount(whole)}, in {cache_folder()}")
    for kind in [] if clear else sorted(kinds):
        print(f"  {kind}: {_amount(kinds[kind])}")
    return 0


def _amount(sizes: list[int]) -> str:
    return f"{len(sizes):,} files, {sum(sizes) / 1e6:,.1f} MB"
