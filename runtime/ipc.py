"""Messages and frames between processes. Open a reader in the thread that uses it: msgq wakes that thread."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgq
import numpy as np
from msgq.visionipc import VisionIpcClient, VisionIpcServer

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import Camera
from splatpilot.runtime.messages import Frame, Message
from splatpilot.runtime.wire import decode, encode

FRAME_SERVER, FRAME_STREAM, FRAME_BUFFERS = "camera", 0, 8
RING_BYTES = {"view": 8 * 2**20, "can": 4 * 2**20}  # a message may fill a third of its ring; the default is 1 MiB


@contextmanager
def poll_only() -> Iterator[None]:
    """For a thread that never waits on a topic. msgq would signal it at every message, and so delay the writers."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR2])


class Publisher:
    def __init__(self, topic: str) -> None:
        self._socket = msgq.pub_sock(topic, RING_BYTES.get(topic, 0))

    def send(self, message: Message) -> None:
        self._socket.send(encode(message._replace(published=time.monotonic())))


class Subscriber:
    """With `conflate`, only the newest message is kept."""

    def __init__(self, topic: str, conflate: bool = False) -> None:
        self._socket = msgq.sub_sock(topic, conflate=conflate, segment_size=RING_BYTES.get(topic, 0))

    def receive(self, timeout: float = 0.0) -> Message | None:
        milliseconds = round(timeout * 1e3)
        self._socket.setTimeout(milliseconds)
        data = self._socket.receive(non_blocking=milliseconds <= 0)
        return None if data is None else decode(data)

    def drain(self) -> list[Message]:
        return list(map(decode, self.drain_encoded()))

    def drain_encoded(self) -> list[bytes]:
        return list(msgq.drain_sock_raw(self._socket))


class FramePublisher:
    def __init__(self, camera: Camera) -> None:
        width, height = camera.width, camera.height
        self._server = VisionIpcServer(FRAME_SERVER)
        self._server.create_buffers_with_sizes(
            FRAME_STREAM, FRAME_BUFFERS, width, height, width * height * 3, width * 3, 0
        )
        self._server.start_listener()
        self._count = 0

    def send(self, rgb: Pixels, now: float) -> None:
        self._server.send(FRAME_STREAM, rgb.reshape(-1), self._count, round(now * 1e9), 0)
        self._count += 1


class FrameSubscriber:
    """Gives the newest frame in place. Warp or copy it, then ask whether it is still `intact`.

    Without `conflate` it gives each frame in turn.
    """

    def __init__(self, conflate: bool = True) -> None:
        self._client = VisionIpcClient(FRAME_SERVER, FRAME_STREAM, conflate)

    def receive(self, timeout: float) -> Message | None:
        client = self._client
        if not (client.is_connected() or client.connect(False)):
            time.sleep(timeout)
            return None
        self._buffer = client.recv(round(timeout * 1e3))
        if self._buffer is None:
            return None
        rgb = np.frombuffer(self._buffer.data, np.uint8).reshape(client.height, client.width, 3)
        return Message("frame", Frame(rgb), client.timestamp_sof / 1e9, client.frame_id)

    def intact(self) -> bool:
        """False if the camera has since reused the last frame's buffer."""
        return bool(self._buffer.frame_id == self._client.frame_id)
