"""What a cell does first on another machine, whichever launcher took it there."""

import os
import sys
from functools import cache
from pathlib import Path

from dartboard.errors import DartboardError
from dartboard.experiment.fingerprint import library_versions
from dartboard.experiment.reach import package_digest

MAX_AT_ONCE = 512
"""The driver holds a thread and an open lock file for each cell in flight."""


@cache
def installation() -> dict[str, str]:
    return library_versions() | {"dartboard's code": package_digest()[:8]}


def prepare_node(drivers: dict[str, str], code: Path) -> None:
    """Refuse an installation other than the driver's, which the cell's fingerprint describes."""
    for name, wanted in drivers.items():
        found = installation().get(name, "missing")
        if found.partition("+")[0] != wanted.partition("+")[0]:  # A build for CUDA may serve one for CPUs.
            raise DartboardError(
                f"{name} is {found} on the node {os.uname().nodename}, and {wanted} on the driver. "
                "Install the same on both."
            )
    if str(code) not in sys.path:
        sys.path.insert(0, str(code))
