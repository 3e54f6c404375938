"""The logger's care of the disk."""

import errno
import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from splatpilot.runtime.log import logger, quota
from splatpilot.runtime.log.header import Header
from splatpilot.runtime.log.logger import DISK_FULL, Heard, Recorder
from splatpilot.runtime.log.quota import Quota, next_route
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import Assist, Bookmark, Command, Health, Level, Message, Recording
from splatpilot.runtime.settings import Log
from splatpilot.runtime.wire import encode
from splatpilot.sim.drive_world import install
from splatpilot.sim.rig import Rig, steady_path
from splatpilot.sim.sources.own import OwnRoute

pytestmark = pytest.mark.real_time

SEGMENT = 100_000  # bytes
EVENTS = {".": [], "b": [Bookmark()], "d": [Command(Assist.engaged), Command(Assist.off)]}


@pytest.fixture
def disk(monkeypatch):
    disk = SimpleNamespace(free=1e12)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    return disk


def record(folder, minutes, whole=True):
    """A letter for each minute: b has a bookmark, and d a disengagement. Later routes have earlier dates."""
    route = next_route(folder, f"{99 - len(list(folder.iterdir()))}")
    writer = RouteWriter(route, Header(owner=Quota(route, 0).owner(route)))
    (route / "model.onnx").write_bytes(b"model")
    for minute, letter in enumerate(minutes):
        ballast = np.frombuffer(np.random.default_rng(0).bytes(SEGMENT), np.uint8)
        writer.write_rows("ballast", np.array([(60 * minute, ballast)], [("time", float), ("data", "u1", SEGMENT)]))
        for body in EVENTS[letter]:
            writer.write(Message(type(body).__name__.lower(), body, 60 * minute + 1, 0))
    writer.close(whole)
    return route


def sweep(current, segments):
    Quota(current, quota.MINUTE_BYTES + (segments + 0.5) * SEGMENT).sweep()
    routes = sorted(route for route in current.parent.glob("0*"))
    return {
        int(route.name[:5]): "".join(log.parent.name[-1] for log in sorted(route.glob("*/log.zst"))) for route in routes
    }


def test_the_oldest_go_first_and_precious_moments_last(tmp_path, disk):
    *_, current = (record(tmp_path, *how) for how in [("..b.",), ("..",), (".d", False), ("..",)])
    assert sweep(current, 10) == {1: "0123", 2: "01", 3: "01", 4: "01"}
    assert sweep(current, 7) == {1: "12", 2: "1", 3: "01", 4: "01"}
    assert sweep(current, 5) == {1: "12", 3: "01", 4: "1"}
    assert sweep(current, 3) == {3: "01", 4: "1"}
    assert sweep(current, 0) == {4: "1"}


def test_other_files_on_a_full_disk_cost_no_precious_moment(tmp_path, disk):
    _, current = record(tmp_path, "..b."), record(tmp_path, ".")
    disk.free = 0
    assert sweep(current, 100) == {1: "12", 2: "0"}


def test_it_deletes_only_what_it_wrote(tmp_path, disk):
    routes, elsewhere = tmp_path / "routes", tmp_path / "elsewhere"
    routes.mkdir(), elsewhere.mkdir()
    record(elsewhere, ".").rename(routes / "00001-99")
    record(routes, ".").rename(routes / "00002-keep-this")
    linked = record(routes, ".")
    linked.symlink_to(linked.rename(tmp_path / linked.name))
    note = record(routes, ".") / "0000" / "notes.txt"
    note.write_text("mine")
    assert sweep(record(routes, "."), 0) == {1: "0", 2: "0", 3: "0", 4: "", 5: "0"}
    assert note.read_text() == "mine"


def run(recorder, start, stop):
    for seq in range(round(start * 10), round(stop * 10)):
        now = seq / 10
        recorder.heard.append(Heard(now, now, seq, "health", encode(Message("health", Health(), now, seq))))
        recorder.record(now + 0.01)


@pytest.fixture
def recorder(tmp_path):
    (tmp_path / "model").write_bytes(b"model")
    log = Log(tmp_path / "routes" / "00001-today", 1e9)
    return Recorder(replace(install("TOYOTA_RAV4", 0), log=log, model=tmp_path / "model"), -logger.UNDER_WAY_S)


def test_a_full_disk_is_reported_and_recording_resumes(recorder, disk, tmp_path):
    run(recorder, 0, 5)
    disk.free = 0
    run(recorder, 5, 15)
    assert recorder.trouble == DISK_FULL
    disk.free = 1e12
    run(recorder, 15, 25)
    recorder.close()
    (gap,) = OwnRoute(tmp_path / "routes" / "00001-today").gaps
    assert (recorder.trouble, gap) == ("", pytest.approx((10, 20), abs=0.2))


def test_every_block_is_synced_and_a_failing_disk_is_reported(recorder, disk, monkeypatch, tmp_path):
    log, durable = tmp_path / "routes" / "00001-today" / "0000" / "log.zst", {}
    monkeypatch.setattr(os, "fsync", lambda file: durable.update({os.fstat(file).st_ino: os.fstat(file).st_size}))
    run(recorder, 0, 3)
    recorder._writer._syncer.submit(int).result()
    (tmp_path / "log.zst").write_bytes(log.read_bytes()[: durable[log.stat().st_ino]])  # what a power cut leaves
    assert OwnRoute(tmp_path).seconds > 2
    assert log.parent.stat().st_ino in durable

    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fail)
    run(recorder, 3, 3.5)
    recorder._writer._syncer.submit(int).result()
    run(recorder, 3.5, 5)
    assert recorder.trouble == "The disk has failed: Input/output error"


def test_the_driver_is_told_and_assist_goes_on():
    rig = Rig(steady_path(25))
    rig.run(3)
    rig.graph.publish("recording", Recording(DISK_FULL), rig.now)
    assert rig.run(0.5).steering.all()
    assert (rig.command.alert.what, rig.command.alert.level) == (DISK_FULL, Level.notice)
    assert rig.run(2).steering.all()
    assert rig.command.alert.what == "The logger has stopped"
