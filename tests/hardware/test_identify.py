"""`car identify` against virtual ECUs, each a real can-isotp stack, on a virtual clock."""

import csv
import json
import logging
import math
import stat
import time
from collections import deque
from itertools import pairwise

import isotp
import pytest
from fake_panda import ELM327, SILENT, fake_usb
from hypothesis import given
from hypothesis import strategies as st
from opendbc.can import CANPacker
from opendbc.car import uds
from opendbc.car.car_helpers import interfaces
from opendbc.car.carlog import carlog
from opendbc.car.fw_versions import FW_QUERY_CONFIGS, MODEL_TO_BRAND, VERSIONS
from opendbc.car.structs import CarParams
from typer.testing import CliRunner

import splatpilot.runtime.config  # noqa: F401 (loaded later, its drivers would keep one test's virtual clock)
from splatpilot.calib.errors import InputError
from splatpilot.cli import app
from splatpilot.hardware.devices import CanFrame
from splatpilot.hardware.identify import obd
from splatpilot.hardware.identify.identity import Identity, Module, identity_path, stored_identity, stored_platform
from splatpilot.hardware.identify.parked import TRUST_S
from splatpilot.hardware.identify.query import identify
from splatpilot.sim.car.safety import Safety, compiled_safety

pytestmark = pytest.mark.real_time

VIN = "JTMRFREV5HD123456"
RAV4 = "TOYOTA_RAV4"
SPEED_REQUEST = bytes.fromhex("02010d0000000000")
ENGINE, EPS = (0x7E0, None), (0x7A1, None)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time passes only by sleeping, so the timeouts are exact however busy the machine is."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "perf_counter_ns", lambda: round(now[0] * 1e9))
    monkeypatch.setattr(time, "sleep", lambda seconds: now.__setitem__(0, now[0] + seconds))


class Ecu:
    """Answers the requests in `answers`. Those in `slow` take that many seconds, under "response pending"."""

    def __init__(self, address, sub_address=None, reply_offset=8, bus=0):
        self.answers, self.slow, self.bus = {b"\x3e\x00": b"\x7e\x00"}, {}, bus
        self.outbox, self._inbox, self._due = [], deque(), deque()
        self.address, reply = address, uds.get_rx_addr_for_tx_addr(address, reply_offset)
        self._extended = address > 0x7FF
        self._functional = obd.EVERY_ECU[self._extended] if obd.request_address(reply) else None
        mode = f"{'Normal' if sub_address is None else 'Extended'}_{29 if self._extended else 11}bits"
        self._layer = isotp.TransportLayerLogic(
            lambda _: self._inbox.popleft() if self._inbox else None,
            lambda message: self.outbox.append((message.arbitration_id, bytes(message.data))),
            isotp.Address(isotp.AddressingMode[mode], reply, address, sub_address, sub_address),
            params={"tx_padding": 0xAA},
        )

    def hear(self, frame):
        if frame.address in (self.address, self._functional):
            self._inbox.append(isotp.CanMessage(self.address, 8, frame.data, self._extended))

    def step(self):
        self._layer.process()
        while (request := self._layer.recv()) is not None:
            if answer := self.answers.get(request := bytes(request)):
                delay, now = self.slow.get(request, 0), time.monotonic()
                pending = [(now + wait, bytes([0x7F, request[0], 0x78])) for wait in range(0, math.ceil(delay), 2)]
                self._due += [*pending, (now + delay, answer() if callable(answer) else answer)]
        if self._due and self._due[0][0] <= time.monotonic():
            self._layer.send(self._due.popleft()[1])
            self._layer.process()


