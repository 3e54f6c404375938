"""The driver's screen: what it may claim, whom its server answers, and what Chromium then shows."""

import base64
import http.client
import http.server
import json
import math
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import cv2
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect
from websockets import CloseCode, ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from splatpilot.calib.camera import Camera
from splatpilot.hardware.car import CarState
from splatpilot.runtime import problems
from splatpilot.runtime.ipc import FramePublisher, Publisher, Subscriber, poll_only
from splatpilot.runtime.messages import Alert, Assist, Command, Level, Message, Planned, Recording, SendCan
from splatpilot.runtime.namespace import Namespace
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.screen.feed import SHOWN
from splatpilot.runtime.screen.server import MAX_MESSAGE_BYTES, MAX_MESSAGES, MAX_REQUESTS, MAX_VIEWERS, RateLimit
from splatpilot.runtime.screen.status import KEYS, status
from splatpilot.runtime.settings import Settings

pytestmark = pytest.mark.real_time

CAMERA = Camera.from_fov(640, 360, 1.2)
SETTINGS = Settings("TOYOTA_RAV4", CAMERA, 2.0, 0.0, None, None, None, None, may_steer=True)
DAY, NIGHT = (np.full((360, 640, 3), grey, np.uint8) for grey in (120, 20))
STEERING, RESTING = SendCan((), True, 0.0, engaged=True), SendCan((), False, 0.0)
PATIENCE_S = 30

# The screen's process on its own. Keys come out on its standard output.
SCREEN = """
import sys
from splatpilot.calib.camera import Camera
from splatpilot.runtime.ipc import Publisher
from splatpilot.runtime.ports import Ports
from splatpilot.runtime.screen import run_screen
from splatpilot.runtime.settings import Log, Settings

press_key = (lambda deed: print("pressed", deed, flush=True)) if sys.argv[2] == "sim" else None
settings = Settings(
    "TOYOTA_RAV4", Camera.from_fov(640, 360, 1.2), 2.0, 0.0, None, None, None, None,
    may_steer=True, screen_port=int(sys.argv[1]), press_key=press_key, log=None if press_key else Log("route"),
)
for _ in run_screen(settings, Ports({"bookmark": Publisher("bookmark")} if settings.log else {}, 0)):
    pass
"""


def planned(curvature=0.0):
    ahead = np.linspace(0, 60, 13)
    return Planned(Plan(curvature, 0, 0, 0, 0, 0.05, np.column_stack([ahead, curvature * ahead**2 / 2])), 0.0, "cpu")


def engaged():
    return {"command": Command(Assist.engaged), "sendcan": STEERING, "car_state": CarState(25.0), "plan": planned()}


def status_of(ages=None, **bodies):
    newest = {
        topic: Message(topic, body, -(ages or {}).get(topic, 0), 0) for topic, body in (engaged() | bodies).items()
    }
    return status(SETTINGS, newest, 0.0)


@given(
    st.builds(Command, yielding=st.booleans(), manoeuvre=st.sampled_from(["follow", "change_left", "change_right"])),
    st.builds(SendCan, st.just(()), engaged=st.booleans()),
    st.fixed_dictionaries({topic: st.sampled_from([0.0, 0.0, 0.2, 9.0]) for topic in ("command", "sendcan")}),
)
def test_assist_is_said_to_steer_only_when_controls_and_the_car_both_say_so_now(command, sent, ages):
    shown = status_of(ages, command=command, sendcan=sent)
    steering = command.assist.active and sent.steering and not any(ages.values())
    assert shown["steering"] == steering
    assert steering or shown["state"] in ("off", "ready", "yielding")
    assert not steering or shown["state"] not in ("off", "ready")


@pytest.mark.parametrize("topic", ["command", "sendcan"])
def test_a_silent_process_is_an_alarm(topic):
    shown = status_of({topic: 0.2})
    assert (shown["state"], shown["alert"]["level"]) == ("off", "alarm")


def test_the_car_process_can_raise_an_alarm_over_controls():
    shown = status_of(sendcan=RESTING._replace(alarm=problems.WITHDRAWN.alarm()))
    assert (shown["state"], shown["alert"]["what"]) == ("off", problems.WITHDRAWN.what)


