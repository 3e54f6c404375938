"""The graph in real processes. Nothing here asserts how long anything takes."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import onnx
import psutil
import pytest

from splatpilot import Camera
from splatpilot.hardware.virtual import VirtualEar, VirtualSensor
from splatpilot.runtime.ipc import Subscriber
from splatpilot.runtime.messages import SEQS_PER_LIFE, Assist
from splatpilot.runtime.namespace import Namespace
from splatpilot.runtime.policy import DESCRIPTION_KEY, STEERS_ONLY, VERSION_KEY, Description
from splatpilot.runtime.realtime import PROCESSES
from splatpilot.runtime.settings import Log
from splatpilot.runtime.supervisor import supervise
from splatpilot.runtime.tones import Tone, duration
from splatpilot.sim.cameras import HEIGHT, WIDTH
from splatpilot.sim.drive_world import install, run_vehicle
from splatpilot.sim.path import HumanPath, Waypoint
from splatpilot.sim.replay.exact import OUTPUTS, replay_exactly
from splatpilot.sim.sources.own import OwnRoute

pytestmark = pytest.mark.real_time

# Steers a little by the picture's brightness, so that every output depends on which frame it saw.
NETWORK = """
<ir_version: 9, opset_import: ["" : 13]>
policy (uint8[1, 16, 32, 3] picture, float[1] speed) => (
    float[1] steer, float[1, 1] offset, float[1] heading, float[1, 1] uncertainty, float[1, 2] bend
) <float[1] weight = {1e-6}, float[1, 1] weights = {1e-6}, float[1, 2] straight = {0, 0}> {
    pixels = Cast<to = 1>(picture)
    brightness = ReduceMean<keepdims = 0, axes = [1, 2, 3]>(pixels)
    steer = Mul(brightness, weight)
    offset = Mul(speed, weights)
    heading = Identity(steer)
    uncertainty = Identity(offset)
    bend = Identity(straight)
}
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    network = onnx.parser.parse_model(NETWORK)
    view = replace(Camera.from_fov(32, 16, 0.7), pitch=0.1)
    description = Description(view=view, path_step_m=10, commands=("follow",), trained_by="nothing")
    onnx.helper.set_model_props(
        network, {VERSION_KEY: str(STEERS_ONLY), DESCRIPTION_KEY: description.model_dump_json()}
    )
    path = tmp_path_factory.mktemp("model") / "tiny.onnx"
    onnx.save(network, path)
    return path


