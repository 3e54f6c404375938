"""The driver, through the real libusb1 binding, against a fake panda with opendbc's safety code in it."""

import os
import subprocess
import sys
from contextlib import closing

import pytest
from fake_panda import FakePanda, fake_usb, packet
from hypothesis import given
from hypothesis import strategies as st
from opendbc.can import CANPacker

from splatpilot.calib.errors import InputError
from splatpilot.hardware.devices import UNPLUGGED, AdapterStatus, CanFrame
from splatpilot.hardware.panda import Panda, PandaBus, SafetyMode, diagnostic_panda
from splatpilot.hardware.panda.protocol import LENGTHS, GarbledError, pack, unpack
from splatpilot.hardware.platforms import safety_mode

pytestmark = pytest.mark.real_time

TOYOTA = SafetyMode(*safety_mode("TOYOTA_RAV4"))
PACKER = CANPacker("toyota_new_mc_pt_generated")
NOISE = CanFrame(0x123, b"\x01\x02", 1)
VIN_REQUEST = CanFrame(0x7DF, b"\x02\x09\x02".ljust(8, b"\0"), 1)

frames = st.builds(
    CanFrame,
    st.integers(0, 0x7FF) | st.integers(0x800, 2**29 - 1),
    st.sampled_from(LENGTHS).flatmap(lambda length: st.binary(min_size=length, max_size=length)),
    st.integers(0, 2),
)


def steering(torque, bus=0):
    signals = {"STEER_TORQUE_CMD": torque, "STEER_REQUEST": torque != 0}
    return CanFrame(*PACKER.make_can_msg("STEERING_LKA", bus, signals))


def cruise(on):
    return CanFrame(*PACKER.make_can_msg("PCM_CRUISE", 0, {"CRUISE_ACTIVE": on}))


@pytest.fixture
def hub():
    with fake_usb() as hub:
        yield hub


class Bench:
    def __init__(self, hub, *mode):
        self.panda, self.now = hub.devices[0], 0.0
        self.bus = PandaBus(*mode, clock=lambda: self.now)
        self.bus.receive()

    def tick(self, *said, seconds=0.1):
        """Returns what the host heard. `to_car` is what reached the car."""
        self.now += seconds
        self.to_car = self.panda.exchange(said, self.now)
        heard = self.bus.receive()
        self.bus.heartbeat(engaged=True)
        return heard


@given(st.lists(frames, max_size=8), st.integers(1, 100))
def test_packets_survive_any_cut_between_transfers(sent, size):
    stream, heard, rest = b"".join(map(packet, sent)), [], b""
    assert b"".join(map(pack, sent)) == stream
    for start in range(0, len(stream), size):
        more, rest = unpack(rest + stream[start : start + size])
        heard += more
    assert (heard, rest) == (sent, b"")


@given(frames, st.integers(8, 47))
def test_a_flipped_bit_is_caught(frame, bit):
    data = bytearray(packet(frame))
    data[bit // 8] ^= 1 << bit % 8
    with pytest.raises(GarbledError):
        unpack(bytes(data))


def test_looking_at_a_panda_changes_nothing(hub):
    hub.devices[0].vendor = 0xBBAA
    with closing(Panda()) as panda:
        health = panda.health()
    assert (panda.board, panda.firmware, panda.serial) == ("red panda", "DEV-d9ed70b8", "0a" * 12)
    assert health._asdict() == {
        "volts": 12.4,
        "ignition": True,
        "controls_allowed": False,
        "harness": True,
        "relay_fault": False,
        "mode": (0, 0),
        "power_saving": True,
    }
    assert hub.devices[0].writes == []


@pytest.mark.parametrize(
    ("attribute", "value", "cause"),
    [
        ("plugged", False, "no panda is plugged in"),
        ("vendor", 0x046D, "no panda is plugged in"),
        ("forbidden", True, "udev rule"),
        ("product", 0xDDEE, "no firmware that starts: flash"),
        ("board", 3, "too old"),
        ("versions", bytes([16, 4, 5]), "other packet formats: flash"),
        ("versions", bytes(8), "other packet formats: flash"),
        ("jammed", True, "check its cable"),
        ("owner", "another program", "in use"),
    ],
)
def test_an_unusable_panda_gets_one_line_and_is_left_alone(hub, attribute, value, cause):
    setattr(hub.devices[0], attribute, value)
    with pytest.raises(InputError, match=cause):
        PandaBus(TOYOTA)
    assert hub.devices[0].writes == []


def test_of_two_pandas_neither_is_guessed(hub):
    hub.devices.append(FakePanda("0b" * 12))
    with pytest.raises(InputError, match=f"adapter.serial to one of {'0a' * 12}, {'0b' * 12}"):
        Panda()
    with closing(PandaBus(TOYOTA, "0b" * 12)) as bus:
        bus.receive()
        assert [panda.mode for panda in hub.devices] == [(0, 0), TOYOTA]


def test_the_real_libusb_loads_and_finds_no_such_panda():
    script = "from splatpilot.hardware.panda import Panda; Panda('no such serial')"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ)
    assert "InputError: " in (cause := result.stderr.splitlines()[-1])
    assert "install" not in cause


