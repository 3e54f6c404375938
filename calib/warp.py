"""The one warp from a real camera to the model's view."""

import cv2
import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera, rotation
from splatpilot.calib.errors import InputError

ROAD_AXES = [0, 1, 3]  # a point on the road is (x, y, 0, 1)


def source_pixels(source: Camera, target: Camera) -> Floats:
    """Where `source` sees what each pixel of the undistorted camera `target` would see, were it all flat road.

    Returns [H, W, 2] positions, with NaN for what `source` cannot see.
    """
    rows, columns = np.indices((target.height, target.width)) + 0.5
    rays = np.stack([target.slope_at(columns.ravel()), (rows.ravel() - target.cy) / target.fy, np.ones(rows.size)], 1)
    homography = source.extrinsics[:3, ROAD_AXES] @ np.linalg.inv(target.extrinsics[:3, ROAD_AXES])
    return source.project_rays(rays @ homography.T).reshape(target.height, target.width, 2)


class Warp:
    """Redraws pictures from one camera as another would see the road. What the first cannot see is black."""

    def __init__(self, source: Camera, target: Camera) -> None:
        self.source = source
        positions = np.nan_to_num(source_pixels(source, target), nan=-1.0)
        size = np.array([source.width, source.height])
        seen = np.asarray(((positions >= 0) & (positions <= size)).all(axis=2))
        if not seen.any():
            raise InputError("the camera does not face the road: check its pitch, yaw and focal length")
        self.seen = seen

        # Thin paint would flicker if sampled straight from a large picture, so halve it until the scales are close.
        self._halvings = max(0, round(np.log2(source.fx / target.fx) - 0.25))
        step = 2**self._halvings
        start = np.maximum(positions[seen].min(axis=0) - step, 0).astype(int)
        stop = np.minimum(positions[seen].max(axis=0) + 2 * step, size).astype(int)
        cells = (stop - start) // step
        if cells.min() < 1:
            raise InputError("the camera sees too little of the road: check its focal length")
        self._crop = tuple(slice(start[axis], start[axis] + cells[axis] * step) for axis in (1, 0))
        inside = np.clip((positions - start) / step - 0.5, 0, cells - 1)
        self._map = np.where(seen[..., None], inside, -2).astype(np.float32)

    def __call__(self, picture: Pixels) -> Pixels:
        """Warp an RGB or grey picture into RGB."""
        return _rgb(cv2.remap(self._halved(picture), self._map[..., 0], self._map[..., 1], cv2.INTER_LINEAR))

    def _halved(self, picture: Pixels) -> cv2.typing.MatLike:
        picture, size = np.asarray(picture), (self.source.height, self.source.width)
        if picture.dtype != np.uint8 or picture.shape not in (size, (*size, 1), (*size, 3)):
            raise InputError(
                f"the picture must be uint8 of shape {(*size, 3)} or {size}, not {picture.dtype} of {picture.shape}"
            )
        part: cv2.typing.MatLike = picture[self._crop]
        for _ in range(self._halvings):
            part = cv2.resize(part, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return part


class MovedWarp(Warp):
    """As `Warp`, from a car that stands a little way from the one that took the picture.

    Below the horizon all is flat road, and above it all is far away. The same pixels are black wherever the car
    stands, as they would be for a real camera, so what comes in from beyond the picture's edge repeats that edge.
    """

    def __init__(self, source: Camera, target: Camera) -> None:
        super().__init__(source, target)
        columns, rows = np.meshgrid(target.even_columns(), np.arange(target.height))
        self._in_even, target = np.dstack([columns, rows]).astype(np.float32), target.unsqueezed()
        self._size, step = (target.width, target.height), 2**self._halvings
        top, side = (part.start % step for part in self._crop)
        self._crop = tuple(slice(a, b - (b - a) % step) for a, b in ((top, source.height), (side, source.width)))
        # OpenCV puts a pixel's centre at whole numbers.
        self._lens = np.array([[1, 0, -side - step / 2], [0, 1, -top - step / 2], [0, 0, step]]) @ source.matrix / step
        road_to_target = target.matrix @ target.extrinsics[:3, ROAD_AXES]
        self._to_road = np.linalg.inv(road_to_target) @ np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
        self._sky = (np.tensordot(self._to_road[2], [columns, rows, np.ones_like(rows)], 1) <= 0).astype(np.uint8)
        self._mask = self.seen.astype(np.uint8)

    def __call__(self, picture: Pixels, left: float = 0.0, turn: float = 0.0) -> Pixels:
        """The view from `left` metres further left, turned `turn` radians to the left."""
        road, sky = (self._positions(shift, turn) for shift in (left, 0.0))
        x, y = (cv2.copyTo(far, self._sky, near) for far, near in zip(sky, road, strict=True))
        view = cv2.remap(self._halved(picture), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return _rgb(cv2.copyTo(view, self._mask))

    def _positions(self, left: float, turn: float) -> tuple[cv2.typing.MatLike, cv2.typing.MatLike]:
        move = rotation(turn)
        move[1, 2] = left
        to_target = np.linalg.inv(self.source.extrinsics[:3, ROAD_AXES] @ move @ self._to_road)
        distortion = np.array(self.source.distortion or (0.0,) * 4)
        even = cv2.initUndistortRectifyMap(self._lens, distortion, to_target, np.eye(3), self._size, cv2.CV_32FC1)
        x, y = (cv2.remap(axis, self._in_even, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for axis in even)
        return x, y


def _rgb(view: cv2.typing.MatLike) -> Pixels:
    return np.asarray(view if view.ndim == 3 else cv2.cvtColor(view, cv2.COLOR_GRAY2RGB), np.uint8)
