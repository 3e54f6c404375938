import math
from typing import get_type_hints

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatpilot.hardware.car import CarState
from splatpilot.hardware.devices import AdapterStatus, CanFrame
from splatpilot.runtime.messages import (
    TOPICS,
    Alert,
    Assist,
    Can,
    Command,
    Health,
    Level,
    Message,
    Picture,
    Planned,
    Read,
    SendCan,
    Sound,
    View,
)
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.realtime import PROCESSES
from splatpilot.runtime.wire import SCHEMA, decode, encode

NUMBERS, FLAGS = st.floats(allow_nan=False), st.booleans()
SEQS = st.integers(0, 2**64 - 1)
FRAMES = st.lists(st.builds(CanFrame, st.integers(0, 2**29), st.binary(max_size=64), st.integers(0, 2))).map(tuple)
TEXTS, SIDES = st.text("aé "), st.integers(-1, 1)
ALERTS = st.builds(Alert, TEXTS, TEXTS, st.sampled_from(Level), NUMBERS)
BODIES = {
    "can": st.builds(Can, FRAMES, st.builds(AdapterStatus, FLAGS, FLAGS, FLAGS)),
    "sendcan": st.builds(SendCan, FRAMES, FLAGS, NUMBERS, FLAGS, ALERTS, NUMBERS),
    "command": st.builds(Command, st.sampled_from(Assist), ALERTS, *[NUMBERS] * 4, FLAGS, TEXTS, NUMBERS),
    "car_state": st.builds(
        CarState, *[{float: NUMBERS, bool: FLAGS, int: SIDES}[kind] for kind in get_type_hints(CarState).values()]
    ),
    "health": st.builds(Health, NUMBERS, TEXTS),
    "sound": st.builds(Sound, FLAGS),
}


@pytest.mark.parametrize("topic", BODIES)
@given(data=st.data(), time=NUMBERS, seq=SEQS)
def test_a_message_survives_the_wire(topic, data, time, seq):
    message = Message(topic, data.draw(BODIES[topic]), time, seq, (Read("plan", seq), Read("can", 1)), 2.5)
    assert decode(encode(message)) == message


def test_arrays_and_nan_survive_the_wire():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)[:, ::2]
    view = View(pixels, 1.0, Picture.frozen)
    np.testing.assert_equal(decode(encode(Message("view", view, 1.0, 0))).body, view)

    plan = Plan(math.nan, 0.1, 0.2, 0.3, 0.4, 0.5, np.array([[0.1, math.nan], [1 / 3, 2]]))
    np.testing.assert_equal(
        vars(decode(encode(Message("plan", Planned(plan, 1.0, "cpu"), 1.0, 0))).body.plan), vars(plan)
    )


def test_the_table_the_schema_and_the_processes_agree():
    on_wire = [topic for topic in TOPICS if topic != "frame"]
    assert len(SCHEMA.Message.schema.union_fields) == len(on_wire)
    for body in (TOPICS[topic].body for topic in on_wire):
        fields = getattr(SCHEMA, body.__name__).schema.fieldnames
        assert [name.lower() for name in fields] == [name.replace("_", "") for name in get_type_hints(body)]
    assert {topic.writer for topic in TOPICS.values()} <= {*PROCESSES, "supervisor"}
