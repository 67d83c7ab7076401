import subprocess
import sys

import pytest
from shells import shell

from dartboard.cli import COMMANDS, main
from dartboard.cli.completion import complete
from dartboard.storage import cache_folder, cached


def test_help_loads_no_heavy_library():
    script = (
        "import contextlib, sys, dartboard.cli as cli\n"
        "for name in ['help', *cli.COMMANDS]:\n"
        "    with contextlib.suppress(SystemExit): cli.main([name, '--help'])\n"
        "print('loaded', sorted({'torch', 'mlflow', 'sklearn', 'hydra'} & set(sys.modules)))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.endswith("loaded []\n")
    assert all(f"usage: dartboard {name}" in output for name in COMMANDS)


def test_a_mistyped_command_suggests_the_right_one(capsys):
    assert main(["reprot"]) == 2
    assert "Did you mean report?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("dartboard ru", ["run "]),
        ("dartboard run model=logreg_l", ["logreg_l1", "logreg_l2"]),
        ("dartboard run -m validation=wfv,rw", ["wfv,rwfv"]),
        ("dartboard run data.pri", ["data.prices="]),
        ("dartboard run validation=rwfv validation.st", ["validation.start=", "validation.step="]),
        ("dartboard run data.prices=", []),
        ("dartboard tune --config-d", ["--config-dir "]),
        ("dartboard run +model@model.estimator=gau", ["gaussian_nb"]),
    ],
)
def test_completion(line, expected):
    assert complete(line) == expected


def test_the_completion_script_works_in_bash():
    script = (
        'eval "$(dartboard completion)"; COMP_LINE="dartboard run dataset=dir"; COMP_POINT=25; _dartboard'
    )
    assert shell(script + '; echo "${COMPREPLY[@]}"') == "direction\n"


def test_the_cache_is_keyed_by_content_and_clearing_it_spares_other_files():
    assert [cached("kind", key, lambda n=n: n) for n, key in enumerate([["가"], ["가"], ["나"]])] == [0, 0, 2]
    (cache_folder() / "kind" / "mine.txt").touch()
    assert main(["cache", "clear"]) == 0
    assert cached("kind", ["가"], lambda: "again") == "again"
    assert (cache_folder() / "kind" / "mine.txt").exists()
