"""The policy file: an ONNX network that describes itself, on the best provider there is."""

import ctypes
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError, field_validator

from splatpilot.calib.arrays import Floats, Ints, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.runtime.correction import MIN_SPEED

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
import onnxruntime

BUNDLED = Path(__file__).with_name("models") / "policy.onnx"
FORMAT_VERSION = 2
STEERS_ONLY = 1  # the format whose networks take one picture and no command, and give no acceleration or danger
VERSION_KEY, DESCRIPTION_KEY = "splatpilot.format", "splatpilot.policy"
MAX_BYTES = 512 * 2**20
PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


class Description(BaseModel, frozen=True):
    """What a policy file says of itself."""

    view: Camera  # the virtual camera that pictures are warped into
    path_step_m: float  # distance between the entries of `bend`
    commands: tuple[str, ...]
    trained_by: str
    past_s: float = Field(default=0.0, ge=0, le=2)  # the age of the second picture

    @field_validator("commands")
    @classmethod
    def _can_follow(cls, commands: tuple[str, ...]) -> tuple[str, ...]:
        if "follow" not in commands:
            raise ValueError("they must include follow")
        return commands


class Estimate(NamedTuple):
    """The network's outputs, one row per picture."""

    steer: Floats  # 1/m: the human's curvature at the nearest point of their path
    offset: Floats  # [N, commands] m left of the path that each command leads to
    heading: Floats  # rad left of the way that those paths run
    uncertainty: Floats  # [N, commands] m: the expected error of `offset`
    bend: Floats  # [N, K] rad: how far the human's path has turned left after each step along it
    acceleration: Floats  # m/s^2: the human's, along the road
    danger: Floats  # the odds, from 0 to 1, that a driver who holds their speed hits something within 4 s


class Policy:
    def __init__(self, path: str | Path | None = None, provider: str = "auto") -> None:
        self.path = BUNDLED if path is None else Path(path)
        if provider != "auto" and provider not in PROVIDERS:
            raise InputError(f"unknown provider {provider!r}: choose from auto, {', '.join(PROVIDERS)}")
        model = _read(self.path)
        self.provider, self._session = "cpu", self._open(model, "cpu")
        self.description = self._describe()
        self._warm_up()

        for gpu in ("tensorrt", "cuda"):
            if provider in (gpu, "auto") and self.provider == "cpu":
                try:
                    self._move_to(gpu, model)
                except InputError:
                    if provider == gpu:
                        raise

    def __call__(
        self, views: Pixels, speeds: Floats, pasts: Pixels | None = None, commands: Ints | None = None
    ) -> Estimate:
        """Run on [N, H, W, 3] pictures in the model's view, taken at [N] speeds.

        `pasts` were taken `past_s` earlier, and `commands` index the description's. By default nothing has moved, and
        the command is the first.
        """
        inputs: dict[str, Any] = {"picture": views, "speed": speeds.astype(np.float32)}
        if self._format == STEERS_ONLY:
            inputs["speed"] = np.maximum(inputs["speed"], MIN_SPEED)
            return Estimate(*self._session.run(Estimate._fields[:-2], inputs), *np.zeros((2, len(views)), np.float32))
        inputs["past"] = views if pasts is None else pasts
        inputs["command"] = np.zeros(len(views), np.int64) if commands is None else commands.astype(np.int64)
        return Estimate(*self._session.run(Estimate._fields, inputs))

    def _open(self, model: bytes, provider: str) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a pool would spin on cores that control needs
        options.log_severity_level = 4
        onnxruntime.set_default_logger_severity(4)
        settings = {"use_tf32": "0"} if provider == "cuda" else {}
        try:
            return onnxruntime.InferenceSession(model, options, [(PROVIDERS[provider], settings)], enable_fallback=0)
        except Exception as error:  # its errors share no base class
            if provider != "cpu":
                raise _unusable(provider) from error
            raise InputError(f"{self.path} is cut off or is not an ONNX model: {_cause(error)}") from error

    def _move_to(self, gpu: str, model: bytes) -> None:
        if PROVIDERS[gpu] not in onnxruntime.get_available_providers():
            raise InputError(f"cannot use {gpu}: this build of ONNX Runtime lacks it")
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise InputError(f"cannot use {gpu}: no NVIDIA driver is installed") from error
        onnxruntime.preload_dlls()  # finds CUDA and cuDNN in NVIDIA's wheels
        session, previous = self._open(model, gpu), self._session
        if session.get_providers()[0] != PROVIDERS[gpu]:  # it falls back to the CPU without an error
            raise _unusable(gpu)
        try:
            self._session = session
            self._warm_up()
        except InputError as error:
            self._session = previous
            raise InputError(f"cannot use {gpu}: {error}") from error
        self.provider = gpu

    def _describe(self) -> Description:
        metadata = self._session.get_modelmeta().custom_metadata_map
        if VERSION_KEY not in metadata:
            raise InputError(f"{self.path} is an ONNX model, but not a splatpilot policy")
        if metadata[VERSION_KEY] not in (str(STEERS_ONLY), str(FORMAT_VERSION)):
            raise InputError(
                f"{self.path} has policy format {metadata[VERSION_KEY]!r}; this release reads up to {FORMAT_VERSION}"
            )
        self._format = int(metadata[VERSION_KEY])
        try:
            return Description.model_validate_json(metadata.get(DESCRIPTION_KEY, ""))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or DESCRIPTION_KEY
            raise InputError(f"{self.path} has bad metadata: {where}: {first['msg']}") from error

    def _warm_up(self) -> None:
        """The first run is slow, and shows whether the network fits its description."""
        view = self.description.view
        try:
            estimate = self(np.zeros((1, view.height, view.width, 3), np.uint8), np.array([20.0]))
        except Exception as error:
            raise InputError(f"{self.path} does not run as a policy: {_cause(error)}") from error
        by_command = (1, len(self.description.commands))
        shapes = [(1,), by_command, (1,), by_command, (1, estimate.bend.size), (1,), (1,)]
        if [output.shape for output in estimate] != shapes:
            raise InputError(f"{self.path} does not run as a policy: its outputs have the wrong shapes")


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    size = path.stat().st_size
    if not 0 < size <= MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB" if size else f"{path} is empty")
    return path.read_bytes()


def _unusable(gpu: str) -> InputError:
    libraries = "TensorRT, CUDA 13 and cuDNN 9" if gpu == "tensorrt" else "CUDA 13 and cuDNN 9"
    return InputError(f"cannot use {gpu}: ONNX Runtime finds no GPU, or not its libraries ({libraries})")


def _cause(error: Exception) -> str:
    return " ".join(str(error).split(" : ")[-1].split())
