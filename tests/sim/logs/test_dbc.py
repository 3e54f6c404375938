import numpy as np
import pytest
from array_route import can_table
from opendbc.can.parser import get_raw_value

from splatpilot.sim.logs.dbc import decode, decoded, messages_on


@pytest.mark.parametrize("car", ["TOYOTA_RAV4", "HYUNDAI_IONIQ_5", "VOLKSWAGEN_GOLF_MK7", "CHEVROLET_VOLT"])
def test_every_signal_decodes_as_in_opendbc(car):
    chance = np.random.default_rng(0)
    assert len(messages_on(car, 0)) > 20
    for address, message in messages_on(car, 0).items():
        payloads = [chance.bytes(message.size).ljust(64, b"\0") for _ in range(4)]
        table = decode(message, can_table([(0, 0, address, data) for data in payloads]))
        for name, signal in message.sigs.items():
            raw = [get_raw_value(data, signal) for data in payloads]
            signed = [value - (signal.is_signed and value >> signal.size - 1 << signal.size) for value in raw]
            assert table[name].tolist() == [value * signal.factor + signal.offset for value in signed], name


def test_messages_are_named_by_bus_and_what_is_not_described_is_left_alone():
    frames = can_table([(0, 0, 0x25, bytes(8)), (0, 128, 0x2E4, bytes(5)), (0, 0, 0xAA, b"12"), (0, 0, 1, bytes(8))])
    assert list(dict(decoded({"can": frames}, "TOYOTA_RAV4"))) == ["can0.STEER_ANGLE_SENSOR", "can128.STEERING_LKA"]
    assert not list(decoded({"can": frames}, "../no such car"))
