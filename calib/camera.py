"""The camera model: a lens, and where it sits on the car."""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats
from splatpilot.calib.errors import InputError

MAX_SIDE = 8192  # pixels
MAX_SQUEEZE = 1.9  # at 2, the edge of a picture would look straight to the side
VEHICLE_TO_OPTICAL = np.array([[0.0, -1.0, 0.0], [0.0, 0.0, -1.0], [1.0, 0.0, 0.0]])


def rotation(yaw: ArrayLike, pitch: ArrayLike = 0.0, roll: ArrayLike = 0.0) -> Floats:
    """[..., 3, 3] matrices from a body's axes to its parent's, for ISO 8855 angles."""
    angles = np.empty((3, *np.broadcast(yaw, pitch, roll).shape))
    angles[0], angles[1], angles[2] = yaw, pitch, roll
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    rows = [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]
    return np.array(rows).transpose(*range(2, angles.ndim + 1), 0, 1)


def transform(turn: Floats, position: ArrayLike) -> Floats:
    """[..., 4, 4] matrices from [..., 3, 3] rotations and [..., 3] positions."""
    matrix = np.zeros((*turn.shape[:-2], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = turn, position, 1.0
    return matrix


@dataclass(frozen=True)
class Camera:
    """A pinhole camera on a car.

    The vehicle frame has x forward, y left and z up. Its origin is on the road, on the car's centre line, abreast of
    the camera. Pixel (i, j) has its centre at (i + 0.5, j + 0.5).
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    height_m: float = 1.22
    pitch: float = 0.0  # positive nose down
    yaw: float = 0.0  # positive to the left
    roll: float = 0.0  # positive right side down
    left_m: float = 0.0
    distortion: tuple[float, ...] | None = None  # OpenCV's k1, k2, p1, p2[, k3[, k4, k5, k6]]
    squeeze: float = 0.0  # for virtual cameras: columns crowd towards the sides, so a wide picture keeps a sharp middle

    def __post_init__(self) -> None:
        for name in ("width", "height"):
            side = getattr(self, name)
            if not isinstance(side, int | np.integer) or not 1 <= side <= MAX_SIDE:
                raise InputError(f"camera {name} must be a whole number from 1 to {MAX_SIDE}, not {side}")
            object.__setattr__(self, name, int(side))  # NumPy's small types would overflow in sizes of buffers
        for name in ("fx", "fy", "cx", "cy", "height_m", "pitch", "yaw", "roll", "left_m", "squeeze"):
            object.__setattr__(self, name, float(getattr(self, name)))
        for name in ("fx", "fy", "height_m"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"camera {name} must be positive, not {getattr(self, name)}")
        for name in ("cx", "cy", "left_m"):
            if not math.isfinite(getattr(self, name)):
                raise InputError(f"camera {name} must be finite, not {getattr(self, name)}")
        for name in ("pitch", "yaw", "roll"):
            if not abs(getattr(self, name)) <= math.pi:
                raise InputError(f"camera {name} must be in radians, from -pi to pi, not {getattr(self, name)}")
        if not 0 <= self.squeeze * max(self.cx, self.width - self.cx) / self.fx < MAX_SQUEEZE:
            raise InputError(
                f"camera squeeze must be from 0 to what keeps the picture's edges in sight, not {self.squeeze}"
            )
        if self.distortion is not None:
            terms = tuple(float(term) for term in np.ravel(self.distortion))
            if len(terms) not in (4, 5, 8) or not all(map(math.isfinite, terms)):
                raise InputError(f"camera distortion must be 4, 5 or 8 finite numbers, not {terms}")
            object.__setattr__(self, "distortion", terms)

    @classmethod
    def from_fov(cls, width: int, height: int, fov: float) -> Self:
        """A level camera with a horizontal field of view of `fov` radians."""
        if not 0 < fov < math.pi:
            raise InputError(f"a field of view must be in radians, between 0 and pi, not {fov}")
        focal = width / 2 / math.tan(fov / 2)
        return cls(width, height, focal, focal, width / 2, height / 2)

    def resized(self, width: int, height: int) -> Self:
        """The same camera, for pictures scaled to another size."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    @property
    def matrix(self) -> Floats:
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    @property
    def extrinsics(self) -> Floats:
        """The [4, 4] matrix from the vehicle frame to the camera's (x right, y down, z ahead)."""
        turn = VEHICLE_TO_OPTICAL @ rotation(self.yaw, self.pitch, self.roll).T
        return transform(turn, -turn @ [0.0, self.left_m, self.height_m])

    def project(self, points: Floats) -> Floats:
        """Pixel positions [N, 2] of points [N, 3] in the vehicle frame. NaN behind the camera."""
        extrinsics = self.extrinsics
        return self.project_rays(points @ extrinsics[:3, :3].T + extrinsics[:3, 3])

    def project_rays(self, rays: Floats) -> Floats:
        """Pixel positions [N, 2] of directions [N, 3] in the camera's axes. NaN where the lens cannot see."""
        slopes = rays[:, :2] / np.where(rays[:, 2:] > 1e-6, rays[:, 2:], np.nan)
        if self.distortion is not None:
            slopes = np.where(np.hypot(*slopes.T)[:, None] < self._widest_slope(), self._distort(slopes), np.nan)
        return np.column_stack([self.column_of(slopes[:, 0]), slopes[:, 1] * self.fy + self.cy])

    def column_of(self, slope: Floats) -> Floats:
        """Where along a row the rays fall that go `slope` to the right for each step ahead. Distortion is left out."""
        return np.asarray(self.cx + self.fx * 2 * slope / (1 + np.hypot(1, self.squeeze * slope)))

    def slope_at(self, column: Floats) -> Floats:
        """The inverse of `column_of`."""
        across = (column - self.cx) / self.fx
        return np.asarray(across / (1 - (self.squeeze * across / 2) ** 2))

    def unsqueezed(self) -> Self:
        """A camera with even columns that sees at least as far to the sides."""
        if not self.squeeze:
            return self
        left, right = (self.fx * self.slope_at(np.array([0.0, self.width]))).tolist()
        return replace(self, width=math.ceil(right - left), cx=-left, squeeze=0.0)

    def even_columns(self) -> Floats:
        """For each column, the column of `unsqueezed` that shows the same, counting from pixel centres."""
        return self.unsqueezed().column_of(self.slope_at(np.arange(self.width) + 0.5)) - 0.5

    def _distort(self, slopes: Floats) -> Floats:
        points = np.column_stack([np.nan_to_num(slopes), np.ones(len(slopes))])
        distorted, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), np.eye(3), np.array(self.distortion))
        return np.asarray(distorted, float).reshape(-1, 2)

    def _widest_slope(self) -> float:
        """Past this slope the distortion polynomial folds back, and would map far-off rays into the picture."""
        slopes = np.linspace(0, 4, 401)
        rising = np.diff(self._distort(np.column_stack([slopes, 0 * slopes]))[:, 0]) > 0
        return math.inf if rising.all() else float(slopes[rising.argmin()])
