"""Video files, read and written as streams."""

import heapq
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Self, TypeAlias, TypeVar

import av
import cv2
import numpy as np
from av.format import Flags
from av.stream import Disposition
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc, VideoReformatter

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import MAX_SIDE
from splatpilot.calib.errors import InputError

# Playlists and scripts, which name other files or URLs, are absent. Pictures and sound open only to be called such.
VIDEO_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,nut,mxf,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo,mjpeg"
OTHER_FORMATS = "image2,jpeg_pipe,png_pipe,bmp_pipe,tiff_pipe,webp_pipe,wav,mp3,flac,aac"
ONE_LOCAL_FILE = {
    "protocol_whitelist": "file",
    "format_whitelist": f"{VIDEO_FORMATS},{OTHER_FORMATS}",
    "pattern_type": "none",
}
MP4_FIRST_BOXES = (b"ftyp", b"mdat", b"wide")
ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
TICK = Fraction(1, 90_000)  # s
BT601 = 6  # FFmpeg's number for the matrix that OpenCV converts with
REORDERING = 32  # packets: more than a codec may move a frame from its place
TS_PACKETS = (188, 192, 204)  # bytes
MAX_KEPT = 600  # packets, while looking for the next key frame

Item = TypeVar("Item")
Packet: TypeAlias = "av.Packet[av.VideoStream]"


