"""Our own routes: a whole one, or one of its segments."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from splatpilot.calib.errors import InputError
from splatpilot.runtime.log import layout, tables, video
from splatpilot.runtime.log.header import Header, is_plain_file, model_hash
from splatpilot.runtime.log.segment import Block, Segment
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import TOPICS, Message
from splatpilot.runtime.policy import BUNDLED, MAX_BYTES
from splatpilot.sim.sources.route import Route, Shot, Table

MOMENTS = ("frame_time", "locked_until")  # columns that hold a time, or 0 for none


def recognises(path: Path) -> bool:
    return bool(_segment_folders(Path(path)))


class OwnRoute(Route):
    """Besides the usual topics it has `bookmark`, `health`, `sound`, `recording`, `adapter` and `steering`.

    Tables and pictures count time from the start. Messages keep the clock of the drive, which read `origin` then.
    """

    kind = "splatpilot"

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._all = [Segment(folder) for folder in _segment_folders(self.path)]
        if not self._all:
            raise InputError(f"{path} is not a splatpilot route")
        self._spans = [(segment, segment.summary) for segment in self._all if segment.summary]
        self.header = next(filter(None, (segment.header() for segment in self._all)), Header())
        whole = layout.summarise(summary for _, summary in self._spans) or layout.Summary(start=0, stop=0)
        self.origin, self.seconds, self.stored_topics = whole.start, whole.stop - whole.start, whole.topics
        self.car, self.mount_known = self.header.car, self.header.mount_known
        self.camera = self.header.camera if "frame" in whole.topics else None
        self.truncated = any(segment.truncated for segment in self._all)

        topics = [
            topic for topic in whole.topics if topic == "frame" or topic not in TOPICS or tables.from_messages(topic)
        ]
        if self.header.setup:
            topics += [name for name, source in tables.PER_TICK.items() if source in topics] + ["bookmark"]
        self.topics = tuple(sorted(set(topics)))

        seams = [
            (before.stop, after.start)
            for (segment, before), (following, after) in pairwise(self._spans)
            if segment.truncated or int(following.folder.name) != int(segment.folder.name) + 1
        ]
        self.gaps = sorted((start - self.origin, stop - self.origin) for start, stop in [*whole.gaps, *seams])

    def model(self) -> Path:
        """The file that drove: the route's own copy, or the bundled policy if that is the same."""
        for path in (self._all[0].folder.absolute().parent / layout.MODEL, BUNDLED):
            if (
                is_plain_file(path)
                and path.stat().st_size <= MAX_BYTES
                and model_hash(path) == self.header.model_sha256
            ):
                return path
        raise InputError(f"{self.path} lacks the model that drove it: name one with --model")

    def pieces(self, topics: Collection[str], start: float = 0.0, stop: float = math.inf) -> Iterator[dict[str, Table]]:
        for segment in self._between(start, stop):
            piece = self._tables(segment, topics, start, stop)
            if "frame" in piece:
                piece["frame"] = piece["frame"][["time"]].astype([("time", float)])
            yield {topic: rows[(rows["time"] >= start) & (rows["time"] < stop)] for topic, rows in piece.items()}

    def frames(self, start: float = 0.0, stop: float = math.inf) -> Iterator[Shot]:
        for segment in self._between(start, stop):
            if self.camera and len(rows := self._tables(segment, ["frame"], 0.0, stop)["frame"]):
                yield from video.decode(segment.video, self.camera, rows, start, stop)

    def messages(
        self, start: float = 0.0, stop: float = math.inf, topics: Collection[str] = tuple(TOPICS)
    ) -> Iterator[Message]:
        """Those with `start <= time - origin < stop`, in order of publication. Pictures come from `frames`."""
        origin = self.origin
        for message in self.blocks_of_messages(start, stop, topics):
            if start <= message.time - origin < stop:
                yield message

    def blocks_of_messages(self, start: float, stop: float, topics: Collection[str]) -> Iterator[Message]:
        """As `messages`, with up to half a second more at each end, so that none lacks an earlier one that it read."""
        for segment in self._between(start, stop):
            yield from segment.messages(topics, *self._on_the_clock(start, stop))

    def _on_the_clock(self, start: float, stop: float) -> tuple[float, float]:
        return self.origin + start - 1e-6, self.origin + stop + 1e-6  # the sums are rounded

    def _between(self, start: float, stop: float) -> Iterator[Segment]:
        start, stop = self._on_the_clock(start, stop)
        for segment, summary in self._spans:
            if summary.stop >= start and summary.start < stop:
                yield segment
                self.truncated |= segment.truncated

    def _tables(self, segment: Segment, topics: Collection[str], start: float, stop: float) -> dict[str, Table]:
        topics = [topic for topic in topics if topic in self.topics]
        stored = {*topics, *(tables.PER_TICK.get(topic, topic) for topic in topics)}
        blocks = list(segment.blocks(stored, *self._on_the_clock(start, stop)))
        piece = {}
        with segment.decoding():
            for topic in topics:
                rows = self._empty_rows(topic) if self._lacks_rows(blocks, topic) else tables.table(blocks, topic)
                if topic == "frame":
                    rows = rows.astype(layout.FRAME_ROW)
                    rows = rows[(rows["offset"] >= 0) & (rows["size"] > 0)]
                    rows = rows[rows["size"] <= segment.video_bytes - rows["offset"]]
                rows["time"] -= self.origin
                for name in set(MOMENTS) & set(rows.dtype.names or ()):
                    rows[name] -= self.origin * (rows[name] != 0)
                piece[topic] = rows if (np.diff(rows["time"]) >= 0).all() else rows[rows["time"].argsort(kind="stable")]
        return piece

    def _lacks_rows(self, blocks: list[Block], topic: str) -> bool:
        source = tables.PER_TICK.get(topic, topic) if self.header.setup else topic
        return not any(source in block.plain for block in blocks)

    def _empty_rows(self, topic: str) -> Table:
        """With the columns that the topic has elsewhere in the route."""
        if topic == "frame":
            return np.zeros(0, layout.FRAME_ROW)
        stored = {topic, tables.PER_TICK.get(topic, topic)}
        holders = (segment for segment, summary in self._spans if stored & set(summary.topics))
        first = next((block for segment in holders for block in segment.blocks(stored) if block.plain), None)
        return tables.table([first] if first else [], topic)[:0]