def test_stale_and_broken_readings_are_left_out():
    assert status_of()["car"]["speed"] == 25
    for shown in (
        status_of({"car_state": 0.2, "plan": 0.3}),
        status_of(car_state=CarState(math.nan), plan=planned(math.nan)),
        status_of(car_state=CarState(25.0, can_valid=False), plan=planned()._replace(picture="frozen")),
    ):
        assert (shown["car"], shown["path"]) == (None, [])


def test_the_path_bends_the_way_of_the_plan():
    (left, right), (far_left, _) = status_of()["path"][-1], status_of(plan=planned(0.005))["path"][-1]
    assert far_left[0] < left[0] < 0.5 < right[0]


def test_a_rate_limit_allows_its_share_of_any_second():
    limit = RateLimit(3)
    assert [limit.allows(now) for now in (5.0, 5.5, 5.6, 5.9, 6.1, 6.2, 6.5)] == [1, 1, 1, 0, 1, 0, 1]


class Graph(threading.Thread):
    """Keeps publishing `bodies` and `picture`, on the real queues."""

    def __init__(self):
        super().__init__(daemon=True)
        self.bodies, self.picture, self.stop = engaged(), DAY, threading.Event()
        self._publishers, self._frames = {topic: Publisher(topic) for topic in SHOWN}, FramePublisher(CAMERA)

    def run(self):
        while not self.stop.wait(0.03):
            for topic, body in self.bodies.copy().items():
                self._publishers[topic].send(Message(topic, body, time.monotonic(), 0))
            if (picture := self.picture) is not None:
                self._frames.send(picture, time.monotonic())
        del self._frames  # while its namespace lasts


class Screen(subprocess.Popen):
    def __init__(self, kind, port=0):
        command = [sys.executable, "-c", SCREEN, str(port), kind]
        super().__init__(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)

    def says(self, pattern):
        """The next line that matches."""
        give_up = threading.Timer(PATIENCE_S, self.kill)
        give_up.start()
        try:
            return next(filter(None, (re.search(pattern, line) for line in self.stdout)))
        finally:
            give_up.cancel()

    def listening(self):
        self.url, self.port = self.says(r"http://127\.0\.0\.1:(\d+)").group(0, 1)
        return self

    def get(self, path="/", method="GET", **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", int(self.port), timeout=PATIENCE_S)) as connection:
            connection.request(method, path, headers={name.replace("_", "-"): text for name, text in headers.items()})
            return connection.getresponse().status

    def viewer(self, **options):
        return connect(f"ws://127.0.0.1:{self.port}/live", **({"origin": self.url, "proxy": None} | options))


@pytest.fixture(scope="module")
def running_graph():
    with Namespace():
        graph = Graph()
        graph.start()
        yield graph
        graph.stop.set()
        graph.join()


@pytest.fixture
def graph(running_graph):
    running_graph.bodies, running_graph.picture = engaged(), DAY
    return running_graph


@pytest.fixture(scope="module")
def screens(running_graph):
    with Screen("sim") as sim, Screen("real") as real:
        yield sim.listening(), real.listening()


@pytest.fixture
def sim(screens, graph):
    return screens[0]


@pytest.fixture
def real(screens, graph):
    return screens[1]


def closed_with(viewer):
    with pytest.raises(ConnectionClosed) as closed:
        list(iter(lambda: viewer.recv(PATIENCE_S), None))
    return closed.value.rcvd.code


def test_it_listens_on_loopback_only(real):
    assert {link.laddr.ip for link in psutil.Process(real.pid).net_connections()} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("request_", "answer"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "example.test"}, 403),
        ({"Host": "localhost.example.test"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
        ({"path": "/live"}, 403),
        ({"path": "/../server.py"}, 404),
        ({"method": "POST"}, 405),
        ({"path": "/" + "a" * 8192}, 414),
        ({"Cookie": "a" * 8192}, 431),
    ],
)
def test_requests_are_refused_unless_they_are_the_pages_own(real, request_, answer):
    assert real.get(**request_) == answer


def test_a_viewer_from_another_origin_is_refused(real):
    with pytest.raises(InvalidStatus, match="403"):
        real.viewer(origin="http://127.0.0.1:1")


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        (["steer"], CloseCode.POLICY_VIOLATION),
        ([b"engage"], CloseCode.POLICY_VIOLATION),
        (["n" * (MAX_MESSAGE_BYTES + 1)], CloseCode.MESSAGE_TOO_BIG),
        (["next"] * (MAX_MESSAGES + 1), CloseCode.POLICY_VIOLATION),
    ],
)
def test_a_viewer_that_says_too_much_is_sent_away(sim, messages, code):
    with sim.viewer(max_queue=None) as viewer:
        for message in messages:
            viewer.send(message)
        assert closed_with(viewer) == code


