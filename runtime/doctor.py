"""Tries each part of an installation, and says how to fix what fails. It transmits nothing to the car."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.calib.errors import InputError
from splatpilot.hardware.devices import SAMPLE_RATE
from splatpilot.hardware.folders import state_folder
from splatpilot.hardware.panda import Panda
from splatpilot.hardware.panda.usb import ERRORS as USB_ERRORS
from splatpilot.hardware.speaker import RealSpeaker
from splatpilot.hardware.temperature import read_temperature
from splatpilot.hardware.v4l2 import MIN_HZ, Control, Stream
from splatpilot.runtime import config
from splatpilot.runtime.checks import MAX_CELSIUS
from splatpilot.runtime.config import Config
from splatpilot.runtime.policy import Policy

WATCH_S = 1.0  # how long the camera and a listening adapter are tried
SOUND_S, TONE_S = 3.0, 0.3
SHARED_MEMORY = Path("/dev/shm")
MIN_FREE_MB, MIN_SHARED_MB = 1000, 100


class Verdict(StrEnum):
    ok = "ok"
    warning = "warning"  # a drive starts, but may not steer or may do worse
    failed = "failed"


class Finding(NamedTuple):
    verdict: Verdict
    found: str
    fix: str = ""


def examine(path: Path | None) -> Iterator[tuple[str, Finding]]:
    """Each check's name and finding, as it ends."""
    try:
        owner = config.read(path)
    except (InputError, OSError) as error:
        yield "settings", Finding(Verdict.failed, str(error), "correct the file as docs/hardware.md shows")
        return  # the defaults would test the wrong devices
    source = path or config.default_path()
    yield "settings", Finding(Verdict.ok, str(source) if source.exists() else f"the defaults, as there is no {source}")
    checks: dict[str, Callable[[], Finding]] = {
        "car": partial(check_car, owner),
        "mount": partial(check_mount, owner),
        "camera": partial(check_camera, owner),
        "adapter": partial(check_panda if owner.adapter.kind == "panda" else check_listener, owner),
        "sound": partial(check_sound, owner),
        "gpu": check_gpu,
        "temperature": check_temperature,
        "disk": partial(check_disk, owner),
        "permissions": check_permissions,
    }
    for name, check in checks.items():
        try:
            yield name, check()
        except InputError as error:  # the drivers word theirs as "what: fix"
            found, _, fix = str(error).rpartition(": ")
            yield name, Finding(Verdict.failed, found, fix) if found else Finding(Verdict.failed, fix)
        except (OSError, *USB_ERRORS) as error:
            yield name, Finding(Verdict.failed, f"it failed while being tried ({error})", "check it, and try again")


def check_car(owner: Config) -> Finding:
    settings = owner.settings()
    return Finding(Verdict.ok, f"{settings.platform}, {'steering' if settings.may_steer else 'in shadow mode'}")


def check_mount(owner: Config) -> Finding:
    if owner.unmeasured:
        fix = f"measure and set {', '.join(owner.unmeasured)}"
        return Finding(Verdict.warning, "not calibrated, so assist will refuse to steer", fix)
    return Finding(Verdict.ok, "calibrated")


def check_camera(owner: Config) -> Finding:
    capture, times = owner.camera.capture, []
    with closing(Stream(capture)) as stream:
        for _ in _polls(WATCH_S):
            if (data := stream.newest()) and stream.decode(data) is not None:
                times.append(time.monotonic())
    hz = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0
    found = f"{capture.device}, {capture.encoding} {capture.width}x{capture.height}, {hz:.0f} whole frames a second"
    if hz < 0.9 * MIN_HZ:
        return Finding(Verdict.failed, found, "give it a USB port of its own, or choose mjpeg or a smaller picture")
    missing = stream.missing_controls
    if Control.exposure_may_slow_frames in missing:
        return Finding(Verdict.warning, f"{found}; its exposure cannot be capped", "run doctor in the dark too")
    if Control.focus in missing and Control.autofocus not in missing:
        return Finding(Verdict.warning, f"{found}; it refused the focus", "set camera.focus within its range")
    return Finding(Verdict.ok, found)


def check_panda(owner: Config) -> Finding:
    with closing(Panda(owner.adapter.serial)) as panda:
        health = panda.health()
    found = f"{panda.board} {panda.serial}, firmware {panda.firmware}, {health.volts:.1f} V"
    if health.relay_fault:
        return Finding(Verdict.failed, f"{found}; the relay did not open", "reseat the harness, or replace its box")
    if not health.harness:
        return Finding(Verdict.warning, f"{found}; no harness", "join it to the harness box with an OBD-C cable")
    if not health.ignition:
        return Finding(Verdict.warning, f"{found}; ignition off", "turn the car on; if it is, reseat the harness")
    return Finding(Verdict.ok, found)


