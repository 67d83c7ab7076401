"""`dartboard ui`: MLflow's UI on the tracked runs, on loopback."""

import argparse
import os
import sys
import webbrowser
from contextlib import suppress

from dartboard.tracking.store import UI_PORT


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard ui", description="Serve MLflow's UI on 127.0.0.1, and open its table of runs."
    )
    parser.add_argument("--port", type=int, default=UI_PORT, help=f"default: {UI_PORT}")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    options = parser.parse_args(argv)

    from dartboard.tracking import Tracker
    from dartboard.tracking.server import HOST, listen, serve
    from dartboard.tracking.view import save_views

    tracker = Tracker()
    path = save_views(tracker)
    if tracker.uri.startswith("http"):
        print(f"The runs are on your MLflow server: {tracker.ui_address}{path}")
        return 0
    with listen(options.port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{HOST}:{listener.getsockname()[1]}{path}"
        print(f"Open {address} (Ctrl-C stops the server)", flush=True)
        if _on_a_desktop() and not options.no_browser:
            webbrowser.open(address)
        serve(listener, tracker.uri, path)
    return 0


def _on_a_desktop() -> bool:
    """Elsewhere a text browser would take over the terminal."""
    windows = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
    return windows and sys.stdout.isatty()
