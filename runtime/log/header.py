"""What each segment says of the route that it belongs to."""

import hashlib
from pathlib import Path
from typing import Any, NoReturn, Self

from pydantic import AwareDatetime, BaseModel, Field

from splatpilot.calib.camera import Camera
from splatpilot.hardware.identify.identity import Identity
from splatpilot.runtime.settings import Settings

FORMAT_VERSION = 1


class Record(BaseModel, frozen=True, allow_inf_nan=False):
    """Unknown keys are ignored, so that a later release can add some."""


class Setup(Record, frozen=True):
    """Those of the `Settings` that decide what the nodes compute."""

    platform: str
    camera: Camera
    camera_ahead_m: float
    camera_delay: float
    equipment: Identity | None = None
    may_steer: bool = False
    mount_calibrated: bool = False
    lane_change: bool = False
    collision_sound: bool = False
    alpha: float = 1.0

    @classmethod
    def of(cls, settings: Settings) -> Self:
        given = {name: getattr(settings, name) for name in cls.model_fields}
        if car := given["equipment"]:  # without its VIN
            given["equipment"] = Identity(platform=car.platform, firmware=car.firmware, fingerprint=car.fingerprint)
        return cls(**given)

    def settings(self, **others: Any) -> Settings:
        """These can make nodes, but open no device."""
        devices: dict[str, Any] = dict.fromkeys(
            ("open_camera", "open_bus", "open_speaker", "read_temperature"), _no_device
        )
        return Settings(**(dict(self) | devices | others))


class Header(Record, frozen=True):
    format: int = FORMAT_VERSION
    date: AwareDatetime | None = None  # when the route began, by the wall clock
    car: str | None = None
    camera: Camera | None = None
    mount_known: bool = False
    setup: Setup | None = None  # None unless our own nodes made the messages
    model_sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    policy_class: str = "Policy"  # the simulator's faults use another
    owner: str = ""  # see quota.py

    @classmethod
    def of(cls, settings: Settings, **others: Any) -> Self:
        """`RouteWriter` adds the model's hash."""
        return cls(
            car=settings.platform,
            camera=settings.camera,
            mount_known=settings.mount_calibrated,
            setup=Setup.of(settings),
            policy_class=getattr(settings.open_policy, "__name__", "Policy"),
            **others,
        )


def model_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_plain_file(path: Path) -> bool:
    """A link could lead out of a route, and a pipe would never end."""
    return path.is_file() and not path.is_symlink()


def _no_device() -> NoReturn:
    raise RuntimeError("a recording has no devices")
