"""Writes routes as a comma device does, from a schema that is newer than the reader's."""

import bz2
import re
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import capnp
import numpy as np
import zstandard
from opendbc.car import structs

from splatpilot.sim.sources import openpilot

BOOT = 1000.0  # s on the device's clock when the drive began
SIZE = (192, 120)
PACKINGS = {"": bytes, ".bz2": bz2.compress, ".zst": zstandard.compress}


def _newer_schema():
    text = Path(openpilot.__file__).with_name("events.capnp").read_text().replace("@0xd41c", "@0xe52d")
    text = text.replace("  union {\n    initData", "  union {\n    novelty @155 :Text;\n    initData")
    text = text.replace("struct CanFrame {", "struct CanFrame {\n  wide @4 :UInt64;\n  note @5 :Text;")
    with tempfile.NamedTemporaryFile("w", suffix=".capnp") as file:
        file.write(text)
        file.flush()
        return capnp.SchemaParser().load(file.name)


SCHEMA = _newer_schema()
CAR_STRUCTS = {"carState": structs.CarState, "carControl": structs.CarControl, "carParams": structs.CarParams}


def event(time, name, body, words=None):
    """With few `words` in its first segment, a message spreads over several and has far pointers."""
    message = SCHEMA.Event.new_message(num_first_segment_words=words, logMonoTime=round((BOOT + time) * 1e9))
    message.from_dict({name: CAR_STRUCTS[name].new_message(**body) if name in CAR_STRUCTS else body})
    return message.to_bytes()


def frame_time(frame_id):
    return 0.05 * frame_id + 0.001 * (frame_id % 3)


def brightness(frame_id):
    return 20 + 7 * frame_id % 200


def segment_events(number, seconds, frame_ids, device=4, car="TOYOTA RAV4 2017"):
    """The speed is 20 m/s plus the time. Assist is on from 0.5 s, and the driver pushes left from 1 s to 1.5 s."""
    begin = number * seconds
    yield event(0.0, "initData", {"deviceType": device})
    yield event(begin, "carParams", {"carFingerprint": car})
    for tick in range(round(100 * begin), round(100 * (begin + seconds))):
        time = tick / 100
        state = {"vEgo": 20 + time, "steeringAngleDeg": 5.0, "cruiseState": {"available": True}}
        yield event(time, "carState", {**state, "steeringPressed": 1 <= time < 1.5, "steeringTorque": 150.0})
        yield event(time + 0.002, "carControl", {"enabled": time >= 0.5, "actuators": {"curvature": 0.25}})
        frames = [{"address": 0x25, "dat": tick.to_bytes(3), "src": 0, "note": "new"}, {"address": 9, "src": 2}]
        yield event(time + 0.001, "can", frames, words=4 if tick % 2 else None)
        if tick % 50 == 0:
            alert = {"alertText1": "TAKE CONTROL", "alertText2": "Now", "alertStatus": 2} if time == 1.5 else {}
            yield event(time, "selfdriveState", alert)
            yield event(time, "novelty", "unheard of")
            yield event(time, "liveCalibration", {"calStatus": 1, "rpyCalib": [0, 0.03, -0.02], "height": [1.4]})
        if tick % 5 == 4 and (frame_id := tick // 5) in frame_ids:
            taken = round((BOOT + frame_time(frame_id)) * 1e9)
            entry = {"segmentNum": number, "segmentId": frame_ids.index(frame_id), "timestampEof": taken}
            yield event(time, "roadEncodeIdx", entry)


def write_video(path, frame_ids, size=SIZE):
    """Raw HEVC, or for a .ts file H.264 stamped with the device's clock."""
    raw = path.suffix == ".hevc"
    with av.open(str(path), "w", "hevc" if raw else "mpegts", options={} if raw else {"mpegts_copyts": "1"}) as file:
        settings = {"x265-params": "log-level=none:bframes=0:keyint=10:pools=none"} if raw else {"g": "10"}
        stream = file.add_stream("libx265" if raw else "libx264", 20, {"preset": "ultrafast", **settings})
        stream.width, stream.height, stream.codec_context.time_base = *size, Fraction(1, 1000)
        for frame_id in frame_ids:
            frame = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), brightness(frame_id), np.uint8))
            frame.pts, frame.time_base = round((BOOT + frame_time(frame_id)) * 1000), Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    if raw:  # a device writes the parameter sets only once
        units = re.split(rb"(?=\x00\x00\x01)", path.read_bytes())
        path.write_bytes(b"".join(unit for i, unit in enumerate(units) if i < 4 or unit[3] >> 1 not in (32, 33, 34)))


def write_segment(folder, number=0, seconds=2, dropped=(), log="rlog", video=None, size=SIZE, start="", **more):
    """Returns the ids of the frames in it."""
    folder.mkdir(parents=True, exist_ok=True)
    frame_ids = [each for each in range(20 * seconds * number, 20 * seconds * (number + 1)) if each not in dropped]
    data = b"".join(segment_events(number, seconds, frame_ids, **more))
    (folder / (start + log)).write_bytes(PACKINGS[Path(log).suffix](data))
    if video:
        write_video(folder / (start + video), frame_ids, size)
    return frame_ids