def test_by_default_it_stays_silent_and_awake_with_the_stock_camera_connected(hub):
    bench, stock = Bench(hub), steering(10, bus=2)
    with pytest.raises(PermissionError):
        bench.bus.send([steering(0)])
    for _ in range(70):
        assert bench.tick(cruise(True), stock)[2:] == [stock, stock._replace(bus=0)]
        assert bench.to_car == [stock._replace(bus=0)]
    assert bench.bus.status() == AdapterStatus(controls_allowed=False)
    assert not bench.panda.transmitted + bench.panda.refused
    assert {write for write in bench.panda.writes if write[0] in (0xDC, 0xDE)} == {
        (0xDE, bus, 5000) for bus in range(3)
    }


def test_shadow_mode_silences_a_panda_that_a_killed_drive_left_steering(hub):
    hub.devices[0].write(0xDC, *TOYOTA)
    hub.devices[0].to_host += packet(cruise(True)) + packet(NOISE)[:4]
    bench = Bench(hub)
    assert not bench.panda.relay_open
    assert bench.tick(NOISE) == [NOISE]


def test_the_safety_code_decides_what_reaches_the_car(hub):
    bench, early, gentle, harsh = Bench(hub, TOYOTA), steering(10), steering(10), steering(500)
    bench.bus.send([early])
    assert early._replace(bus=192) in bench.tick(cruise(False), steering(10, bus=2))
    assert (bench.to_car, bench.bus.status().controls_allowed) == ([], False)
    bench.tick(cruise(True))
    assert bench.bus.status().controls_allowed
    bench.bus.send([gentle, harsh])
    assert bench.tick() == [gentle._replace(bus=128), harsh._replace(bus=192)]
    assert bench.to_car == [gentle]


def test_a_refused_frame_brings_the_status_up_to_date(hub):
    bench = Bench(hub, TOYOTA)
    bench.tick(cruise(True))
    bench.tick(cruise(False), seconds=0.01)
    assert bench.bus.status().controls_allowed
    bench.bus.send([steering(10)])
    bench.tick(seconds=0.01)
    bench.tick(seconds=0.01)
    assert not bench.bus.status().controls_allowed


@pytest.mark.parametrize("lacking", ["ignition", "harness"])
def test_the_relay_is_open_only_with_a_harness_and_the_ignition_on(hub, lacking):
    bench = Bench(hub, TOYOTA)
    setattr(bench.panda, lacking, 0)
    bench.tick()
    bench.bus.send([steering(0)])
    assert (bench.panda.relay_open, bench.panda.refused) == (False, [])
    assert bench.bus.status().ignition == (lacking != "ignition")
    setattr(bench.panda, lacking, 1)
    bench.tick()
    assert bench.panda.relay_open


def test_the_relay_waits_for_the_first_tick_and_closes_with_the_bus(hub):
    with closing(PandaBus(TOYOTA)) as bus:
        assert not hub.devices[0].relay_open
        bus.receive()
        assert hub.devices[0].relay_open
    assert (bus.receive(), bus.status()) == ([], UNPLUGGED)
    assert not hub.devices[0].relay_open


def test_a_stuck_relay_forbids_steering(hub):
    bench = Bench(hub, TOYOTA)
    bench.panda.relay_stuck = True
    for _ in range(25):
        bench.tick(cruise(False), steering(0, bus=2))
    bench.tick(cruise(True))
    assert not bench.bus.status().controls_allowed


def test_a_panda_that_gave_up_on_a_hung_host_is_woken(hub):
    bench = Bench(hub, TOYOTA)
    bench.panda.exchange([], now=6)
    assert (bench.panda.relay_open, bench.panda.power_save) == (False, True)
    bench.tick(seconds=6)
    assert (bench.tick(NOISE), bench.panda.mode) == ([NOISE], TOYOTA)


def test_unplugging_is_survived_and_only_the_same_panda_comes_back(hub):
    bench = Bench(hub, TOYOTA)
    bench.panda.unplug()
    hub.devices.append(FakePanda("0b" * 12))
    for _ in range(10):
        bench.bus.send([steering(0)])
        assert (bench.tick(NOISE), bench.bus.status()) == ([], UNPLUGGED)
    bench.panda.plug_in()
    bench.tick(seconds=1)
    assert (bench.tick(NOISE), bench.panda.mode, hub.devices[1].writes) == ([NOISE], TOYOTA, [])


@pytest.mark.parametrize("trouble", ["garbled", "jammed"])
def test_after_trouble_on_the_cable_it_starts_afresh(hub, trouble):
    bench = Bench(hub, TOYOTA)
    bench.panda.jammed = trouble == "jammed"
    bench.panda.to_host += b"\x01\x02\x04\x08\x10\x20"
    assert (bench.bus.receive(), bench.bus.status()) == ([], UNPLUGGED)
    bench.panda.jammed = False
    bench.tick(seconds=1)
    assert bench.tick(NOISE) == [NOISE]


def test_a_packet_may_straddle_two_reads(hub):
    bench = Bench(hub)
    bench.panda.transfer_bytes = 13
    assert [bench.tick(NOISE, NOISE), bench.tick()] == [[NOISE], [NOISE]]


def test_diagnostics_pass_nothing_else_and_end_in_silence(hub):
    panda = hub.devices[0]
    with diagnostic_panda() as bus:
        bus.send([VIN_REQUEST] * 150 + [steering(0)])
        assert (len(panda.transmitted), len(panda.refused), panda.mode) == (150, 1, (3, 1))
        bus.set_obd_multiplexing(True)
        bus.receive()
        assert (panda.mode, panda.writes[-1]) == ((3, 0), (0xF3, 0, 0))
    assert panda.mode == (0, 0)