def save(
    source: Route,
    path: Path,
    topics: Collection[str] | None = None,
    start: float = 0.0,
    stop: float = math.inf,
    progress: Callable[[float, float], None] = lambda *_: None,
) -> None:
    """Write any recording's tables as a route of ours, and its pictures if `frame` is among the `topics`."""
    topics = source.topics if topics is None else topics
    camera = source.camera if "frame" in topics else None

    def slices() -> Iterator[tuple[float, str, Table | Shot]]:
        for piece in source.pieces([topic for topic in topics if topic != "frame"], start, stop):
            parts = [
                (float(part["time"][0]), topic, part)
                for topic, rows in piece.items()
                for part in np.split(rows, np.flatnonzero(np.diff(rows["time"] // (layout.BLOCK_S / 2))) + 1)
                if len(part)
            ]
            yield from sorted(parts, key=lambda part: part[0])

    shots: Iterator[tuple[float, str, Table | Shot]]
    shots = ((shot.time, "frame", shot) for shot in (source.frames(start, stop) if camera else ()))
    with RouteWriter(
        path, Header(car=source.car, camera=camera, mount_known=source.mount_known), origin=start
    ) as route:
        for time, topic, item in heapq.merge(slices(), shots, key=lambda entry: entry[0]):
            if isinstance(item, np.ndarray):
                route.write_rows(topic, item)
            else:
                route.write_picture(item.rgb(), time)
            progress(time - start, min(stop, source.seconds) - start)


def _segment_folders(path: Path) -> list[Path]:
    if path.name == layout.LOG and path.is_file():
        path = path.parent
    if not path.is_dir():
        return []
    folders = [path] if (path / layout.LOG).exists() else layout.segment_folders(path)
    return folders if any(is_plain_file(folder / layout.LOG) for folder in folders) else []