def test_a_real_car_takes_no_keys(real):
    with real.viewer() as viewer:
        viewer.send("next")
        assert json.loads(viewer.recv().partition(b"\n")[0])["keys"] == []
        viewer.send("engage")
        assert closed_with(viewer) == CloseCode.POLICY_VIOLATION


def test_it_waits_for_a_taken_port_and_limits_viewers_and_requests(graph):
    with socket.create_server(("127.0.0.1", 0)) as taken, Screen("real", taken.getsockname()[1]) as screen:
        screen.says(rf"no screen .* port {taken.getsockname()[1]}: address already in use")
        taken.close()
        screen.listening()
        with ExitStack() as viewers:
            for _ in range(MAX_VIEWERS):
                viewers.enter_context(screen.viewer()).send("next")
            with pytest.raises(InvalidStatus, match="503"):
                screen.viewer()
        assert any(screen.get() == 429 for _ in range(20 * MAX_REQUESTS))


def colour(image, x=4, y=240):
    """Which of red, green and blue stands out at a point of an encoded image, or "grey"."""
    pixel = cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR_RGB)[y, x].astype(int)
    return ("red", "green", "blue")[pixel.argmax()] if np.ptp(pixel) > 30 else "grey"


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline


def expect_lost(page):
    expect(page.locator("#lost")).to_have_css("opacity", "1")
    expect(page.locator("#title")).to_be_empty()


def test_each_state_has_its_words_and_its_colour(page, real, graph):
    page.goto(real.url)
    for command, sent, words, surround in [
        (Command(Assist.ready), RESTING, "You are steering Assist is ready", "grey"),
        (Command(Assist.engaged), STEERING, "Assist is steering Keep your hands", "green"),
        (Command(Assist.engaged), RESTING, "You are steering Assist is off", "grey"),
        (Command(Assist.engaged, manoeuvre="change_left"), STEERING, "Assist is steering .* left", "green"),
        (Command(Assist.overridden), STEERING, "You are overriding", "blue"),
        (Command(Assist.overridden, yielding=True), RESTING._replace(engaged=True), "You are steering", "blue"),
        (Command(Assist.handing_back, problems.DOOR_OPEN.alarm()), STEERING, "Assist is letting go", "red"),
    ]:
        graph.bodies |= {"command": command, "sendcan": sent}
        expect(page.get_by_role("status")).to_contain_text(re.compile(words.replace(" ", r"\s+")))
        eventually(lambda: colour(page.screenshot()) == surround)  # noqa: B023
    expect(page.locator("#alert")).to_contain_text("A door is open")


def test_the_picture_the_path_and_the_speed_are_live(page, real, graph):
    graph.picture = np.full_like(DAY, (200, 90, 90))
    page.goto(real.url)
    expect(page.locator("#speedometer")).to_have_text("90km/h")
    page.locator("#speedometer").click()
    expect(page.locator("#speedometer")).to_have_text("56mph")
    expect(page.locator("#keys")).to_be_hidden()
    eventually(lambda: [colour(page.screenshot(), x, 420) for x in (60, 400)] == ["red", "green"])

    graph.picture = NIGHT
    expect(page.locator("html")).to_have_attribute("data-light", "night")
    page.locator("#light").click()
    expect(page.locator("html")).to_have_attribute("data-light", "day")

    graph.picture, graph.bodies = None, {}
    expect(page.locator("#road")).to_be_hidden()
    expect(page.locator("#speed")).to_have_text("\N{EN DASH}")
    expect(page.locator("#alert")).to_contain_text("Assist has stopped")


def test_the_collision_warning_shows_beside_any_other_alert(page, real, graph):
    graph.bodies["command"] = Command(
        Assist.engaged, Alert("Hold the wheel", "Now", Level.warning), collision=Level.notice
    )
    page.goto(real.url)
    expect(page.locator("#collision")).to_be_visible()
    band, card = (page.locator(name).bounding_box() for name in ("#collision", "#alert"))
    assert band["y"] + band["height"] < card["y"]
    graph.bodies["command"] = Command(Assist.engaged)
    expect(page.locator("#collision")).to_be_hidden()


