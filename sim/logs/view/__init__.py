"""A recording on one timeline in Rerun."""

from pathlib import Path

from splatpilot.calib.errors import InputError
from splatpilot.sim.logs.output import require_extra, staged
from splatpilot.sim.logs.tables import WHOLE, Span
from splatpilot.sim.logs.view.viewer import private_home, require_display, show
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.route import Route

AROUND_S = 30.0
ROUNDING_S = 0.01  # of a printed time


def around(moment: float) -> Span:
    """Enough to see what led to a moment, and quick to load from a drive of any length."""
    return Span(max(moment - AROUND_S, 0.0), moment + AROUND_S)


def view(
    route: Route,
    span: Span = WHOLE,
    at: float | None = None,
    out: Path | None = None,
    private: bool = False,
    progress: Progress = quietly,
) -> None:
    """Open the viewer, paused `at` a time, and return when it is closed.

    Given `out`, write an .rrd file instead. Like an export, that has VIN and position only if `private`.
    """
    if at is not None and at > route.seconds + ROUNDING_S:
        raise InputError(f"{route.path} ends at {route.seconds:.1f} s, before --at {at:g}")
    span.check(route)
    if at is not None and not span.start <= at <= span.stop:
        raise InputError(f"--at {at:g} is not between --from and --to")
    require_extra("rerun", "log view")
    if not out:
        require_display()
    with private_home() as home:
        from splatpilot.sim.logs.view.recording import write_recording

        file = out or home / "recording.rrd"
        with staged(file) as draft:
            write_recording(route, draft, span, private or not out, progress)
        if not out:
            show(file, span.start if at is None else at)
