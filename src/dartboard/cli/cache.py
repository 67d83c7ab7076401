"""`dartboard cache`: what the cache holds, and a way to empty it."""

import argparse


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard cache", description="Show the cache's size, or clear it."
    )
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    clear = parser.parse_args(argv).action == "clear"

    from dartboard.storage import cache_folder, cached_files

    files = cached_files()
    size = sum(file.stat().st_size for file in files)
    for file in files if clear else []:
        file.unlink(missing_ok=True)
    print(
        f"{'Cleared' if clear else 'Cached:'} {len(files):,} files, {size / 1e6:,.1f} MB, in {cache_folder()}"
    )
    return 0
