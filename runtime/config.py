"""The owner's settings file, and the runtime's `Settings` that follow from it."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, model_validator

from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.hardware.devices import CanBus
from splatpilot.hardware.folders import config_folder, state_folder
from splatpilot.hardware.identify.identity import Identity, stored_identity
from splatpilot.hardware.listener import Interface, Listener
from splatpilot.hardware.panda import SILENT, PandaBus, SafetyMode
from splatpilot.hardware.platforms import PLATFORMS, safety_mode, standing_of
from splatpilot.hardware.speaker import RealSpeaker
from splatpilot.hardware.temperature import read_temperature
from splatpilot.hardware.toml_file import read_toml
from splatpilot.hardware.v4l2 import MAX_HZ, MIN_HZ, Capture, Encoding, V4l2Camera
from splatpilot.runtime.log.quota import next_route
from splatpilot.runtime.settings import Log, Settings

VERSION = 1
USUAL_FOV_DEG = 70.0


def _known_platform(name: str) -> str:
    if name not in PLATFORMS:
        raise ValueError(f"opendbc knows no car called {name!r}: see `splatpilot car list`")
    return name


Name = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$")]
BusNumber = Annotated[int, Field(ge=0, le=2)]


class Table(BaseModel, frozen=True, extra="forbid", strict=True, allow_inf_nan=False):
    """Strict, so that `steer = "no"` is an error and not a yes."""


class CarTable(Table, frozen=True):
    platform: Annotated[str, AfterValidator(_known_platform)] | None = None  # None takes what `car identify` stored


class AssistTable(Table, frozen=True):
    steer: bool = False
    lane_change: bool = False
    collision_sound: bool = False


class CameraTable(Table, frozen=True):
    device: Name = "/dev/video0"
    encoding: Encoding = "mjpeg"
    width_px: int = Field(default=1280, ge=320, le=4096)
    height_px: int = Field(default=720, ge=180, le=2160)
    rate_hz: int = Field(default=30, ge=MIN_HZ, le=MAX_HZ)
    focus: int = Field(default=0, ge=0, le=65535)
    delay_ms: float = Field(default=60, ge=1, le=200)
    fov_deg: float | None = Field(default=None, ge=30, le=150)
    distortion: list[float] | None = None

    @property
    def capture(self) -> Capture:
        return Capture(Path(self.device), self.encoding, self.width_px, self.height_px, self.rate_hz, self.focus)


class MountTable(Table, frozen=True):
    height_m: float = Field(default=1.22, ge=0.5, le=3)
    ahead_m: float = Field(default=1.8, ge=0, le=6)
    left_m: float = Field(default=0, ge=-0.6, le=0.6)
    pitch_deg: float = Field(default=0, ge=-15, le=15)
    yaw_deg: float = Field(default=0, ge=-15, le=15)
    roll_deg: float = Field(default=0, ge=-15, le=15)


class AdapterTable(Table, frozen=True):
    kind: Literal["panda", Interface] = "panda"
    serial: Name | None = None
    channels: dict[Name, Annotated[list[BusNumber], Field(min_length=1, max_length=3)]] = {}

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "panda" and self.channels:
            raise ValueError("a panda takes no channels: set kind to socketcan or slcan")
        if self.kind != "panda" and (self.serial or not self.channels):
            raise ValueError(f"{self.kind} takes no serial, and needs channels, such as {{ can0 = [0, 2] }}")
        return self

    def opener(self, mode: SafetyMode = SILENT) -> Callable[[], CanBus]:
        if self.kind == "panda":
            return partial(PandaBus, mode, self.serial)
        return partial(Listener, self.kind, self.channels)


class SoundTable(Table, frozen=True):
    device: Name | None = None


class ScreenTable(Table, frozen=True):
    port: int = Field(default=8642, ge=1024, le=65535)


class LogTable(Table, frozen=True):
    record: bool = True
    folder: Name | None = None
    quota_gb: float = Field(default=10, ge=0.5, le=100_000)

    @property
    def routes(self) -> Path:
        return Path(self.folder).expanduser() if self.folder else state_folder() / "routes"

    @model_validator(mode="after")
    def _has_a_fixed_place(self) -> Self:
        if self.folder and not self.folder.startswith(("/", "~/")):
            raise ValueError("folder must begin with / or ~/")
        return self

    def next_log(self) -> Log | None:
        if not self.record:
            return None
        return Log(next_route(self.routes, time.strftime("%Y%m%d-%H%M%S")), self.quota_gb * 1e9)


class Config(Table, frozen=True):
    format: int
    car: CarTable = CarTable()
    assist: AssistTable = AssistTable()
    camera: CameraTable = CameraTable()
    mount: MountTable = MountTable()
    adapter: AdapterTable = AdapterTable()
    sound: SoundTable = SoundTable()
    screen: ScreenTable = ScreenTable()
    log: LogTable = LogTable()

    @model_validator(mode="before")
    @classmethod
    def _readable(cls, given: dict[str, object]) -> dict[str, object]:
        """First, because another format would have other keys."""
        if "format" not in given:
            raise ValueError(f"begin the file with the line `format = {VERSION}`")
        if isinstance(given["format"], int) and given["format"] != VERSION:
            raise ValueError(f"its format is {given['format']!r}, and this release reads format {VERSION}")
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.assist.steer and self.adapter.kind != "panda":
            raise ValueError("assist.steer needs a panda: other adapters have no relay and no safety code")
        self.mounted_camera()
        return self

    @property
    def unmeasured(self) -> list[str]:
        """The keys that have a default good enough for shadow mode, but not for steering."""
        needed = ("height_m", "left_m", "pitch_deg", "yaw_deg")
        missing = [f"mount.{key}" for key in needed if key not in self.mount.model_fields_set]
        return missing if self.camera.fov_deg else ["camera.fov_deg", *missing]

    def mounted_camera(self) -> Camera:
        camera, mount = self.camera, self.mount
        return replace(
            Camera.from_fov(camera.width_px, camera.height_px, math.radians(camera.fov_deg or USUAL_FOV_DEG)),
            distortion=None if camera.distortion is None else tuple(camera.distortion),
            height_m=mount.height_m,
            left_m=mount.left_m,
            pitch=math.radians(mount.pitch_deg),
            yaw=math.radians(mount.yaw_deg),
            roll=math.radians(mount.roll_deg),
        )

    def settings(self) -> Settings:
        platform, equipment = self._which_car()
        mode = SILENT
        if self.assist.steer:
            if not (standing := standing_of(platform, equipment)).may_steer:
                raise InputError(f"{platform} is for shadow mode only, because {standing.reason}: remove assist.steer")
            if self.unmeasured:  # the panda would cut the stock camera off for an assist that cannot engage
                raise InputError(f"assist.steer needs these settings measured first: {', '.join(self.unmeasured)}")
            mode = SafetyMode(*safety_mode(platform, equipment))
        return Settings(
            platform=platform,
            equipment=equipment,
            camera=self.mounted_camera(),
            camera_ahead_m=self.mount.ahead_m,
            camera_delay=self.camera.delay_ms / 1000,
            open_camera=partial(V4l2Camera, self.camera.capture),
            open_bus=self.adapter.opener(mode),
            open_speaker=partial(RealSpeaker, self.sound.device),
            read_temperature=read_temperature,
            may_steer=self.assist.steer,
            mount_calibrated=not self.unmeasured,
            lane_change=self.assist.lane_change,
            collision_sound=self.assist.collision_sound,
            screen_port=self.screen.port,
            log=self.log.next_log(),
        )

    def _which_car(self) -> tuple[str, Identity | None]:
        """The owner's word comes first. What was stored about another car is then of no use."""
        identity = stored_identity()
        platform = self.car.platform or (identity.platform if identity else None)
        if platform is None:
            raise InputError("the car is not known: park and run `splatpilot car identify`, or set car.platform")
        return platform, identity if identity and identity.platform == platform else None


def default_path() -> Path:
    return config_folder() / "settings.toml"


def read(path: Path | None) -> Config:
    """With no path, the owner's own file, or the defaults if there is none."""
    if path is None and not default_path().exists():
        return Config(format=VERSION)
    return read_toml(path or default_path(), Config)


def load(path: Path | None) -> Settings:
    return read(path).settings()
