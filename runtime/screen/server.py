"""Serves the page, and answers its questions, to this machine only.

A viewer asks for each update. So nothing is made for nobody, and nothing old can wait in a queue to be shown as new.
"""

import asyncio
import logging
import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from websockets import CloseCode, ConnectionClosed, Headers, Request, Response
from websockets.asyncio.server import ServerConnection, serve

LOOPBACK = "127.0.0.1"
OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")  # any port, for a tunnel's sake
LIVE, NEXT = "/live", "next"
MAX_VIEWERS = 4
MAX_REQUESTS, MAX_MESSAGES = 40, 60  # in a second: from everyone, and from one viewer
MAX_MESSAGE_BYTES = 64
IDLE_S = 5.0  # before a silent connection is closed
RETRY_S = 1.0

PAGE = Path(__file__).with_name("page")
FILES = {
    "/": ("index.html", "text/html; charset=utf-8"),
    "/screen.css": ("screen.css", "text/css; charset=utf-8"),
    "/screen.js": ("screen.js", "text/javascript; charset=utf-8"),
    "/replay.css": ("replay.css", "text/css; charset=utf-8"),
    "/replay.js": ("replay.js", "text/javascript; charset=utf-8"),
    "/inter.woff2": ("inter.woff2", "font/woff2"),
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"  # the browser then refuses to turn any string into markup
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Connection": "close",
}

QUIET = logging.Logger("screen", logging.CRITICAL)  # what a visitor gets wrong is not for the driver's terminal


class RateLimit:
    def __init__(self, per_second: int) -> None:
        self._times = deque([-1.0] * per_second, per_second)

    def allows(self, now: float) -> bool:
        if now - self._times[0] < 1:
            return False
        self._times.append(now)
        return True


class Server:
    """`update` gives the newest update. A viewer may also send a text that `allows` passes, which goes to `obey`."""

    def __init__(
        self,
        update: Callable[[], bytes],
        allows: Callable[[str], object],
        obey: Callable[[str], None],
        showing: str = "drive",
    ) -> None:
        self._update, self._allows, self._obey, self._showing = update, allows, obey, showing
        self._requests = RateLimit(MAX_REQUESTS)
        self._viewers = 0

    async def run(self, port: int) -> None:
        """Serve for ever. While the port is taken, wait for it."""
        complained = False
        while True:
            try:
                server = await serve(
                    self._attend,
                    LOOPBACK,
                    port,
                    process_request=self._respond,
                    max_size=MAX_MESSAGE_BYTES,
                    open_timeout=IDLE_S,
                    close_timeout=RETRY_S,
                    ping_interval=None,
                    compression=None,
                    server_header=None,
                    logger=QUIET,
                )
            except OSError as error:
                if not complained:
                    cause = os.strerror(error.errno or 0).lower()
                    _say(f"This {self._showing} has no screen until it can use port {port}: {cause}.")
                complained = True
                await asyncio.sleep(RETRY_S)
            else:
                _say(f"The driver's screen is at http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}")
                await server.serve_forever()

    def _respond(self, connection: ServerConnection, request: Request) -> Response | None:
        """A file or a refusal, or None to let a viewer in."""

        def refuse(status: HTTPStatus) -> Response:
            return connection.respond(status, f"{status.phrase}\n")

        # Strangers go first, so that they cannot use up the driver's allowance.
        if not _from_our_page(request):
            return refuse(HTTPStatus.FORBIDDEN)
        if not self._requests.allows(time.monotonic()):
            return refuse(HTTPStatus.TOO_MANY_REQUESTS)
        if request.method != "GET":
            return refuse(HTTPStatus.METHOD_NOT_ALLOWED)
        if request.path == LIVE:
            return None if self._viewers < MAX_VIEWERS else refuse(HTTPStatus.SERVICE_UNAVAILABLE)
        if request.path not in FILES:
            return refuse(HTTPStatus.NOT_FOUND)
        name, kind = FILES[request.path]
        body = (PAGE / name).read_bytes()
        return Response(200, "OK", Headers(HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}), body)

    async def _attend(self, viewer: ServerConnection) -> None:
        messages = RateLimit(MAX_MESSAGES)
        self._viewers += 1
        try:
            with suppress(ConnectionClosed, TimeoutError):
                while True:
                    async with asyncio.timeout(IDLE_S):
                        message = await viewer.recv()
                        if not messages.allows(time.monotonic()):
                            return await viewer.close(CloseCode.POLICY_VIOLATION, "too many messages")
                        if message == NEXT:
                            await viewer.send(self._update())
                        elif isinstance(message, str) and self._allows(message):
                            self._obey(message)
                        else:
                            return await viewer.close(CloseCode.POLICY_VIOLATION, "not allowed")
        finally:
            self._viewers -= 1


def _from_our_page(request: Request) -> bool:
    """The host's name stops a site that points its own name at loopback, and the rest stop any other site."""
    hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
    if len(hosts) != 1 or not OUR_HOST.fullmatch(hosts[0]):
        return False
    if (origins or request.path == LIVE) and origins != [f"http://{hosts[0]}"]:
        return False
    return set(request.headers.get_all("Sec-Fetch-Site")) <= {"none", "same-origin"}


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
