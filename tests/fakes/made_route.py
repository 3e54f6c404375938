"""Recordings and policies with known contents, for the tests of replay."""

import math

import numpy as np
import onnx
from array_route import FlatShot

from splatpilot import Camera
from splatpilot.runtime.policy import DESCRIPTION_KEY, STEERS_ONLY, VERSION_KEY, Description
from splatpilot.sim.sources.tables import HeldRoute, table

DAZZLED = """
<ir_version: 8, opset_import: ["": 13]>
dazzled (uint8[1, 32, 64, 3] picture, float[1] speed)
    => (float[1] steer, float[1, 1] offset, float[1] heading, float[1, 1] uncertainty, float[1, 4] bend)
    <float[1] heading = {0}, float[1, 1] uncertainty = {0}, float[1, 4] bend = {0, 0, 0, 0}, float[1, 1] offset = {0},
     float bright = {150}, float gain = {GAIN}>
{
    values = Cast<to = 1>(picture)
    brightness = ReduceMax<axes = [1, 2, 3], keepdims = 0>(values)
    excess = Sub(brightness, bright)
    glare = Relu(excess)
    steer = Mul(glare, gain)
}
"""


def save_policy(path, text):
    model = onnx.parser.parse_model(text)
    about = Description(view=Camera(64, 32, 80, 80, 32, 4), path_step_m=10, commands=("follow",), trained_by="")
    onnx.helper.set_model_props(model, {VERSION_KEY: str(STEERS_ONLY), DESCRIPTION_KEY: about.model_dump_json()})
    onnx.save(model, path)
    return path


def dazzled_policy(path, gain):
    """It goes straight, but for `gain` 1/m to the left for each level of brightness above 150."""
    return save_policy(path, DAZZLED.replace("GAIN", f"{gain:f}"))


class MadeRoute(HeldRoute):
    """Each topic maps its columns to functions of time. The pictures have the `brightness` of their time."""

    kind, camera, mount_known = "images", Camera.from_fov(96, 54, 1.0), True

    def __init__(self, seconds, brightness=lambda time: 100, hz=10, **topics):
        self.seconds, self._brightness = seconds, brightness
        times = self._times = np.arange(round(seconds * hz)) / hz
        tables = {
            topic: table(times, **{name: [column(time) for time in times] for name, column in columns.items()})
            for topic, columns in topics.items()
        }
        self._hold({"frame": table(times), **tables})

    def frames(self, start=0.0, stop=math.inf):
        times = (time for time in self._times.tolist() if start <= time < stop)
        return (FlatShot(time, self._brightness(time), (54, 96)) for time in times)
