"""What the nodes say to each other, and the table of topics. Times are seconds on the monotonic clock."""

from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from splatpilot.calib.arrays import Pixels
from splatpilot.hardware.car import CarState
from splatpilot.hardware.devices import AdapterStatus, CanFrame
from splatpilot.runtime.plan import Plan

SEQS_PER_LIFE = 2**32  # a restarted process numbers its messages from the next multiple of this
LIVES_PER_GRAPH = 2**20  # and a new supervisor numbers those lives from the next multiple of this
MEMORY_S = 2.0  # between the points from which a replay can start


class Frame(NamedTuple):
    rgb: Pixels


class Picture(StrEnum):
    """What the pixels alone say of a picture."""

    clear = "clear"
    covered = "covered"
    frozen = "frozen"


class View(NamedTuple):
    """A frame warped into the model's view."""

    pixels: Pixels
    frame_time: float
    picture: Picture = Picture.clear


class Planned(NamedTuple):
    plan: Plan
    frame_time: float
    provider: str
    picture: Picture = Picture.clear


class Can(NamedTuple):
    """The frames that arrived during one tick."""

    frames: tuple[CanFrame, ...]
    adapter: AdapterStatus = AdapterStatus()


class Assist(StrEnum):
    off = "off"
    ready = "ready"
    engaged = "engaged"
    overridden = "overridden"  # the driver steers too, and assist may help but never resist
    handing_back = "handing_back"  # under an alarm, and for a bounded time

    @cached_property
    def active(self) -> bool:
        return self not in (Assist.off, Assist.ready)


class Level(StrEnum):
    none = "none"
    notice = "notice"  # on the screen
    warning = "warning"  # with a sound too, and on the car's cluster
    alarm = "alarm"  # the driver must steer

    @cached_property
    def rank(self) -> int:
        return list(Level).index(self)


class Alert(NamedTuple):
    what: str = ""  # has happened
    action: str = ""  # for the driver
    level: Level = Level.none
    urgency: float = 1.0  # of an alarm: it rises from 0 as the time left to take the wheel runs out


class Command(NamedTuple):
    assist: Assist
    alert: Alert = Alert()
    curvature: float = 0.0  # 1/m: the plan's, within the limits on acceleration and jerk
    effort: float = 0.0  # torque, steering-wheel angle or curvature, by the car's control type; positive left
    frame_time: float = 0.0  # of the frame behind this command
    authority: float = 0.0  # assist's share of the steering: from 1 it fades to 0, which is none at all
    yielding: bool = False  # to a driver whose blinker is on
    manoeuvre: str = "follow"  # the policy's command
    locked_until: float = 0.0
    collision: Level = Level.none  # apart from `alert`, so that neither can hide the other


class SendCan(NamedTuple):
    frames: tuple[CanFrame, ...]
    steering: bool
    frame_time: float  # of the frame that the steering acts on
    engaged: bool = False  # steering, or yielding and about to steer again
    alarm: Alert = Alert()  # the car process's own, when it has stopped steering without being told to
    locked_until: float = 0.0  # kept here for a restarted controls process


class Health(NamedTuple):
    """The defaults describe a sound device."""

    celsius: float = 0.0  # NaN without a sensor
    lost: str = ""  # a process that has just died


class Sound(NamedTuple):
    works: bool = True


class Recording(NamedTuple):
    trouble: str = ""  # why the drive is not being recorded


class Bookmark(NamedTuple):
    """The driver wants to look at this moment later."""

    source: str = "screen"


class Encoded(NamedTuple):
    message: bytes


class Memory(NamedTuple):
    """All that a replay needs to take a process up from here."""

    nodes: bytes  # see log/state.py
    newest: tuple[Encoded, ...]  # the messages that it had at hand


class Read(NamedTuple):
    topic: str
    seq: int


class Message(NamedTuple):
    """A body, with the record of the step that made it. `time` and `reads` are all it takes to repeat that step."""

    topic: str
    body: Any
    time: float
    seq: int
    reads: tuple[Read, ...] = ()
    published: float = 0.0  # when it left its process: for measuring, never for deciding


class Topic(NamedTuple):
    body: type
    hz: float
    writer: str  # a process


TOPICS = {
    "frame": Topic(Frame, 20, "camera"),
    "view": Topic(View, 20, "model"),
    "plan": Topic(Planned, 20, "model"),
    "can": Topic(Can, 100, "car"),
    "car_state": Topic(CarState, 100, "car"),
    "command": Topic(Command, 100, "controls"),
    "sendcan": Topic(SendCan, 100, "car"),
    "health": Topic(Health, 10, "supervisor"),
    "sound": Topic(Sound, 10, "sound"),
    "recording": Topic(Recording, 2, "logger"),
    "bookmark": Topic(Bookmark, 0, "screen"),
    "model_memory": Topic(Memory, 1 / MEMORY_S, "model"),
    "controls_memory": Topic(Memory, 1 / MEMORY_S, "controls"),
    "car_memory": Topic(Memory, 1 / MEMORY_S, "car"),
}
