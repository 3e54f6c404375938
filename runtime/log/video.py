"""A segment's video: a bare H.264 stream, which needs no closing. The log holds each picture's time and place in it."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import Camera
from splatpilot.hardware.video import BT601, VideoFrame

RATE = 20  # Hz: only players and the encoder's budget go by it
KEY_EVERY = 20  # pictures
MAX_BITS_PER_PIXEL = 0.35  # which is 48 MB a minute at 1280x720, however noisy the night
MAX_PICTURE_BYTES = 64 * 2**20


def to_yuv(rgb: Pixels) -> Pixels:
    """A copy for `Encoder`. An odd side grows by one pixel."""
    height, width = rgb.shape[:2]
    if height % 2 or width % 2:
        rgb = np.pad(rgb, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), np.uint8)


class Encoder:
    """Each picture comes out at once, so none is lost inside it."""

    def __init__(self, first: Pixels) -> None:
        codec = self._codec = av.CodecContext.create("libx264", "w")
        codec.width, codec.height, codec.pix_fmt = first.shape[1], first.shape[0] * 2 // 3, "yuv420p"
        codec.time_base, codec.framerate = Fraction(1, RATE), Fraction(RATE)
        codec.gop_size, codec.thread_count = KEY_EVERY, 1
        codec.colorspace, codec.color_range = BT601, ColorRange.MPEG
        budget = str(max(round(codec.width * codec.height * RATE * MAX_BITS_PER_PIXEL), 10**6))
        codec.options = {
            "preset": "ultrafast",
            "tune": "zerolatency",
            "crf": "26",
            "maxrate": budget,
            "bufsize": budget,
        }
        self._count = 0

    def encode(self, yuv: Pixels) -> tuple[bytes, bool]:
        """The picture's bytes, and whether decoding can start from it."""
        frame = av.VideoFrame.from_numpy_buffer(yuv, "yuv420p")
        frame.pts, self._count = self._count, self._count + 1
        (packet,) = self._codec.encode(frame)
        return bytes(packet), packet.is_keyframe


def decode(path: Path, camera: Camera, rows: NDArray[np.void], start: float, stop: float) -> Iterator[VideoFrame]:
    """The pictures with `start <= time < stop`. Those that are damaged are left out."""
    keys = np.flatnonzero(rows["key"] & (rows["time"] <= start))
    codec = av.CodecContext.create("h264", "r")
    codec.thread_count, codec.options = 1, {"max_pixels": str((camera.width + 128) * (camera.height + 128))}
    converters = {"rgb24": VideoReformatter(), "yuv420p": VideoReformatter()}
    with path.open("rb") as file:
        for time, offset, size, _ in rows[keys[-1] if len(keys) else 0 :].tolist():
            if time >= stop:
                return
            file.seek(offset)
            try:
                pictures = codec.decode(av.Packet(file.read(min(size, MAX_PICTURE_BYTES))))
            except av.FFmpegError:
                continue
            if pictures and time >= start:
                yield VideoFrame(time, pictures[-1], (camera.width, camera.height), converters)