@pytest.fixture(scope="module")
def settings(model):
    return replace(install("TOYOTA_RAV4", 0), model=model, provider="cpu", screen_port=0)


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@contextmanager
def world(settings):
    """A namespace with the virtual car on a straight road, and a camera that sees flickering squares."""
    s, stop = np.arange(-30.0, 5000.0), threading.Event()
    path = HumanPath(s, Waypoint(s / 20, s, *np.zeros((4, len(s))), 20 + 0 * s, 0 * s, 0 * s))

    def flicker(sensor):
        rng = np.random.default_rng(0)
        while not stop.wait(0.05):
            sensor.show(rng.integers(0, 100, (9, 16, 3), np.uint8).repeat(HEIGHT // 9, 0).repeat(WIDTH // 16, 1))

    with Namespace() as namespace:
        namespace.spawn("vehicle", run_vehicle, settings.platform, path, settings.camera_ahead_m, 0, 240)
        camera = threading.Thread(target=flicker, args=(VirtualSensor(),))
        camera.start()
        try:
            yield namespace
        finally:
            stop.set()
            camera.join()


def named(parent, name):
    for child in psutil.Process(parent).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if child.name() == f"pilot-{name}"[:15]:
                return child
    return None


def wait_for_assist(commands, *states):
    commands.drain()
    return wait_for(lambda: [message for message in commands.drain() if message.body.assist in states])


def written(route):
    return [video.parent for video in route.glob("*/road.h264")]


def test_a_drive_replays_bit_for_bit_through_the_death_of_any_process(settings, tmp_path):
    settings = replace(settings, log=Log(tmp_path))
    with world(settings) as namespace:
        supervisor, commands = namespace.spawn("supervisor", supervise, settings).process, Subscriber("command")
        wait_for_assist(commands, Assist.engaged)
        for name in ("model", "controls", "car"):
            named(supervisor.pid, name).kill()
        wait_for(lambda: any(message.seq > SEQS_PER_LIFE + 50 for message in commands.drain()))
        logger = named(supervisor.pid, "logger")
        supervisor.kill()
        wait_for(lambda: not alive(logger))
        supervisor = namespace.spawn("supervisor", supervise, settings).process
        wait_for(lambda: any(folder.name == "0001" and OwnRoute(folder).seconds for folder in written(tmp_path)))

        health, before_the_gap = Subscriber("health"), OwnRoute(tmp_path).seconds - 0.1
        named(supervisor.pid, "logger").kill()
        wait_for(lambda: len(written(tmp_path)) == 3)
        assert {message.body.lost for message in health.drain()} == {""}  # so assist went on

    route = OwnRoute(tmp_path)
    firsts = {message.topic: message.seq for message in reversed(list(route.messages()))}
    assert {"can", "view", "plan", "command", "sendcan", "health", "sound"} <= set(firsts)
    assert set(firsts.values()) == {0}
    assert next(route.frames()).rgb().shape == (HEIGHT, WIDTH, 3)
    summary = replay_exactly(route, stop=before_the_gap)
    assert summary["identical"], summary
    assert summary["messages_checked"] == sum(1 for _ in route.messages(0, before_the_gap, OUTPUTS))
    assert (route.truncated, len(route.gaps), replay_exactly(route, before_the_gap)["identical"]) == (True, 1, False)


def test_the_runtime_loads_no_simulator_or_training_library(settings, monkeypatch, capfd):
    with world(settings) as namespace:
        monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")  # the supervisor and its forks list what they import
        namespace.spawn("supervisor", supervise, settings)
        wait_for_assist(Subscriber("command"), Assist.ready, Assist.engaged)
    loaded = [line.split("|")[-1].strip() for line in capfd.readouterr().err.splitlines()]
    assert {"onnxruntime", "splatpilot.runtime.nodes"} <= set(loaded)
    assert not [name for name in loaded if name.startswith(("torch", "numba", "splatpilot.sim", "splatpilot.training"))]


def test_dead_and_hung_processes_come_back_disengaged_and_the_alarm_survives_each(settings):
    with world(settings) as namespace:
        supervisor, commands = namespace.spawn("supervisor", supervise, settings).process, Subscriber("command")
        ear = VirtualEar()

        def strike_while_steering(*blows):
            wait_for_assist(commands, Assist.engaged)
            ear.listen()
            for process, number in blows:
                process.send_signal(number)
            wait_for(lambda: any(sound.seconds == pytest.approx(duration(Tone.alarm)) for sound in ear.listen()), 30)

        wait_for_assist(commands, Assist.engaged)
        for names in (["sound"], ["controls"], ["car"], ["model", "camera", "screen"]):
            before = {name: named(supervisor.pid, name) for name in names}
            strike_while_steering(
                *((before[name], signal.SIGSTOP if name == "model" else signal.SIGKILL) for name in names)
            )
            wait_for_assist(commands, Assist.off, Assist.ready)
            wait_for(lambda old=before: all(named(supervisor.pid, name) not in (None, old[name]) for name in old))
        assert wait_for_assist(commands, Assist.engaged)[-1].seq >= SEQS_PER_LIFE

        sent, car = Subscriber("sendcan"), named(supervisor.pid, "car")
        strike_while_steering((supervisor, signal.SIGKILL))
        wait_for(lambda: not alive(car))
        farewell = [message.body for message in sent.drain()]
    assert not farewell[-1].steering
    assert any(frame.address == 0x343 for tick in farewell for frame in tick.frames)


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def files_of(drive):
    return [path for folder in ("/dev/shm", "/tmp") for path in Path(folder).glob(f"*splatpilot-{drive.pid}-*")]


@pytest.fixture
def start_drive(model, tmp_path):
    started = []

    def start(*arguments, **environment):
        command = [sys.executable, "-m", "splatpilot", "drive", "--sim", "--json", "--model", model, *arguments]
        command += ["--screen-port", "0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment, process_group=0, **pipes))
        return started[-1]

    yield start
    for drive in started:
        drive.kill()
        drive.communicate()


def test_two_drives_at_once_each_give_a_summary(start_drive, tmp_path):
    filmed = start_drive("--seconds", "9", "--road", "town", "--out", "route")
    unjudged = start_drive(
        "--seconds", "9", "--road", "dirt", "--fault", "nan-model@6", "--out", "nan", CC="no-such-compiler"
    )
    (first, log), (second, warning) = filmed.communicate(timeout=300), unjudged.communicate(timeout=300)
    assert (filmed.returncode, unjudged.returncode) == (0, 0), log + warning
    first, second = json.loads(first), json.loads(second)

    assert json.loads((tmp_path / "route" / "summary.json").read_text()) == first
    assert {"engaged_s", "departures", "mean_offset_m", "cpu_cores", "memory_mb", "ready_s"} <= set(first)
    assert {"median", "p99"} <= set(first["frame_to_can_ms"]) & set(first["control_period_ms"])
    assert (first["format"], first["seconds"], first["safety_blocked"]) == (1, 9, 0)
    assert first["provider"] in ("cpu", "cuda", "tensorrt")
    assert "km/h" in log
    assert "http://127.0.0.1:" in log
    with av.open(tmp_path / "route" / "video.mp4") as video:
        assert next(video.decode(video=0)).width == WIDTH

    assert second["safety_blocked"] is None
    assert "C compiler" in warning
    assert (second["fault"], second["assist"], second["cruise_on"]) == ("nan-model", "off", False)
    assert {"alert_ms", "release_ms"} <= set(second) - set(first)
    assert np.isnan(OwnRoute(tmp_path / "nan").read("plan")["steer"][[0, -1]]).tolist() == [False, True]
    assert replay_exactly(OwnRoute(tmp_path / "nan"))["identical"]
    assert files_of(filmed) == files_of(unjudged) == []


def kill_and_nag(drive):
    supervisor = named(drive.pid, "supervisor")
    drive.kill()
    with suppress(psutil.NoSuchProcess):
        while alive(supervisor):
            supervisor.terminate()
            time.sleep(0.005)


ENDINGS = {
    "Ctrl-C": lambda drive: os.killpg(drive.pid, signal.SIGINT),
    "SIGTERM": lambda drive: drive.terminate(),
    "kill the command": kill_and_nag,
    "kill the supervisor": lambda drive: named(drive.pid, "supervisor").kill(),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_however_a_drive_ends_nothing_is_left(start_drive, ending):
    drive = start_drive("--road", "dirt")
    wait_for(
        lambda: all(named(drive.pid, name) for name in PROCESSES.keys() - {"logger"}) and len(files_of(drive)) == 2
    )
    family = psutil.Process(drive.pid).children(recursive=True)
    ENDINGS[ending](drive)
    output, log = drive.communicate(timeout=60)

    wait_for(lambda: not any(map(alive, family)), seconds=30)
    assert files_of(drive) == []
    assert "Traceback" not in log
    if ending == "kill the supervisor":
        assert (drive.returncode, log.splitlines()[-1]) == (
            1,
            "splatpilot: the supervisor process was killed by signal 9",
        )
    elif ending != "kill the command":
        assert (drive.returncode, json.loads(output)["interrupted"]) == (130, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--settings", "none.toml"], "none.toml"),
        (["--fault", "brake@3"], "--fault needs --sim"),
        (["--sim", "--fault", "gremlins@3"], "no fault called 'gremlins'"),
        (["--sim", "--car", "HONDA_CIVIC"], "no virtual car called 'HONDA_CIVIC'"),
        (["--sim", "--fault", "full-disk@3"], "needs --out"),
        (["--sim", "--out", "."], "exists already"),
        (
            ["--sim", "--road", "dirt", "--model", "notes.txt", "--out", "route"],
            "notes.txt is cut off or is not an ONNX",
        ),
    ],
)
def test_bad_input_gets_one_line(splatpilot, tmp_path, arguments, cause):
    (tmp_path / "notes.txt").write_text("not a model")
    result = splatpilot("drive", *arguments)
    *status, last = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in last
    assert all("km/h" in line or "road" in line or "renderer" in line or "screen" in line for line in status), status
    assert not list(tmp_path.glob("route/*"))
