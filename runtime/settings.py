"""What an installer tells the runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from splatpilot.calib.camera import Camera
from splatpilot.hardware.devices import CameraSource, CanBus, Speaker
from splatpilot.hardware.platforms import Equipment
from splatpilot.runtime.policy import Policy


@dataclass(frozen=True)
class Log:
    route: Path  # to write
    quota_bytes: float | None = None  # for all the routes that the logger has written beside it; None deletes nothing


@dataclass(frozen=True)
class Settings:
    platform: str  # opendbc's name for the car
    camera: Camera
    camera_ahead_m: float  # of the rear axle
    camera_delay: float  # s from exposure until the camera process has the picture
    open_camera: Callable[[], CameraSource]
    open_bus: Callable[[], CanBus]
    open_speaker: Callable[[], Speaker]
    read_temperature: Callable[[], float | None]  # Celsius; None without a sensor
    equipment: Equipment | None = None  # of this one car, if it has been identified
    may_steer: bool = False  # or else shadow mode, in which nothing at all is transmitted
    mount_calibrated: bool = False
    lane_change: bool = False  # on the blinker and a nudge
    collision_sound: bool = False  # or else that warning is only shown
    screen_port: int | None = None  # on loopback; 0 takes any free one, and None shows no screen
    press_key: Callable[[str], None] | None = None  # plays a simulator's driver
    log: Log | None = None  # None records nothing
    model: Path | None = None
    alpha: float = 1.0
    provider: str = "auto"
    open_policy: Callable[[Path | None, str], Policy] = Policy  # from `model` and `provider`
