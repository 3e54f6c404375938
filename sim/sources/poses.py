"""What a camera's path says of its mount and of the car's motion. Poses are [N, 4, 4], from the camera's axes."""

import math
from dataclasses import replace

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import VEHICLE_TO_OPTICAL, Camera, rotation, transform

EARTH_RADIUS = 6_371_000.0  # m
MIN_SPEED = 1.0  # m/s, below which the direction of travel is noise
STRAIGHT = 0.005  # 1/m: in a tighter bend a camera ahead of the rear axle moves sideways
MIN_STEPS = 5


def motion(times: Floats, poses: Floats) -> tuple[Floats, Floats]:
    """The velocity in the camera's axes [N, 3], and the path's curvature [N]."""
    if len(times) < 2:
        return np.zeros((len(times), 3)), np.zeros(len(times))
    turns, rates = poses[:, :3, :3], np.gradient(poses, times, axis=0)
    velocity = np.einsum("nij,ni->nj", turns, rates[:, :3, 3])
    yaw_rate = -np.einsum("ni,ni->n", turns[:, :, 0], rates[:, :3, 2])  # the view ahead swings away from the right
    return velocity, curvature_of(yaw_rate, np.copysign(np.linalg.norm(velocity, axis=1), velocity[:, 2]))


def curvature_of(yaw_rate: Floats, speed: Floats) -> Floats:
    return np.divide(yaw_rate, speed, out=np.zeros(len(speed)), where=np.abs(speed) > MIN_SPEED)


def aimed(lens: Camera, times: Floats, poses: Floats) -> Camera | None:
    """With the pitch and yaw at which the camera looks away from its travel, if it travelled straight for a while."""
    velocity, curvature = motion(times, poses)
    straight = velocity[(velocity[:, 2] > 2 * MIN_SPEED) & (np.abs(curvature) < STRAIGHT)]
    if len(straight) < MIN_STEPS:
        return None
    right, down = np.median(straight[:, :2] / straight[:, 2:], axis=0)
    return replace(lens, pitch=math.atan(-down), yaw=math.atan2(right, math.hypot(1, down)))


def start_of(pose: Floats, height: float) -> Floats:
    """The matrix from a frame with z up to the one where this camera is `height` above the origin and looks along x."""
    heading = math.atan2(pose[1, 2], pose[0, 2])
    return np.linalg.inv(transform(rotation(heading), pose[:3, 3] - (0.0, 0.0, height)))


def optical(turns: Floats, positions: Floats) -> Floats:
    """Poses from those of a body with x forward, y left and z up."""
    return transform(turns @ VEHICLE_TO_OPTICAL.T, positions)
