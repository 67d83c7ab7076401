"""Hydra's composition, borrowed for a moment: an app or notebook that uses Hydra finds it as it left it."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dartboard.errors import DartboardError, suggestion
from dartboard.experiment.overrides import Override, typed
from dartboard.workspace import conf_folders, conf_path

OPTIONAL = {"experiment", "launcher", "search"}
_folders: ContextVar[Sequence[Path]] = ContextVar("folders", default=())
_borrowing = threading.RLock()


def _conf(name: str) -> str:
    """No lambda, since Hydra's launchers pickle every resolver."""
    return str(conf_path(name, _folders.get()))


OmegaConf.register_new_resolver("conf", _conf, replace=True)


class DartboardSearchPath(SearchPathPlugin):
    """Adds the folders after the first. It does nothing unless a `Loader` is composing."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in _folders.get()[1:]:
            search_path.append("dartboard", f"file://{folder}")


class Loader:
    """Composes from one search path: that of the `--config-*` flags and `hydra.searchpath` in `places`."""

    def __init__(self, places: Sequence[Override]) -> None:
        given = {place.key: place.value for place in places}
        self.name = given.get("--config-name", "config").removesuffix(".yaml")
        self.folders = conf_folders(given.get("--config-path"), given.get("--config-dir"))
        self._searchpath = [typed(key, value) for key, value in given.items() if key == "hydra.searchpath"]
        self._options: dict[tuple[str, ObjectType], list[str]] = {}
        self._composed: dict[tuple[tuple[str, ...], RunMode], dict[str, Any]] = {}

    def options(self, group: str, kind: ObjectType = ObjectType.CONFIG) -> list[str]:
        """The names that a config group offers, or the groups within it."""
        if (group, kind) not in self._options:
            with self._hydra() as hydra:
                self._options[group, kind] = hydra.get_group_options(group, kind, self.name, self._searchpath)
        return self._options[group, kind]

    def is_group(self, name: str) -> bool:
        return "." not in name and name in self.options("", ObjectType.GROUP)

    @cached_property
    def written(self) -> str:
        """The text of every config in the folders."""
        return "\n".join(f.read_text("utf-8", "replace") for d in self.folders for f in d.rglob("*.yaml"))

    def compose(self, groups: Sequence[Override], mode: RunMode = RunMode.RUN) -> dict[str, Any]:
        """The config with its `hydra` section, unresolved. It is remembered, so copy it before any change."""
        if (key := (tuple(group.text for group in groups), mode)) not in self._composed:
            with self._hydra(groups) as hydra:
                composed = hydra.load_configuration(self.name, self._arguments(groups), mode)
            config: Any = OmegaConf.to_container(composed, enum_to_str=True)
            self._composed[key] = config
        return self._composed[key]

    def defaults(self, groups: Sequence[Override]) -> list[Any]:
        """Hydra's defaults list: each config that is merged, in order."""
        with self._hydra(groups) as hydra:
            return hydra.compute_defaults_list(self.name, self._arguments(groups), RunMode.RUN).defaults

    def resolve(self, config: dict[str, Any], cache: dict[str, Any], whole: bool = False) -> dict[str, Any]:
        """With interpolations filled in. `cache` keeps `${now:}` the same from one call to the next.

        `whole` keeps the `hydra` section, and leaves a missing value as `???`.
        """
        job = {name: section for name, section in config.items() if whole or name != "hydra"}
        texts = {name: repr(section) for name, section in job.items()}
        if not (pending := [name for name, text in texts.items() if "${" in text or "???" in text]):
            return job
        # Hydra's own `${hydra:}` would read the config of whichever app is running.
        node = OmegaConf.create(_own_hydra(config) if any("hydra" in texts[n] for n in pending) else job)
        OmegaConf.get_cache(node).update(cache)
        token = _folders.set(self.folders)
        try:
            if whole:
                OmegaConf.resolve(node)
            for name in job if whole else pending:
                job[name] = section = node[name]
                if OmegaConf.is_config(section):
                    job[name] = OmegaConf.to_container(section, resolve=True, throw_on_missing=not whole)
        except OmegaConfBaseException as error:
            raise DartboardError(f"{error.full_key or name}: {str(error).splitlines()[0]}") from None
        finally:
            _folders.reset(token)
        cache.update(OmegaConf.get_cache(node))
        return job

    def _arguments(self, groups: Sequence[Override]) -> list[str]:
        """As Hydra wants them: no `+` on a group that the defaults list has, and `~` for null."""
        plain = all(not group.prefix and group.value is not None for group in groups)
        listed = {} if plain else self.compose([], RunMode.MULTIRUN)["hydra"]["runtime"]["choices"]
        arguments = list(self._searchpath)
        for group in groups:
            if group.key.startswith("hydra."):
                arguments.append(group.text)
            elif group.value is not None:  # A name may be Korean, or a number.
                name = group.value if isinstance(group.value, list) else str(group.value)
                prefix = (
                    "" if group.key in listed and group.prefix != "~" else group.prefix.replace("++", "+")
                )
                arguments.append(prefix + typed(group.key, name))
            elif listed.get(group.key, group.key not in OPTIONAL):
                arguments.append(f"~{group.key}")
        return arguments

    @contextmanager
    def _hydra(self, groups: Sequence[Override] = ()) -> Iterator[ConfigLoader]:
        Plugins.instance().register(DartboardSearchPath)
        store, running = ConfigStore.instance(), GlobalHydra.instance()
        with _borrowing, ExitStack() as afterwards:
            afterwards.callback(_folders.reset, _folders.set(self.folders))
            for holder, name, ours in (
                (running, "hydra", None),
                (VersionBase.instance(), "version_base", None),
                (JobRuntime(), "conf", OmegaConf.create()),
                # An app's schema of the same name would be forced on our config.
                (store, "repo", {k: v for k, v in store.repo.items() if k != f"{self.name}.yaml"}),
            ):
                afterwards.callback(setattr, holder, name, getattr(holder, name))
                setattr(holder, name, ours)
            initialize_config_dir(str(self.folders[0]), "dartboard", version_base="1.3")
            try:
                yield running.config_loader()
            except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
                for group in groups:
                    self._check(group)
                cause = str(error).split("\n\nConfig search path")[0].strip() or error.__cause__
                raise DartboardError(f"The config cannot be composed: {cause}") from None

    def _check(self, choice: Override) -> None:
        """Refuse a name that its group does not offer."""
        group = choice.key.partition("@")[0]
        for value in choice.value if isinstance(choice.value, list) else [choice.value]:
            folder, _, name = f"{group}/{value}".rpartition("/")
            if value is not None and not group.startswith("hydra.") and name not in self.options(folder):
                hint = suggestion(name, self.options(folder) or self.options(folder.partition("/")[0]))
                raise DartboardError(f"There is no {group} named {value}. {hint}")


def _own_hydra(node: Any) -> Any:
    if isinstance(node, dict):
        return {name: _own_hydra(item) for name, item in node.items()}
    if isinstance(node, list):
        return list(map(_own_hydra, node))
    return re.sub(r"\$\{\s*hydra\s*:\s*", "${hydra.", node) if isinstance(node, str) else node