@dataclass(frozen=True)
class VideoFrame:
    """A decoded frame. Its pixels are converted only when asked for."""

    time: float  # s since the video's first frame
    _decoded: av.VideoFrame
    _size: tuple[int, int]
    _converters: dict[str, VideoReformatter]  # the reader's: setting one up costs more than using it

    def rgb(self) -> Pixels:
        """The picture at the reader's width and height."""
        size = self._as_stored(*self._size)
        return self._upright(self._converters["rgb24"].reformat(self._decoded, *size, "rgb24", threads=1).to_ndarray())

    def grey(self, width: int, height: int) -> Pixels:
        """The picture's luma. Most video holds that as a plane, so only the scaling costs anything."""
        luma = self._converters["yuv420p"].reformat(self._decoded, format="yuv420p", threads=1).planes[0]
        pixels = np.frombuffer(memoryview(luma), np.uint8).reshape(luma.height, -1)[:, : luma.width]
        return self._upright(cv2.resize(pixels, self._as_stored(width, height), interpolation=cv2.INTER_AREA))

    def shown(self, time: float, width: int, height: int) -> Self:
        """This frame for a caller who knows its time and size better than the file does."""
        return replace(self, time=time, _size=(width, height))

    def _as_stored(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if _quarter_turns(self._decoded) % 2 else (width, height)

    def _upright(self, pixels: cv2.typing.MatLike) -> Pixels:
        turns = _quarter_turns(self._decoded)
        return np.asarray(cv2.rotate(pixels, ROTATIONS[turns]) if turns else pixels, np.uint8)


def _quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def _declared_bytes(head: bytes) -> int:
    """The least size that an AVI or Matroska header promises. FFmpeg reads such files up to a cut without a word."""
    if match := re.match(rb"RIFF(?!\xff{4})(.{4})AVI ", head, re.DOTALL):
        return int.from_bytes(match[1], "little")
    if match := re.match(rb"\x1aE\xdf\xa3.*?\x18S\x80g\x01(?!\xff{7})(.{7})", head, re.DOTALL):
        return int.from_bytes(match[1], "big")
    return 0


def _shown_order(packets: Iterable[Packet], earliest: float) -> Iterator[int | None]:
    """The timestamps of packets, which come in the order of decoding. No frame before `earliest` can be decoded."""
    waiting: list[int] = []
    last = -math.inf
    for packet in packets:
        if packet.pts is None or (packet.dts is not None and packet.dts < last):  # a clock starts anew
            yield from sorted(waiting)
            waiting, earliest = [], -math.inf
        last = last if packet.dts is None else packet.dts
        if packet.pts is None:
            yield None
        elif packet.pts >= earliest:
            heapq.heappush(waiting, packet.pts)
        if len(waiting) > REORDERING:
            yield heapq.heappop(waiting)
    yield from sorted(waiting)


class VideoReader:
    """One local video file.

    `width` and `height` are those that a player shows: upright, with square pixels. `fps` is an average, and `seconds`
    may be a few frames off.
    """

    width: int
    height: int
    fps: float
    seconds: float
    origin: float  # s: the first frame's timestamp, or 0 without one
    _timed: bool  # whether frames carry timestamps
    _transport: bool
    _can_skip: bool  # untimed, but stored in the order shown, so that counting packets finds a frame
    _tick: float  # s: their unit
    _unread: Iterator[av.VideoFrame] | None  # the frames from the start, until something moves the file's position

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.damaged_frames = 0  # skipped by the latest call of `frames`
        self._converters = {"rgb24": VideoReformatter(), "yuv420p": VideoReformatter()}
        self._open()
        try:
            self._choose_stream()
            self._inspect()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._container.close()

    def frames(self, start: float = 0.0, stop: float = math.inf) -> Iterator[VideoFrame]:
        """The frames with `start <= time < stop`. Times always rise. A new call ends the use of the previous one."""
        skipped, frames = self._skip_to(start) if self._can_skip and start > 0 else (0, self._decode_from(start))
        for time, decoded in self._clock(((frame.pts, frame) for frame in frames), skipped):
            if time >= stop:
                return
            if time >= start:
                yield VideoFrame(time, decoded, (self.width, self.height), self._converters)

    def times(self, start: float = 0.0) -> Iterator[float]:
        """The frames' times from `start` or earlier, without decoding. It ends the use of a call of `frames`."""
        packets = (packet for packet in self._packets_from(start) if packet.size and not packet.is_discard)
        stamps = _shown_order(packets, round(self.origin / self._tick)) if self._timed else (None for _ in packets)
        return (time for time, _ in self._clock(((stamp, None) for stamp in stamps), 0))

    def _packets_from(self, start: float) -> Iterator[Packet]:
        """From a key frame at `start` or earlier."""
        self._unread, target, lead = None, min(start, self.seconds), 0.0
        while self._timed and target > lead:
            self._seek(target - lead)
            packets = self._packets()
            key = next((packet for packet in packets if packet.is_keyframe), None)
            if key is not None and key.pts is not None and key.pts * self._tick - self.origin <= start:
                return itertools.chain([key], packets)
            lead = 2 * lead + 0.5
        self._rewind()
        return self._packets()

    def _clock(self, stamped: Iterable[tuple[int | None, Item]], skipped: int) -> Iterator[tuple[float, Item]]:
        shift, last = -self.origin, -math.inf
        for index, (stamp, item) in enumerate(stamped, skipped):
            time = stamp * self._tick + shift if self._timed and stamp is not None else index / self.fps
            if time <= last:  # recordings that were joined end to end each start their clock anew
                shift += last + 1 / self.fps - time
                time = last + 1 / self.fps
            last = time = round(time, 6)
            yield time, item

    @property
    def ends_early(self) -> bool:
        """Whether it is a transport stream that stops within a packet. What comes before still plays."""
        return self._transport and all(self.path.stat().st_size % size for size in TS_PACKETS)

    @property
    def created(self) -> float | None:
        """When the file says that it was made, in seconds since 1970."""
        try:
            return datetime.fromisoformat(self._container.metadata.get("creation_time", "")).timestamp()
        except (ValueError, OverflowError):
            return None

    def entry_points(self, count: int) -> list[float]:
        """Up to `count` times spread through the video, from which `frames` starts at once: those of key frames."""
        if not self._timed:
            return [0.0]
        self._unread, times = None, {0.0}
        for share in np.arange(1, count) / count:
            self._seek(share * self.seconds)
            key = next((packet for packet in self._packets() if packet.is_keyframe), None)
            if key is not None and key.pts is not None:
                times.add(round(key.pts * self._tick - self.origin, 6))
        return sorted(time for time in times if time >= 0)

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.path} {cause}")

    def _open(self) -> None:
        if not self.path.exists():
            raise self._error("does not exist")
        if not self.path.is_file():
            raise self._error("is a folder, not a video" if self.path.is_dir() else "is not a regular file")
        with self.path.open("rb") as file:
            head = file.read(128)
        if not head:
            raise self._error("is empty")
        if _declared_bytes(head) > self.path.stat().st_size:
            raise self._error("is cut off: it is shorter than its header says")
        try:
            self._container = av.open(
                f"file:{self.path.absolute()}", container_options=ONE_LOCAL_FILE, metadata_errors="replace"
            )
        except av.FFmpegError as error:
            if head[4:8] in MP4_FIRST_BOXES:
                raise self._error("is cut off or damaged: its index is missing") from error
            raise self._error("is not a video in a known format") from error

    def _choose_stream(self) -> None:
        """Take the largest video: dashcams store the rear camera or a preview beside the front one."""
        streams = self._container.streams
        videos = [video for video in streams.video if Disposition.attached_pic not in video.disposition]
        if not videos:
            raise self._error("holds sound but no video" if streams.audio else "is cut off or holds no video")
        if not (videos := [video for video in videos if video.codec_context is not None]):
            raise self._error("uses a video codec that cannot be decoded")
        self._stream = max(videos, key=lambda video: video.width)
        self._stream.thread_type = "AUTO"

    def _inspect(self) -> None:
        container, stream = self._container, self._stream
        if any(entry.pos + entry.size > (container.size or 0) for entry in stream.index_entries[-1:]):
            raise self._error("is cut off: its index lists frames past its end")
        decoded = self._decode()
        opening = list(itertools.islice(decoded, 2))
        if len(opening) < 2:
            raise self._error(
                "is a still picture, not a video" if opening else "is cut off or damaged: no frame decodes"
            )
        self._unread = itertools.chain(opening, decoded)

        first = opening[0]
        size = (round(first.width * (stream.sample_aspect_ratio or 1)), first.height)
        self.width, self.height = size[::-1] if _quarter_turns(first) % 2 else size
        if not 1 <= min(size) <= max(size) <= MAX_SIDE:
            raise self._error(f"is {self.width}x{self.height} pixels; a side must be from 1 to {MAX_SIDE}")
        self._timed = first.pts is not None and Flags.no_timestamps not in Flags(container.format.flags)
        self._transport = container.format.name == "mpegts"
        self._can_skip = not self._timed and not stream.codec_context.has_b_frames
        self.origin = first.time if self._timed else 0.0
        rate = stream.average_rate if self._timed else stream.codec_context.framerate
        self.fps = float(rate or stream.guessed_rate or 25)
        self._tick = float(stream.time_base or TICK)
        if self._timed and stream.duration:
            self.seconds = stream.duration * self._tick
        elif self._timed and container.duration:
            self.seconds = container.duration / av.time_base
        else:  # a raw stream, or a recording that was never closed, does not say
            self._rewind()
            self.seconds = sum(packet.size > 0 for packet in self._packets()) / self.fps
            self._unread = None

    def _decode_from(self, start: float) -> Iterator[av.VideoFrame]:
        """Frames from `start` or earlier."""
        unread, self._unread = self._unread, None
        target, lead = min(start, self.seconds), 0.0
        while self._timed and target > lead:
            self._seek(target - lead)
            decoded, unread = self._decode(), None
            first = next(decoded, None)
            if first is not None and first.pts is not None and round(first.time - self.origin, 6) <= start:
                return itertools.chain([first], decoded)
            lead = 2 * lead + 0.5  # with no index a seek lands between key frames, and decoding resumes too late
        if unread is not None:
            return unread
        self._rewind()
        return self._decode()

    def _skip_to(self, start: float) -> tuple[int, Iterator[av.VideoFrame]]:
        """The number of frames before the last key frame at or before `start`, and the frames from that one on."""
        self._unread = None
        self._rewind()
        packets, skipped = self._packets(), 0
        kept: list[Packet] = []
        for index, packet in enumerate(packets):
            if packet.is_keyframe and index <= start * self.fps:
                skipped, kept = index, []
            kept.append(packet)
            if index >= start * self.fps or len(kept) > MAX_KEPT:
                break
        return skipped, self._decode(itertools.chain(kept, packets))

    def _rewind(self) -> None:
        """Not every format can seek to its very first frame."""
        self.close()
        self._open()
        self._choose_stream()

    def _seek(self, time: float) -> None:
        with self._reading():
            self._container.seek(round((self.origin + time) / self._tick), stream=self._stream)

    def _packets(self) -> Iterator[Packet]:
        with self._reading():
            yield from self._container.demux(self._stream)

    def _decode(self, packets: Iterable[Packet] | None = None) -> Iterator[av.VideoFrame]:
        """Like a player, go on past a damaged frame. Before the first good one, errors only mean a missed key frame."""
        self.damaged_frames, started = 0, False
        for packet in packets or self._packets():
            try:
                frames = packet.decode()
            except av.FFmpegError:
                self.damaged_frames += started
                continue
            started |= bool(frames)
            yield from frames

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise self._error(f"is cut off or damaged: {error.strerror}") from error


