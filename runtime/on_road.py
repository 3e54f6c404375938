"""One drive with the owner's camera and adapter."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from splatpilot.runtime.ipc import Subscriber, poll_only
from splatpilot.runtime.meter import Meter, describe
from splatpilot.runtime.namespace import Namespace
from splatpilot.runtime.settings import Settings
from splatpilot.runtime.supervisor import supervise

FORMAT_VERSION = 1
UPDATE_S = 0.2
MAX_GAP_S = 1.0  # what the car did in a longer silence is unknown


def drive(settings: Settings, seconds: float | None, show: Callable[[str], None]) -> dict[str, object]:
    """Run the graph for `seconds`, or until Ctrl-C, and pass a status line to `show` now and then."""
    mode, interrupted = "steering" if settings.may_steer else "shadow", True
    with Namespace() as namespace:
        supervisor = namespace.spawn("supervisor", supervise, settings)
        started = time.monotonic()
        meter, trip = Meter(supervisor.process.pid, started), Trip()
        with suppress(KeyboardInterrupt), poll_only():
            while (elapsed := time.monotonic() - started) < (seconds or math.inf):
                if not supervisor.running():
                    raise ChildProcessError("the supervisor process was stopped")
                meter.update()
                trip.update(meter.command.assist.active)
                show(f"{elapsed:4.0f} s  {trip.speed * 3.6:3.0f} km/h  {describe(meter.command)}")
                time.sleep(UPDATE_S)
            interrupted = False
        summary: dict[str, object] = {
            "format": FORMAT_VERSION,
            "car": settings.platform,
            "mode": mode,
            "route": str(settings.log.route) if settings.log else None,
            "seconds": round(time.monotonic() - started, 2),
            "distance_m": round(trip.distance),
            "engaged_s": round(trip.engaged_s, 1),
        }
    return summary | meter.summary() | {"interrupted": interrupted}


class Trip:
    """How far the car has gone by its own speedometer, and for how long assist has been engaged."""

    def __init__(self) -> None:
        self.speed = self.distance = self.engaged_s = 0.0
        self._states, self._then = Subscriber("car_state", conflate=True), -math.inf

    def update(self, engaged: bool) -> None:
        if message := self._states.receive():
            self.speed = message.body.speed if message.body.can_valid else 0.0
            if (passed := message.time - self._then) < MAX_GAP_S:
                self.distance += self.speed * passed
                self.engaged_s += engaged * passed
            self._then = message.time
