"""MLflow's UI on loopback. It is served by this very process, so that nothing can be left running."""

import json
import os
import socket
import warnings
from typing import Any

from dartboard.errors import DartboardError
from dartboard.storage import state_folder

HOST = "127.0.0.1"
_PORT_FILE = "ui_port"
_FIRST_VISIT = """<script>
localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
if (!location.hash) location.replace(%s);
</script>"""
"""The UI keeps these in the browser. Unset, it turns to its GenAI mode, and a chat covers half the table."""


def last_port() -> int | None:
    """The port that `dartboard ui` last had in this workspace."""
    file = state_folder() / _PORT_FILE
    return int(text) if file.is_file() and (text := file.read_bytes()).isdigit() else None


def listen(port: int) -> socket.socket:
    """A browser can connect from now on, and is answered once `serve` is called."""
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError):
        raise DartboardError(
            f"Port {port} is taken or not allowed. Stop what uses it, or choose another with --port."
        ) from None
    (state_folder() / _PORT_FILE).write_bytes(b"%d" % listener.getsockname()[1])
    return listener


def serve(listener: socket.socket, uri: str, landing: str) -> None:
    """Until Ctrl-C. The bare address leads to the path `landing`."""
    os.environ |= {"MLFLOW_TRACKING_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    import uvicorn
    from flask import request
    from mlflow.server import app as pages

    @pages.before_request
    def unconditional() -> None:
        """A browser may hold the page as plain `mlflow server` gave it on this port."""
        if request.path == "/":
            for header in ("HTTP_IF_NONE_MATCH", "HTTP_IF_MODIFIED_SINCE"):
                request.environ.pop(header, None)

    @pages.after_request
    def prepared(response: Any) -> Any:
        if request.path == "/" and response.status_code == 200:
            response.direct_passthrough = False
            script = _FIRST_VISIT % json.dumps(landing)
            response.set_data(response.get_data().replace(b"<head>", f"<head>{script}".encode(), 1))
            response.headers["Cache-Control"] = "no-store"
        return response

    with warnings.catch_warnings(action="ignore"):  # Of what MLflow itself imports.
        from mlflow.server.fastapi_app import app

    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
