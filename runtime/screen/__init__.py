"""The driver's screen: a web page on loopback that shows the graph's messages, and writes none but bookmarks."""

import asyncio
import time
from collections.abc import Iterator

from splatpilot.runtime.ipc import poll_only
from splatpilot.runtime.messages import Bookmark
from splatpilot.runtime.ports import Ports
from splatpilot.runtime.screen.feed import Feed
from splatpilot.runtime.screen.server import Server
from splatpilot.runtime.screen.status import KEYS, just_bookmarked
from splatpilot.runtime.settings import Settings

TURN_S = 0.25
BOOKMARK = "bookmark"


def run_screen(settings: Settings, ports: Ports) -> Iterator[None]:
    assert settings.screen_port is not None
    feed = Feed(settings, ports)

    def press(deed: str) -> None:
        if deed == BOOKMARK:
            if not just_bookmarked(ports.newest, time.monotonic()):
                ports.publish(ports.stamp("bookmark", Bookmark()))
        elif settings.press_key:
            settings.press_key(deed)

    deeds = [key.deed for key in KEYS if settings.press_key] + ([BOOKMARK] if settings.log else [])
    server = Server(feed.update, lambda deed: deed in deeds, press)
    with poll_only(), asyncio.Runner() as runner:
        loop = runner.get_loop()
        serving = loop.create_task(server.run(settings.screen_port))
        while not serving.done():
            yield
            feed.keep_up()
            loop.run_until_complete(asyncio.wait([serving], timeout=TURN_S))
        serving.result()
