"""What opendbc can add to another program's record of a car."""

from functools import cache

from splatpilot.calib.arrays import Floats
from splatpilot.hardware.handling import Handling


def platform_of(name: str) -> str | None:
    """opendbc's present name for a car, if it knows the car. Its list is slow to load, and so loaded late."""
    from opendbc.car.fingerprints import MIGRATION

    from splatpilot.hardware.platforms import PLATFORMS

    platform = str(MIGRATION.get(name, name))
    return platform if platform in PLATFORMS else None


def curvature_column(platform: str | None, steering_angle: Floats, speed: Floats) -> dict[str, Floats]:
    if platform is None:
        return {}
    return {"curvature": steering_angle / _handling(platform).angle_per_curvature(speed)}  # type: ignore[arg-type]


@cache
def _handling(platform: str) -> Handling:
    from splatpilot.hardware.car import handling_of

    return handling_of(platform)
