"""Lane assist for a dashcam-class device. Names load on first use, so a process pays only for what it needs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from splatpilot.calib.camera import Camera
    from splatpilot.calib.errors import InputError
    from splatpilot.runtime.pilot import Pilot
    from splatpilot.runtime.plan import Plan
    from splatpilot.sim.environment import DrivingEnv
    from splatpilot.sim.roads import generate_road
    from splatpilot.sim.scene import Scene
    from splatpilot.sim.sources import find_routes, open_route
    from splatpilot.sim.splats import Splats
    from splatpilot.sim.traffic import generate_traffic

__all__ = [
    "Camera",
    "DrivingEnv",
    "InputError",
    "Pilot",
    "Plan",
    "Scene",
    "Splats",
    "find_routes",
    "generate_road",
    "generate_traffic",
    "open_route",
]

_HOMES = {
    "Camera": "calib.camera",
    "DrivingEnv": "sim.environment",
    "InputError": "calib.errors",
    "Pilot": "runtime.pilot",
    "Plan": "runtime.plan",
    "Scene": "sim.scene",
    "Splats": "sim.splats",
    "find_routes": "sim.sources",
    "generate_road": "sim.roads",
    "generate_traffic": "sim.traffic",
    "open_route": "sim.sources",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'splatpilot' has no attribute {name!r}")
    return getattr(import_module(f"splatpilot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
