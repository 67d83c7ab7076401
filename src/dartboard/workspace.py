"""Where configs and templates are: in the user's folder first, then in the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def templates() -> Path:
    """The folder that holds `conf/`, `params.yaml` and `dvc.yaml`: inside a wheel, or a checkout's root."""
    packaged = _PACKAGE / "templates"
    return packaged if packaged.is_dir() else _PACKAGE.parents[1]


def conf_folders() -> list[Path]:
    folders = dict.fromkeys([Path.cwd() / "conf", templates() / "conf"])
    return [folder for folder in folders if folder.is_dir()]


def conf_path(name: str) -> Path:
    """The workspace's `conf/<name>` if there is one, else the packaged one."""
    own = Path("conf", name)
    return own if own.exists() else templates() / own


def config_groups() -> dict[str, list[str]]:
    """The names that each config group offers."""
    groups: dict[str, set[str]] = {}
    for folder in conf_folders():
        for path in folder.glob("*/*.yaml"):
            groups.setdefault(path.parent.name, set()).add(path.stem)
    return {group: sorted(names) for group, names in sorted(groups.items()) if group != "lexicon"}
