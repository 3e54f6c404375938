"""Turns a replay's messages into what there is to show: each picture, with all that followed from it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from splatpilot.calib.arrays import Pixels
from splatpilot.runtime.messages import Message
from splatpilot.runtime.screen.feed import MAX_PICTURE_AGE

BLIND_STEP = 0.1  # s between instants while no pictures come


class Instant(NamedTuple):
    time: float
    rgb: Pixels | None
    newest: dict[str, Message]  # by topic, just before the next instant


def instants(messages: Iterable[Message]) -> Iterator[Instant]:
    newest: dict[str, Message] = {}
    since, rgb, patience = None, None, MAX_PICTURE_AGE
    for message in messages:
        is_frame = message.topic == "frame"
        if is_frame or since is None or message.time - since > patience:
            if since is not None and (rgb is not None or not is_frame):
                yield Instant(since, rgb, newest.copy())
            patience = MAX_PICTURE_AGE if is_frame or since is None else BLIND_STEP
            since, rgb = message.time, message.body.rgb if is_frame else None
        newest[message.topic] = message
    if since is not None:
        yield Instant(since, rgb, newest)
