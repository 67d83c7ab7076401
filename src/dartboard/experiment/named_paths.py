"""The files and folders that a config names, such as a checkpoint."""

import os
from collections.abc import Iterator
from typing import Any


def named_paths(node: Any, key: str = "") -> Iterator[str]:
    if isinstance(node, dict):
        for name, item in node.items():
            yield from named_paths(item, name)
    elif isinstance(node, list):
        for item in node:
            yield from named_paths(item)
    elif isinstance(node, str) and node.strip("/\\."):
        like_a_path = key == "checkpoint" or set(node) & set("/\\.")
        if like_a_path and os.path.exists(os.path.expanduser(node)):  # noqa: PTH110, PTH111  Path raises on long text.
            yield node


def replaced(node: Any, texts: dict[str, str]) -> Any:
    if isinstance(node, dict):
        return {name: replaced(item, texts) for name, item in node.items()}
    if isinstance(node, list):
        return [replaced(item, texts) for item in node]
    return texts.get(node, node) if isinstance(node, str) else node
