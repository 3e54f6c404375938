import os
import signal
from pathlib import Path

import numpy as np
import pytest

from splatpilot import Camera
from splatpilot.runtime.ipc import FRAME_BUFFERS, FramePublisher, FrameSubscriber, Publisher, Subscriber
from splatpilot.runtime.messages import Can, Message
from splatpilot.runtime.namespace import Namespace

pytestmark = pytest.mark.real_time


def test_a_reader_learns_that_its_frame_was_overwritten():
    with Namespace():
        camera, reader = FramePublisher(Camera.from_fov(6, 4, 1.0)), FrameSubscriber()
        picture = np.arange(72, dtype=np.uint8).reshape(4, 6, 3)
        while not (frame := reader.receive(0.01)):
            camera.send(picture, 12.5)
        assert np.array_equal(frame.body.rgb, picture)
        assert (frame.time, reader.intact()) == (12.5, True)
        for _ in range(FRAME_BUFFERS):
            camera.send(0 * picture, 13.0)
        assert not reader.intact()


def test_namespaces_do_not_hear_each_other():
    with Namespace():
        publisher, own = Publisher("can"), Subscriber("can")
        with Namespace():
            other = Subscriber("can")
            publisher.send(Message("can", Can(()), 1.0, 7))
            assert (own.receive().seq, other.receive()) == (7, None)


def test_a_child_that_cannot_hear_sigterm_is_killed():
    with Namespace() as namespace:
        child = namespace.spawn("deaf", signal.raise_signal, signal.SIGSTOP)
        os.waitpid(child.process.pid, os.WUNTRACED)
    assert not list(Path("/dev/shm").glob(f"*{namespace.name}"))
    with pytest.raises(ChildProcessError, match="deaf process was killed by signal"):
        child.running()
