"""Objects from config, with `_target_`s that may live in the user's own workspace."""

import inspect
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import hydra.utils
from hydra.errors import InstantiationException

from dartboard.errors import DartboardError


def locate(target: str) -> Any:
    """The object that a dotted name stands for. Hydra's `get_object` would also log each failure."""
    _see_workspace()
    try:
        found = import_module((parts := target.split("."))[0])
        for part in parts[1:]:
            unloaded = hasattr(found, "__path__") and not hasattr(found, part)
            found = import_module(f"{found.__name__}.{part}") if unloaded else getattr(found, part)
    except Exception as error:  # Importing runs the user's own code.
        raise DartboardError(f"{target} cannot be imported: {error}") from None
    return found


def instantiate(node: dict[str, Any]) -> Any:
    _see_workspace()
    try:
        return hydra.utils.instantiate(node, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        if isinstance(cause, DartboardError):
            raise cause from None
        raise DartboardError(f"{node.get('_target_')} cannot be set up: {cause}") from None


def accepts(target: str, parameter: str) -> bool:
    return parameter in inspect.signature(locate(target)).parameters


def parameters(node: dict[str, Any]) -> list[str]:
    """The settings that the node's target names, so that `model.tol=0.01` needs no `+`."""
    if "_target_" not in node:
        return []
    given = ("data", "label", "features", "known_at", "label_end")
    return [p.name for p in _signature(node) if p.kind is not p.VAR_KEYWORD and p.name not in given]


def takes_any(node: dict[str, Any]) -> bool:
    """Whether the node's target has `**kwargs`."""
    return any(p.kind is p.VAR_KEYWORD for p in _signature(node))


def _signature(node: dict[str, Any]) -> Iterable[inspect.Parameter]:
    return inspect.signature(locate(node["_target_"])).parameters.values()


def _see_workspace() -> None:
    sys.path.extend(str(folder) for folder in (Path.cwd() / "src", Path.cwd()) if str(folder) not in sys.path)
