"""Objects from config, with `_target_`s that may live in the user's own workspace."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra.utils
from hydra.errors import InstantiationException

from dartboard.errors import DartboardError


def locate(target: str) -> Callable[..., Any]:
    _see_workspace()
    try:
        return hydra.utils._locate(target)
    except (ImportError, ValueError) as error:
        raise DartboardError(f"_target_ {target} cannot be imported: {error.__cause__ or error}") from None


def instantiate(node: dict[str, Any]) -> Any:
    _see_workspace()
    try:
        return hydra.utils.instantiate(node, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        if isinstance(cause, DartboardError):
            raise cause from None
        raise DartboardError(f"{node.get('_target_')} cannot be set up: {cause}") from None


def targets_in(node: Any) -> list[str]:
    """Every `_target_` in a config, at any depth."""
    if isinstance(node, dict):
        return ([node["_target_"]] if "_target_" in node else []) + targets_in(list(node.values()))
    return [target for item in node for target in targets_in(item)] if isinstance(node, list) else []


def accepts(target: str, parameter: str) -> bool:
    return parameter in inspect.signature(locate(target)).parameters


def _see_workspace() -> None:
    sys.path.extend(str(folder) for folder in (Path.cwd() / "src", Path.cwd()) if str(folder) not in sys.path)