class VideoWriter:
    """Writes H.264 in an MP4 that browsers play. An odd side grows by one pixel, as they need even ones.

    It never overwrites. Leaving the `with` block by an error removes the file; Ctrl-C keeps what was written.
    """

    def __init__(self, path: Path | str, width: int, height: int, fps: float) -> None:
        self.path = Path(path)
        self._shape, self._fps, self._next_time, self._last_tick = (height, width, 3), fps, 0.0, -1
        rate = Fraction(fps).limit_denominator(1001)
        try:
            self.path.touch(exist_ok=False)
        except FileExistsError as error:
            raise InputError(f"{path} exists already; choose another name or remove it") from error
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from error
        self._container = av.open(f"file:{self.path.absolute()}", "w", "mp4", options={"movflags": "+faststart"})
        self._stream = self._container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "24"})
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.time_base, codec.gop_size, codec.thread_type = TICK, math.ceil(2 * fps), "FRAME"
        codec.colorspace, codec.color_range = BT601, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        keep = False
        try:
            with self._container:
                if self._last_tick >= 0 and not isinstance(error, Exception):
                    self._mux(None)
                    self._container.close()
                    keep = True
        finally:
            if not keep:
                self.path.unlink(missing_ok=True)

    def write(self, rgb: Pixels, time: float | None = None) -> None:
        """Add a picture, shown at `time` seconds or else one frame period after the last."""
        if rgb.shape != self._shape or rgb.dtype != np.uint8:
            raise ValueError(f"{self.path} takes uint8 pictures of shape {self._shape}, not {rgb.dtype} {rgb.shape}")
        height, width = rgb.shape[:2]
        even = cv2.copyMakeBorder(rgb, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_numpy_buffer(
            np.asarray(cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420), np.uint8), "yuv420p"
        )
        time = self._next_time if time is None else time
        self._next_time, self._last_tick = time + 1 / self._fps, max(round(time / TICK), self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, TICK
        self._mux(frame)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = round(1 / self._fps / TICK)  # only the last counts: without it players drop that frame
            self._container.mux(packet)
