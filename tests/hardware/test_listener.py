"""python-can's real serial driver, with a pseudo-terminal for the adapter."""

import json
import os
import select
import tty
from contextlib import closing

import can
import pytest

from splatpilot.calib.errors import InputError
from splatpilot.hardware.devices import UNPLUGGED, AdapterStatus, CanFrame
from splatpilot.hardware.listener import Listener

pytestmark = pytest.mark.real_time


class SerialAdapter:
    def __init__(self, path):
        self.path, self.now = path, 0.0
        self.plug_in()

    def plug_in(self):
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.path.symlink_to(os.ttyname(self._theirs))

    def unplug(self):
        self.path.unlink()
        os.close(self._ours)
        os.close(self._theirs)

    def say(self, lines):
        os.write(self._ours, lines)
        select.select([self._theirs], [], [], 10)

    def commands(self):
        said = b""
        while select.select([self._ours], [], [], 0.05)[0]:
            said += os.read(self._ours, 1000)
        return said.split()


@pytest.fixture
def adapter(tmp_path):
    adapter = SerialAdapter(tmp_path / "ttyACM0")
    yield adapter
    adapter.unplug()


@pytest.fixture
def listener(adapter):
    with closing(Listener("slcan", {str(adapter.path): [0, 2]}, lambda: adapter.now)) as listener:
        yield listener


def test_frames_appear_on_each_bus_of_their_channel(adapter, listener):
    assert listener.status() == AdapterStatus(controls_allowed=False, ignition=False)
    adapter.say(b"t0252BEEF\rr1230\rT18DAF110101\r")
    frames = [(0x25, b"\xbe\xef"), (0x18DAF110, b"\x01")]
    assert listener.receive() == [CanFrame(*frame, bus) for frame in frames for bus in (0, 2)]
    assert listener.status() == AdapterStatus(controls_allowed=False, ignition=True)
    adapter.now += 3
    assert not listener.status().ignition


def test_nothing_can_be_sent_and_the_adapter_does_not_even_acknowledge(adapter, listener):
    with pytest.raises(PermissionError):
        listener.send([CanFrame(0x2E4, bytes(5), 0)])
    listener.heartbeat(engaged=True)
    listener.close()
    assert set(adapter.commands()) == {b"C", b"S6", b"L"}  # close, 500 kbit/s, and open to listen


def test_unplugging_and_replugging_is_survived(adapter, listener):
    adapter.unplug()
    assert [listener.receive(), listener.receive(), listener.status()] == [[], [], UNPLUGGED]
    adapter.plug_in()
    adapter.now += 1
    listener.receive()
    adapter.say(b"t02510F\r")
    assert CanFrame(0x25, b"\x0f", 0) in listener.receive()


@pytest.mark.parametrize("noise", [b"tZZ\r", b"t025\r", b"\xff\xfe\r"])
def test_a_garbled_line_is_survived(adapter, listener, noise):
    adapter.say(noise)
    assert [listener.receive(), listener.receive()] == [[], []]
    adapter.say(b"t02510F\r")
    assert CanFrame(0x25, b"\x0f", 0) in listener.receive()


def test_a_missing_adapter_gets_one_line(tmp_path):
    with pytest.raises(InputError, match=r"cannot open .*ttyACM9.*plug it in"):
        Listener("slcan", {str(tmp_path / "ttyACM9"): [0]})


@pytest.mark.parametrize(
    ("flags", "modes", "opens"),
    [(["UP"], ["LISTEN-ONLY"], True), (["UP"], ["FD"], False), ([], ["LISTEN-ONLY"], False)],
)
def test_socketcan_must_be_up_and_listen_only(tmp_path, monkeypatch, flags, modes, opens):
    link = {"flags": ["NOARP", *flags], "linkinfo": {"info_kind": "can", "info_data": {"ctrlmode": modes}}}
    (tmp_path / "ip").write_text(f"#!/bin/sh\necho '{json.dumps([link])}'\n")
    (tmp_path / "ip").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(can.interfaces.BACKENDS, "socketcan", can.interfaces.BACKENDS["virtual"])
    if not opens:
        with pytest.raises(InputError, match="listen-only on"):
            Listener("socketcan", {"can0": [1]})
        return
    with closing(Listener("socketcan", {"can0": [1]})) as listener, can.Bus("can0", "virtual") as car:
        car.send(can.Message(is_error_frame=True))
        car.send(can.Message(arbitration_id=0x50, data=bytes(32), is_fd=True))
        assert listener.receive() == [CanFrame(0x50, bytes(32), 1)]