class Car:
    """ECUs with a platform's real firmware, behind a panda in its diagnostic mode."""

    def __init__(self, platform=RAV4, obd_address=0x7E0, obd_bus=0):
        self.ecus, self.sent, self.kmh, self.plugged = {}, [], lambda: 0, lambda: True
        self._obd_port, self.broadcast = False, list
        brand = MODEL_TO_BRAND[platform]
        for (kind, address, sub_address), versions in VERSIONS[brand][platform].items():
            for request in FW_QUERY_CONFIGS[brand].requests:
                if not request.logging and kind in (request.whitelist_ecus or [kind]):
                    ecu = self.ecus[address, sub_address] = Ecu(address, sub_address, request.rx_offset, request.bus)
                    replies = [*request.response[:-1], request.response[-1] + versions[0]]
                    ecu.answers |= dict(zip(request.request, replies, strict=True))
                    ecu.behind_obd_port = request.obd_multiplexing
                    break
        self.obd = self.ecus.setdefault((obd_address, None), Ecu(obd_address))
        self.obd.bus, self.obd.behind_obd_port = obd_bus, True
        self.obd.answers |= {
            b"\x01\x0d": lambda: b"\x41\x0d" + bytes([self.kmh()]),
            b"\x09\x02": b"\x49\x02\x01" + VIN.encode(),
        }

    def broadcast_as(self, platform):
        interface = interfaces[platform](interfaces[platform].get_non_essential_params(platform))
        interface.update([(0, [])])
        wanted = [(CANPacker(parser.dbc_name), parser) for parser in interface.can_parsers.values()]

        def frames():
            wheels = {f"WHEEL_SPEED_{wheel}": self.kmh() for wheel in ("FL", "FR", "RL", "RR")}
            return [
                CanFrame(*packer.make_can_msg(state.name, parser.bus, wheels if state.name == "WHEEL_SPEEDS" else {}))
                for packer, parser in wanted
                for state in parser.message_states.values()
                if not (parser.bus == 1 and self._obd_port)
            ]

        self.broadcast = frames

    def answer_with(self, key, change):
        """Alter the firmware version that an ECU reports."""
        answers = self.ecus[key].answers
        request = next(request for request, answer in answers.items() if len(answer) > 8)
        answers[request] = change(answers[request])
        return request

    def set_obd_multiplexing(self, on):
        self._obd_port = on

    def _reachable(self):
        ecus = self.ecus.values() if self.plugged() else []
        return [ecu for ecu in ecus if ecu.bus != 1 or ecu.behind_obd_port == self._obd_port]

    def send(self, frames):
        self.sent += [(time.monotonic(), frame) for frame in frames]
        for ecu in self._reachable():
            for frame in frames:
                if frame.bus == ecu.bus:
                    ecu.hear(frame)

    def receive(self):
        frames = []
        for ecu in self._reachable():
            ecu.step()
            frames += [(place, CanFrame(*said, ecu.bus)) for place, said in enumerate(ecu.outbox)]
            ecu.outbox.clear()
        return [frame for _, frame in sorted(frames)] + self.broadcast()  # replies interleave, as on a wire

    def requests(self):
        """When each frame was sent that is neither the question about the speed nor flow control."""
        return [at for at, frame in self.sent if frame.data != SPEED_REQUEST and 0x30 not in frame.data[:2]]


@pytest.mark.parametrize(
    ("platform", "obd_address", "obd_bus"),
    [
        (RAV4, 0x7E0, 0),  # sub-addresses, and requests of several steps
        ("HONDA_CIVIC_BOSCH", 0x18DA10F1, 1),  # 29-bit addresses, and OBD only through the port
        ("HYUNDAI_SONATA", 0x7E0, 1),
        ("VOLKSWAGEN_GOLF_MK7", 0x7E0, 1),  # replies from another offset
    ],
)
def test_a_car_is_recognised_by_its_firmware(platform, obd_address, obd_bus):
    car = Car(platform, obd_address, obd_bus)
    identity = identify(car)
    assert (identity.platform, identity.named_by_owner, identity.vin) == (platform, False, VIN)
    known = VERSIONS[MODEL_TO_BRAND[platform]][platform]
    assert {fw.version for fw in identity.firmware} >= {versions[0] for versions in known.values()}

    panda = Safety(compiled_safety(), CarParams(safetyConfigs=[{"safetyModel": "elm327"}]))
    sent = [frame for _, frame in car.sent]
    assert panda.admit([*sent, CanFrame(0x2E4, bytes(8), 0)], 0.0) == sent  # all of ours, and no steering


def test_an_ecu_may_ask_for_time_and_the_speed_is_read_again_afterwards():
    car = Car()
    car.ecus[EPS].slow = dict.fromkeys(car.ecus[EPS].answers, 3)
    del car.ecus[EPS].slow[b"\x3e\x00"]
    assert identify(car).platform == RAV4
    readings = [at for at, frame in car.sent if frame.data == SPEED_REQUEST]
    assert max(later - earlier for earlier, later in pairwise(readings)) > 3
    for at in car.requests():
        assert any(0 <= at - reading <= TRUST_S + obd.POLL_S for reading in readings)


def test_a_silent_ecu_leaves_the_car_unrecognised_unless_the_owner_names_it():
    car = Car()
    del car.ecus[EPS]
    assert identify(car).platform is None
    named = identify(car, RAV4)
    assert (named.platform, named.named_by_owner) == (RAV4, True)


def test_firmware_that_nearly_fits_is_suggested_but_not_taken():
    car = Car()
    car.answer_with(EPS, lambda answer: answer[:-7] + b"9" + answer[-6:])
    identity = identify(car)
    assert (identity.platform, identity.candidates) == (None, (RAV4,))


def test_firmware_that_fits_two_platforms_is_left_to_the_owner(monkeypatch):
    from opendbc.car.fingerprints import FW_VERSIONS

    monkeypatch.setitem(FW_VERSIONS, "TOYOTA_COROLLA", FW_VERSIONS[RAV4])
    identity = identify(Car())
    assert (identity.platform, identity.candidates) == (None, ("TOYOTA_COROLLA", RAV4))
    assert identify(Car(), "TOYOTA_COROLLA").platform == "TOYOTA_COROLLA"


def test_a_name_that_the_firmware_contradicts_is_refused():
    with pytest.raises(InputError, match=r"no HONDA_CIVIC_BOSCH.*TOYOTA_RAV4"):
        identify(Car(), "HONDA_CIVIC_BOSCH")


@pytest.mark.parametrize("name", ["RAV4", "MOCK", ""])
def test_nothing_is_sent_for_a_name_that_is_no_car(name):
    car = Car()
    with pytest.raises(InputError, match="knows no car"):
        identify(car, name)
    assert not car.sent


def test_a_moving_car_is_asked_its_speed_and_nothing_else():
    car = Car()
    car.kmh = lambda: 1
    with pytest.raises(InputError, match="moving at 1 km/h"):
        identify(car)
    assert [frame.data for _, frame in car.sent] == [SPEED_REQUEST]


def test_a_car_that_does_not_tell_its_speed_is_asked_nothing_else():
    car = Car()
    del car.obd.answers[b"\x01\x0d"]
    for name, advice in ((None, "--platform"), (RAV4, "check the platform")):
        with pytest.raises(InputError, match=f"cannot tell that the car is parked.*{advice}"):
            identify(car, name)
    assert {frame.data for _, frame in car.sent} == {SPEED_REQUEST}


@pytest.mark.parametrize("at", [2.2, 3.0, 4.0])
@pytest.mark.parametrize("event", ["moving", "stopped reporting"])
def test_the_queries_end_when_the_car_moves_off_or_the_cable_is_pulled(event, at):
    car = Car()
    if event == "moving":
        car.kmh = lambda: 5 * (time.monotonic() > at)
    else:
        car.plugged = lambda: time.monotonic() < at
    with pytest.raises(InputError, match=event):
        identify(car)
    assert car.requests()
    assert max(car.requests()) <= at + TRUST_S


@pytest.mark.parametrize("platform", [RAV4, "HONDA_CIVIC_BOSCH"])  # the Honda's signal is on bus 1
def test_a_named_car_is_watched_through_its_own_speed_signal(platform):
    car = Car(platform)
    del car.obd.answers[b"\x01\x0d"]
    car.broadcast_as(platform)
    identity = identify(car, platform)
    assert (identity.platform, identity.named_by_owner) == (platform, False)

    car.sent, car.kmh = [], lambda: 30
    with pytest.raises(InputError, match="moving at 30 km/h"):
        identify(car, platform)
    assert not car.sent


def test_the_vin_is_neither_logged_nor_shown(caplog, monkeypatch):
    car = Car()
    car.ecus[EPS].answers[b"\x1a\x88\x01"] = b"\x00" + VIN.encode()  # opendbc logs a reply that it did not expect
    monkeypatch.setattr(carlog, "propagate", True)
    with caplog.at_level(logging.DEBUG), caplog.at_level(logging.DEBUG, "carlog"):
        identity = identify(car)
        logging.getLogger("afterwards").error("logging works again")
    assert identity.vin == VIN
    assert caplog.messages == ["logging works again"]
    assert VIN[-6:] not in f"{identity!r} {identity} {identity.summary()}"


def obd_car(*addresses):
    car = Car()
    car.ecus = {address: Ecu(address) for address in addresses}
    return car


@pytest.mark.parametrize("addresses", [(0x7E0, 0x7E2), (0x18DA10F1, 0x18DA1EF1)])
def test_two_ecus_answer_at_once_in_many_frames(addresses):
    car = obd_car(*addresses)
    first, second = car.ecus.values()
    first.answers |= {
        b"\x09\x0a": b"\x49\x0a\x01" + b"ECM\0-EngineControl".ljust(20, b"\0"),
        b"\x09\x04": b"\x49\x04\x02" + b"342X2000".ljust(16, b"\0") + b"5\x1b[2J4212".ljust(16, b"\0"),
        b"\x03": bytes.fromhex("43 04 0143 4196 9234 c100"),
    }
    second.answers |= {b"\x09\x0a": b"\x49\x0a\x01" + b"TCM\0-TransmisCtrl".ljust(20, b"\0"), b"\x03": b"\x7f\x03\x11"}
    replies = [uds.get_rx_addr_for_tx_addr(address) for address in addresses]
    assert obd.read_modules(car, 0) == (
        Module(
            address=replies[0],
            name="ECM-EngineControl",
            calibrations=("342X2000", "5[2J4212"),
            trouble_codes=("P0143", "C0196", "B1234", "U0100"),
        ),
        Module(address=replies[1], name="TCM-TransmisCtrl", calibrations=(), trouble_codes=()),
    )


@pytest.mark.parametrize(("delay", "answered"), [(9, {0x7E8, 0x7E9}), (600, {0x7E8})])
def test_an_obd_read_waits_for_a_pending_answer_but_not_for_ever(delay, answered):
    car = obd_car(0x7E0, 0x7E1)
    for ecu in car.ecus.values():
        ecu.answers[b"\x03"] = b"\x43\x00"
    car.ecus[0x7E1].slow[b"\x03"] = delay
    assert set(obd.ask(car, 0, b"\x03")) == answered
    assert time.monotonic() < obd.PATIENCE_S + 1


class Recording:
    """Plays back what followed each request, with its delay. Like an ECU, it holds a long reply for flow control."""

    def __init__(self, replies):
        self._replies, self._due, self._cleared = replies, deque(), set()

    def send(self, frames):
        for frame in frames:
            if frame.address == 0x7DF:
                self._cleared = set()
                self._due = deque((time.monotonic() + delay, reply) for delay, reply in self._replies(frame.data))
            elif frame.data[0] == 0x30:
                self._cleared.add(frame.address + 8)

    def receive(self):
        frames = []
        while self._due and self._due[0][0] <= time.monotonic():
            frame = self._due[0][1]
            if frame.data[:1].hex().startswith("2") and frame.address not in self._cleared:
                break
            frames.append(self._due.popleft()[1])
        return frames

    def set_obd_multiplexing(self, on):
        pass


@given(st.lists(st.tuples(st.integers(0x7E8, 0x7E9), st.sampled_from([b"", b"\x03\x43", b"\x10\x09\x43", b"\x21"]),
                          st.binary(max_size=5))))  # fmt: skip
def test_no_reply_however_garbled_breaks_an_obd_read(parts):
    wire = Recording(lambda _: [(0, CanFrame(address, start + rest, 0)) for address, start, rest in parts])
    for module in obd.read_modules(wire, 0):
        assert all(len(code) == 5 for code in module.trouble_codes)