def check_listener(owner: Config) -> Finding:
    with closing(owner.adapter.opener()()) as bus:
        heard = {frame.address for _ in _polls(WATCH_S) for frame in bus.receive()}
    found = f"{owner.adapter.kind}, for listening only, hears {len(heard)} kinds of message"
    if not heard:
        return Finding(Verdict.warning, found, "turn the car on; if it is, check CAN high, CAN low and ground")
    return Finding(Verdict.ok, found)


def check_sound(owner: Config) -> Finding:
    with closing(RealSpeaker(owner.sound.device)) as speaker:
        if not any(speaker.works() for _ in _polls(SOUND_S)):
            fix = "install libportaudio2, plug a speaker in, and set sound.device from `python -m sounddevice`"
            return Finding(
                Verdict.failed, f"no working output, so assist will refuse to steer ({speaker.trouble})", fix
            )
        seconds = np.arange(TONE_S * SAMPLE_RATE) / SAMPLE_RATE
        speaker.play((12000 * np.hanning(len(seconds)) * np.sin(2 * np.pi * 880 * seconds)).astype(np.int16))
        time.sleep(2 * TONE_S)
    return Finding(Verdict.ok, "played a tone; if you heard none, turn the volume up or set sound.device")


def check_gpu() -> Finding:
    try:
        Policy(provider="cuda")
    except InputError as error:
        Policy(provider="cpu")
        if not Path("/proc/driver/nvidia").exists():
            return Finding(Verdict.ok, "no NVIDIA driver; the bundled policy runs on the CPU, which is enough")
        return Finding(Verdict.warning, f"{error}; the policy runs on the CPU", "install CUDA 13 and cuDNN 9")
    return Finding(Verdict.ok, "the bundled policy runs on CUDA")


def check_temperature() -> Finding:
    celsius = read_temperature()
    if celsius is None:
        return Finding(Verdict.warning, "no sensor, so overheating goes unnoticed", "install the processor's driver")
    if celsius >= MAX_CELSIUS - 10:
        found = f"{celsius:.0f} °C, and assist hands back at {MAX_CELSIUS:.0f} °C"
        return Finding(Verdict.warning, found, "shade the computer, and clear its fan")
    return Finding(Verdict.ok, f"{celsius:.0f} °C")


def check_disk(owner: Config) -> Finding:
    folder = _nearest(owner.log.routes)
    free, shared = (shutil.disk_usage(place).free / 1e6 for place in (folder, SHARED_MEMORY))
    found = f"{free / 1000:.1f} GB free in {folder}, and {shared:.0f} MB in {SHARED_MEMORY}"
    if shared < MIN_SHARED_MB:
        return Finding(Verdict.failed, found, f"clear or enlarge {SHARED_MEMORY}, to free {MIN_SHARED_MB} MB")
    if free < MIN_FREE_MB:
        return Finding(Verdict.warning, found, f"free {MIN_FREE_MB} MB, or set log.folder to a larger disk")
    if owner.log.record and not (folder.is_dir() and os.access(folder, os.W_OK)):
        return Finding(Verdict.warning, f"routes cannot be written in {folder}", "set log.folder to one of your own")
    return Finding(Verdict.ok, found)


def check_permissions() -> Finding:
    """The camera's and the adapter's own checks say if those are forbidden."""
    places = (_nearest(state_folder()), SHARED_MEMORY, Path("/tmp"))
    if closed := [str(place) for place in places if not (place.is_dir() and os.access(place, os.W_OK))]:
        return Finding(Verdict.failed, f"cannot write in {', '.join(closed)}", "make it a folder that you may write in")
    if closed := [str(node) for node in Path("/dev/snd").glob("pcm*p") if not os.access(node, os.W_OK)]:
        return Finding(Verdict.warning, f"cannot use {closed[0]}", "run `sudo adduser $USER audio`, and log in again")
    return Finding(Verdict.ok, f"may write in {', '.join(map(str, places))}")


def _nearest(folder: Path) -> Path:
    return next(place for place in (folder, *folder.parents) if place.exists())


def _polls(seconds: float) -> Iterator[None]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield
        time.sleep(0.005)
