"""Sharing this machine's GPUs out among a sweep's processes, without importing torch."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

VISIBLE = "CUDA_VISIBLE_DEVICES"


def gpu_shares(count: int, models: Iterable[Mapping[str, Any]] = ()) -> list[dict[str, str]]:
    """For each of `count` processes, the environment in which it sees only its own GPUs.

    They are dealt out in turn, as many at a time as any of the models' configs asks for. Where a config names
    its devices or takes them all, every process sees every GPU.
    """
    asked = [own.get("devices", 1) for model in models if isinstance(own := model.get("trainer"), Mapping)]
    if all(type(devices) is int and devices > 0 for devices in asked):
        gpus, each = _gpus(), max(asked, default=1)
        shares = [",".join(gpus[first : first + each]) for first in range(0, len(gpus) - each + 1, each)]
        if len(shares) > 1:
            return [{VISIBLE: shares[number % len(shares)]} for number in range(count)]
    return [{}] * count


def _gpus() -> list[str]:
    """Those that the user has left visible, or else all that NVIDIA's driver lists."""
    if VISIBLE in os.environ:
        return os.environ[VISIBLE].replace(",", " ").split()
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []
