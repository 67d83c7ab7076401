"""Forward tests: predictions that are recorded before their outcomes, and judged as those arrive."""

from dartboard.forward.checks import NotReady
from dartboard.forward.record import Altered
from dartboard.forward.showing import Shown, show
from dartboard.forward.starting import start
from dartboard.forward.updating import update

__all__ = ["Altered", "NotReady", "Shown", "show", "start", "update"]