@pytest.fixture
def kona(shared_data):
    """The first answers that a real Kona Electric gave to each request of a scan tool."""
    replies, current = {}, []
    with (shared_data / "can" / "kona-obd-isotp.csv").open() as file:
        for stamp, address, _, bus, _, *data in list(csv.reader(file))[1:]:
            at, frame = int(stamp) / 1e6, CanFrame(int(address, 16), bytes.fromhex("".join(data)), int(bus))
            if frame.address == 0x7DF:
                asked, current = at, []
                replies.setdefault(frame.data, current)
            elif frame.address >= 0x7E8:
                current.append((at - asked, frame))
    return Recording(lambda request: replies.get(request, []))


def test_a_real_konas_replies_are_decoded(kona):
    modules = {module.address: (module.name, *module.calibrations) for module in obd.read_modules(kona, 1)}
    assert modules == {
        0x7EA: ("",),
        0x7EB: ("",),
        0x7EC: ("BECM-B+EnergyCtrl", "OSEVB6822R"),
        0x7ED: ("BCCM-B+ChargerCtrl", "EOSEK5L-OS2-D000"),
    }
    assert obd.ask(kona, 1, b"\x09\x02") == {0x7EC: b"\x01OSEV__ BMS \0\0\0\0\0\0"}


def test_a_real_kona_tells_no_speed_so_it_must_be_named(kona):
    with pytest.raises(InputError, match="--platform"):
        identify(kona)


def test_what_a_real_kona_gives_for_a_vin_is_not_taken_for_one(kona):
    car = Car()
    car.obd.answers[b"\x09\x02"] = b"\x49\x02" + obd.ask(kona, 1, b"\x09\x02")[0x7EC]
    assert identify(car).vin is None


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Run `car identify` through the panda's driver and a fake panda."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def run(car, *arguments):
        def bulk_in(length):
            car.set_obd_multiplexing(panda.mode == (ELM327, 0))
            car.send(panda.exchange(car.receive(), 0.0))
            return type(panda).bulk_in(panda, length)

        panda.bulk_in = bulk_in
        result = CliRunner().invoke(app, ["car", "identify", *arguments])
        assert (panda.mode, panda.refused) == ((SILENT, 0), [])
        return result

    with fake_usb() as hub:
        (panda,) = hub.devices
        yield run


def test_the_result_is_stored_for_later_drives(command):
    assert stored_platform() is None
    result = command(Car(), "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["vin"] == VIN[:-6] + "******"
    assert stored_platform() == RAV4
    assert (stored_identity().vin, set(stored_identity().firmware)) == (VIN, set(identify(Car()).firmware))
    assert stat.S_IMODE(identity_path().stat().st_mode) == 0o600
    assert "eps 0x7a1" in command(Car()).stdout


def test_the_stored_result_tells_opendbc_of_the_cars_equipment(command):
    platform = "TOYOTA_COROLLA_TSS2"
    car = Car(platform, obd_address=0x7E7)
    car.broadcast = lambda: [CanFrame(0x3F6, bytes(8), 0)]  # the blind-spot monitor
    command(car)
    identity = stored_identity()
    assert (
        interfaces[platform].get_params(platform, identity.fingerprint, identity.car_fw(), False, True, False).enableBsm
    )
    assert "eps" in [fw.ecu for fw in identity.car_fw()]


def test_an_unrecognised_car_replaces_the_stored_one_but_a_query_cut_short_does_not(command):
    command(Car())
    moving, stranger = Car(), Car()
    moving.kmh = lambda: 50
    del stranger.ecus[EPS]
    assert "moving" in str(command(moving).exception)
    assert stored_platform() == RAV4
    assert "not recognised" in str(command(stranger).exception)
    assert stored_platform() is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a stored car"),
        (b"\xff\x00", "not a stored car"),
        (b"[1]", "not a stored car"),
        (b'{"version": 1, "platf', "not a stored car"),
        (b'{"version": 2}', "format version 2"),
        (b'{"version": 1}', "damaged at 'platform'"),
        (b'{"version": 1, "platform": null, "vin": ["%s"]}' % VIN.encode(), "damaged at 'vin'"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, content, cause):
    (path := tmp_path / "car.json").write_bytes(content)
    with pytest.raises(InputError, match=cause) as error:
        Identity.load(path)
    assert str(path) in str(error.value)
    assert "\n" not in str(error.value)
    assert VIN not in str(error.value)
