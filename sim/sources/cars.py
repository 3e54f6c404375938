"""What opendbc can add to another program's record of a car."""

from functools import cache

from opendbc.car.fingerprints import MIGRATION

from splatpilot.calib.arrays import Floats
from splatpilot.hardware.car import handling_of
from splatpilot.hardware.platforms import PLATFORMS

_handling_of = cache(handling_of)


def platform_of(name: str) -> str | None:
    """opendbc's present name for a car, if it knows the car."""
    platform = str(MIGRATION.get(name, name))
    return platform if platform in PLATFORMS else None


def curvature_column(platform: str | None, steering_angle: Floats, speed: Floats) -> dict[str, Floats]:
    if platform is None:
        return {}
    return {"curvature": steering_angle / _handling_of(platform).angle_per_curvature(speed)}  # type: ignore[arg-type]
