"""What a renderer is, and the conventions that all of them share."""

import math
from typing import NamedTuple, Protocol

from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera

NEAR = 0.2  # m; splats with a nearer centre are dropped
BLUR = 0.3  # px², added to every splat so that none falls between pixels
MARGIN = 0.15  # of the picture's size; past this, perspective stretches a splat no further
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.99
MIN_LIGHT = 1 / 255  # a splat that would let less through takes all that is left, and so finishes the pixel


class Layers(NamedTuple):
    """Rendered pictures, as C-contiguous float32."""

    colour: Floats  # [N, H, W, 3], premultiplied by alpha and not clamped
    depth: Floats  # [N, H, W], the alpha-weighted mean in metres, 0 where empty
    alpha: Floats  # [N, H, W]


class Renderer(Protocol):
    """Draws B rigid bodies, each made of splats."""

    def draw(
        self,
        camera: Camera,
        views: Floats,
        far: ArrayLike = math.inf,
        threads: int | None = None,
        near: ArrayLike = 0.0,
    ) -> Layers:
        """Draw N undistorted pictures from [N, B, 4, 4] body-to-camera matrices.

        Only splats whose depth is from `near` to `far` are drawn. Each is one number, or one for each body.
        """
