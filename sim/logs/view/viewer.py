"""Runs Rerun so that it reports to nobody and listens only on this machine."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from splatpilot.calib.errors import InputError

TIMELINE = "time"
LOOPBACK = "127.0.0.1"
NO_UPDATE_CHECK = {"app": "(app_options:(check_for_updates_on_startup:false))"}


@contextmanager
def private_home() -> Iterator[Path]:
    """Rerun has no switch for its analytics but a file, so it gets a folder of its own with that file in it.

    `rerun analytics disable` would write the same, but first queues a report of having been run.
    """
    with TemporaryDirectory(prefix="splatpilot-view-") as home:
        folder = Path(home, "rerun")
        folder.mkdir()
        analytics = {
            "analytics_enabled": False,
            "analytics_id": "",
            "config_file_path": str(folder / "analytics.json"),
            "data_dir_path": str(folder / "analytics"),
        }
        (folder / "analytics.json").write_text(json.dumps(analytics))
        (folder / "app.ron").write_text(json.dumps(NO_UPDATE_CHECK))
        before = dict(os.environ)
        os.environ.update(XDG_CONFIG_HOME=home, XDG_DATA_HOME=home, RUST_LOG="error")
        os.environ.pop("FORCE_RERUN_ANALYTICS", None)
        try:
            yield Path(home)
        finally:
            os.environ.clear()
            os.environ.update(before)


def require_display() -> None:
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("there is no display: write a file with --out NAME.rrd, and open it where there is one")


def show(recording: Path, at: float) -> None:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    program = str(files("rerun_cli") / "rerun")
    command = [program, "--bind", LOOPBACK, "--port", str(port), "--hide-welcome-screen", str(recording)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as viewer:
        try:
            while viewer.poll() is None and not _pause(port, at):
                time.sleep(0.1)
            if viewer.wait():
                raise InputError("Rerun's viewer failed: write a file with --out NAME.rrd, and open it elsewhere")
        finally:
            viewer.terminate()


def _pause(port: int, at: float) -> bool:
    """Returns False until the viewer has the recording."""
    import rerun as rr

    with suppress(ConnectionError):
        viewer = rr.Viewer.connect(f"rerun+http://{LOOPBACK}:{port}/relay")
        if any(recording.current_timeline == TIMELINE for recording in viewer.get_state().recordings):
            viewer.set_time(TIMELINE, duration=at, play_state="paused")
            return True
    return False