def test_text_stays_text(page, real, graph):
    markup = '<b>bold</b><img src="/" onerror="document.title = 1">'
    graph.bodies["command"] = Command(Assist.off, Alert(markup, markup, Level.warning))
    page.goto(real.url)
    expect(page.locator("#alert > *")).to_have_text([markup, markup])
    assert page.locator("b, img").count() == 0


@pytest.mark.parametrize("size", [(800, 480), (360, 640)])
def test_the_longest_words_fit(page, sim, graph, size):
    told = [problem for problem in vars(problems).values() if isinstance(problem, problems.Problem)]
    longest = [max((problem[part] for problem in told), key=len) for part in (0, 1)]
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.goto(sim.url)
    for alert in (Alert(*longest, Level.warning), Alert(longest[0], "Take the wheel now", Level.alarm)):
        graph.bodies |= {"command": Command(Assist.overridden, alert), "car_state": CarState(55.0)}
        expect(page.locator("body")).to_have_attribute("data-level", alert.level)
        overflowing = "e => e.scrollHeight > e.clientHeight + 1 || e.scrollWidth > e.clientWidth + 1"
        assert not any(page.locator(part).evaluate(overflowing) for part in ("header", "#alert", "body"))


def test_keys_play_the_simulators_driver(page, sim):
    page.goto(sim.url)
    expect(page.locator("#keys button")).to_have_count(len(KEYS))
    page.keyboard.press("Control+c")
    for key in KEYS:
        page.keyboard.press(key.cap.lower())
        assert sim.says(r"pressed (\w+)")[1] == key.deed
    page.get_by_role("button", name="Brake").click()
    assert sim.says(r"pressed (\w+)")[1] == "brake"


def test_the_driver_sees_the_recording_and_can_bookmark_it(page, graph):
    with Screen("real") as screen, poll_only():
        page.goto(screen.listening().url)
        bookmarks, button = Subscriber("bookmark"), page.locator("#bookmark")
        expect(button).to_have_text("Not recording")
        graph.bodies = engaged() | {"recording": Recording()}
        expect(button).to_have_text("Bookmark")
        button.dblclick()
        expect(button).to_have_text("Bookmarked")
        assert len(bookmarks.drain()) == 1
        graph.bodies = engaged() | {"recording": Recording("The disk is full")}
        expect(button).to_have_text("Not recording")


def test_the_page_shows_that_the_runtime_has_hung_or_died_and_then_recovers(page, graph):
    steering = expect(page.locator("#title")).to_have_text
    with Screen("real") as screen:
        page.goto(screen.listening().url)
        steering("Assist is steering")
        screen.send_signal(signal.SIGSTOP)
        expect_lost(page)
        screen.send_signal(signal.SIGCONT)
        steering("Assist is steering")
    expect_lost(page)
    with Screen("real", screen.port):
        steering("Assist is steering")
        expect(page.locator("#lost")).to_have_css("opacity", "0")


def test_a_page_whose_script_hangs_stops_saying_that_assist_steers(page, real):
    devtools, seen = page.context.new_cdp_session(page), []

    def watch(frame):
        seen.append(colour(base64.b64decode(frame["data"]), 104, 30))
        with suppress(PlaywrightError):  # the last frame may come as the page closes
            devtools.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    def shows(wanted):
        page.wait_for_timeout(20)
        return seen[-1:] == [wanted]

    page.goto(real.url)
    devtools.on("Page.screencastFrame", watch)
    devtools.send("Page.startScreencast")
    eventually(lambda: shows("green"))
    page.evaluate("() => { setTimeout(() => { for (;;); }); }")
    eventually(lambda: shows("grey"))


@contextmanager
def another_site():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as site:
        threading.Thread(target=site.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()


def test_another_site_in_the_same_browser_gets_nothing(page, sim):
    attempt = """url => new Promise(done => Object.assign(
        new WebSocket(url), {onopen: () => done("open"), onerror: () => done("refused")}))"""
    live = f"ws://127.0.0.1:{sim.port}/live"
    page.goto(sim.url)
    assert page.evaluate(attempt, live) == "open"
    with another_site() as url:
        page.goto(url)
        assert page.evaluate(attempt, live) == "refused"
