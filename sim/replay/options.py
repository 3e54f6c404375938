"""What the user may change about a replay. Whatever is left as None stays as the recording has it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.hardware.platforms import PLATFORMS, standing_of
from splatpilot.runtime.log import header
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.policy import Policy
from splatpilot.runtime.realtime import pilot_for
from splatpilot.runtime.settings import Settings
from splatpilot.sim.sources.own import OwnRoute
from splatpilot.sim.sources.route import Route

# For a recording that does not say: a usual installation, and in a car that is not known a usual steering.
CAMERA_AHEAD_M, CAMERA_DELAY, RESPONSE_TIME = 1.8, 0.06, 0.14
NO_CAMERA = Camera.from_fov(640, 360, 1.0)

MOUNT = ("pitch_deg", "yaw_deg", "roll_deg", "height_m", "left_m")

Angle = Annotated[float, Field(ge=-45, le=45)]


def _given(values: Any) -> dict[str, Any]:
    return {name: value for name, value in asdict(values).items() if value is not None}


@dataclass(frozen=True)
class CameraFacts:
    """For a recording that does not know its camera. Angles are in radians, and found from the pictures if None."""

    fov: float | None = None  # horizontal
    height_m: float | None = None
    pitch: float | None = None
    yaw: float | None = None

    def arguments(self) -> list[str]:
        return [
            f"--{name.replace('_', '-')}={value:g}" if name.endswith("_m") else f"--{name}-deg={math.degrees(value):g}"
            for name, value in _given(self).items()
        ]


@dataclass(frozen=True)
class Tuning:
    """Changes to the runtime's `Settings` and to the camera's mount, which win over what a recording knows."""

    alpha: Annotated[float, Field(ge=0, le=2)] | None = None
    camera_delay: Annotated[float, Field(ge=0, le=0.5)] | None = None
    camera_ahead_m: Annotated[float, Field(ge=0, le=6)] | None = None
    platform: str | None = None
    may_steer: bool | None = None
    mount_calibrated: bool | None = None
    lane_change: bool | None = None
    collision_sound: bool | None = None
    pitch_deg: Angle | None = None
    yaw_deg: Angle | None = None
    roll_deg: Angle | None = None
    height_m: Annotated[float, Field(ge=0.2, le=5)] | None = None
    left_m: Annotated[float, Field(ge=-1.5, le=1.5)] | None = None

    @classmethod
    def parse(cls, assignments: Sequence[str]) -> Self:
        """From texts such as `alpha=0.9`."""
        kinds, values = get_type_hints(cls, include_extras=True), {}
        for assignment in assignments:
            name, _, value = (part.strip() for part in assignment.partition("="))
            if name not in kinds:
                raise InputError(f"--set knows no setting {name!r}, only {', '.join(kinds)}")
            try:
                values[name] = TypeAdapter[Any](kinds[name]).validate_python(value)
            except ValidationError as error:
                cause = error.errors()[0]["msg"].partition(",")[0].removeprefix("Input ")
                raise InputError(f"--set {name} {cause}, not {value!r}") from None
        return cls(**values)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in _given(self).items() if name not in MOUNT}

    @property
    def mount(self) -> dict[str, float]:
        """By the names of `Camera`."""
        given = {name: value for name, value in _given(self).items() if name in MOUNT}
        return {
            name.removesuffix("_deg"): math.radians(value) if name.endswith("_deg") else value
            for name, value in given.items()
        }


@dataclass(frozen=True)
class Options:
    speed: float | None = None  # m/s, for a recording that has none
    facts: CameraFacts = CameraFacts()
    tuning: Tuning = Tuning()
    model: Path | None = None
    provider: str = "auto"
    closed_loop: bool = False
    logged_plans: bool = False  # start from the model's outputs in one of our own routes
    start: float = 0.0
    stop: float = math.inf

    def __post_init__(self) -> None:
        if self.speed is not None and not 0 <= self.speed < math.inf:
            raise InputError(f"speed must be finite and not negative, not {self.speed}")
        if not self.stop > self.start:
            raise InputError(f"--to {self.stop:g} must be later than --from {self.start:g}")
        if self.logged_plans and (self.model or self.closed_loop or self.tuning.mount or self.tuning.alpha is not None):
            raise InputError("--logged-plans runs no model: leave out --model, --closed-loop, and alpha or the mount")

    def arguments(self) -> list[str]:
        """The same on the command line, from any folder."""
        return [
            *([f"--model={Path(self.model).absolute()}"] if self.model else []),
            *([f"--provider={self.provider}"] if self.provider != "auto" else []),
            *([f"--speed-kmh={self.speed * 3.6:g}"] if self.speed is not None else []),
            *self.facts.arguments(),
            *(f"--set={name}={value}" for name, value in _given(self.tuning).items()),
            *(["--closed-loop"] if self.closed_loop else []),
            f"--from={self.start:.1f}",
            *([f"--to={self.stop:.1f}"] if self.stop < math.inf else []),
        ]


def recorded_settings(route: Route) -> header.Setup | None:
    """What our own nodes ran with, if it was they that made the route."""
    return route.header.setup if isinstance(route, OwnRoute) else None


def knows_mount(route: Route) -> bool:
    """One of our own drives is replayed with the mount that it had, calibrated or not."""
    return route.mount_known or recorded_settings(route) is not None


def given_mount(route: Route, options: Options) -> dict[str, Any]:
    """The fields of the route's `Camera` that the options replace."""
    return ({} if knows_mount(route) else _given(replace(options.facts, fov=None))) | options.tuning.mount


def settings_for(route: Route, camera: Camera | None, options: Options) -> Settings:
    """They can make nodes, but open no device. The platform is empty if the car is not known."""
    if (recorded := recorded_settings(route)) is None:
        platform = options.tuning.platform or (route.car if route.car in PLATFORMS else None) or ""
        recorded = header.Setup(
            platform=platform,
            camera=NO_CAMERA,
            camera_ahead_m=CAMERA_AHEAD_M,
            camera_delay=CAMERA_DELAY,
            may_steer=bool(platform) and standing_of(platform).may_steer,
            mount_calibrated=True,
        )
    settings = recorded.settings(model=options.model, provider=options.provider, **options.tuning.settings)
    equipment = settings.equipment if settings.platform == recorded.platform else None
    return replace(settings, camera=camera or settings.camera, equipment=equipment)


def new_pilot(settings: Settings, policy: Policy) -> Pilot:
    if not settings.platform:
        return Pilot(settings.camera, policy, alpha=settings.alpha, delay=settings.camera_delay + RESPONSE_TIME)
    return pilot_for(replace(settings, open_policy=lambda *_: policy))
