import shutil
from datetime import UTC, datetime, timedelta

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatpilot import InputError, open_route
from splatpilot.sim.sources.track import read_track

NIGHT = datetime(2024, 3, 4, 23, 59, 58, tzinfo=UTC)
TIMES = {
    "time": lambda seconds: f"{seconds:.1f}",
    "Time (ms)": lambda seconds: str(1000 * seconds),
    "timestamp": lambda seconds: str(1_700_000_000_000 + 1000 * seconds),
    "elapsed": lambda seconds: f"00:00:{seconds:02}",
    "UTC": lambda seconds: (NIGHT + timedelta(seconds=seconds)).isoformat(),
    "Date/Time": lambda seconds: f"{NIGHT + timedelta(seconds=seconds):%m/%d/%Y %I:%M:%S %p}",
    "GPS time": lambda seconds: f"{NIGHT + timedelta(seconds=seconds):%d %b %Y %H:%M:%S}",
}
SPEEDS = {"speed_mps": 1, "Speed (km/h)": 3.6, "speed [m/s]": 1, "GPS speed in mph": 1 / 0.44704, "kph": 3.6}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """3 s that began at 10:00:02."""
    path = tmp_path_factory.mktemp("clip") / "Clip.mp4"
    with av.open(str(path), "w") as file:
        file.metadata["creation_time"] = "2024-03-04T10:00:02Z"
        stream = file.add_stream("libx264", 5, width=32, height=32)
        for _ in range(15):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        file.mux(stream.encode())
    return path


@pytest.fixture
def beside(clip, tmp_path):
    def open_with(text, name="clip.csv", **options):
        (tmp_path / name).write_text(text)
        return open_route(shutil.copy(clip, tmp_path), **options)

    return open_with


def speeds_at(route, *times):
    state = route.read("car_state")
    return np.interp(times, state["time"], state["speed"]).tolist()


def gpx(*points):
    return f'<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{"".join(points)}</trkseg></trk></gpx>'


def point(second, north=0.0, more=""):
    place = f'lat="{48 + north / 111_195:.9f}" lon="11"'
    return f"<trkpt {place}><ele>500</ele><time>2024-03-04T10:00:{second:02}Z</time>{more}</trkpt>"


@given(
    speeds=st.lists(st.floats(0, 60), min_size=2, max_size=5),
    time=st.sampled_from(list(TIMES)),
    speed=st.sampled_from(list(SPEEDS)),
    marks=st.sampled_from([",.", ";,", ";.", "\t,", "\t.", ",,"]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from(["", "\ufeff", "\ufeffsep=;\nSpeed log, time of day\n\n"]),
    case=st.sampled_from([str, str.lower, str.upper]),
    order=st.sampled_from([1, -1]),
)
def test_a_csv_reads_the_same_however_it_was_saved(clip, speeds, time, speed, marks, end, title, case, order):
    rows = [[f"{value * SPEEDS[speed]:.4f}", "note", TIMES[time](second)] for second, value in enumerate(speeds)]
    quote = '"{}"' if marks == ",," else "{}"
    lines = [
        marks[0].join(quote.format(cell.replace(".", marks[1])) for cell in row)
        for row in [[speed, "", time], *rows[::order]]
    ]
    (path := clip.with_name("other.csv")).write_bytes(case(title + end.join(lines)).encode())
    read = read_track(path, None, 3.0).speeds
    assert read["time"] == pytest.approx(range(len(speeds)), abs=1e-5)
    assert read["speed"] == pytest.approx(speeds, abs=1e-4)


@given(text=st.text('0123456789,.;:-"\n eZTam/', max_size=40), header=st.sampled_from(["t,kmh\n", "time;lat;lon\n"]))
def test_any_csv_gives_speeds_or_a_message(clip, text, header):
    (path := clip.with_name("other.csv")).write_text(header + text)
    try:
        track = read_track(path, None, 3.0)
    except InputError:
        return
    assert np.isfinite(track.speeds["speed"]).all()


@pytest.mark.parametrize(
    "text",
    [
        "time,speed\ns,km/h\n0,36\n2,72\n",
        "time,speed\n0 s,36 km/h\n2 s,72 km/h\n",
        "time_s,speed_kmh\n0,36\n1,n/a\n,,\n2,72\n",
        "time_s,speed_kmh\n0,30\n0,42\n2,72\n",
        "time_ms;speed_kmh\n46.408.000;36\n46.410.000;72\n",
        "Date,Time,Engine speed (rpm),Speed (km/h)\n1.2.2024,14:10:00,900,36\n1.2.2024,14:10:02,900,72\n",
    ],
)
def test_a_video_takes_its_speed_from_the_csv_beside_it(beside, text):
    assert speeds_at(beside(text), 0, 1, 3) == pytest.approx([10, 15, 20])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,10\n1,12\n", "no header like time_s,speed_kmh"),
        ("time,speed\n0,100\n1,110\n", "names no unit for its speed"),
        ("time,speed_kmh\n0,10\n1000,10\n2000,10\n", "names no unit for its time"),
        ("time,speed_kmh\n0,10,5\n", "line 2 has more cells than the header"),
        ("time,speed_kmh\n0,10\n1,fast\n", "line 3: 'fast' is not a number"),
        ("time,speed_kmh\n0,10\n2,10\n1,10\n", "line 4: '1' is out of order"),
        ("time_ms;speed_kmh\n0;10\n1.000;10\n", "line 3: '1.000' has a '.' that could mark decimals or thousands"),
        ("time,speed_kmh\n14:10,10\n14:11,10\n", "line 2: '14:10' is neither seconds nor a time with"),
        ("time,kmh\n1/2/24 10:00:00,9\n2/2/24 10:00:01,9\n", "line 3: .* does not follow the time above it"),
        ("time,gps_speed_kmh,wheel_speed_kmh\n0,10,11\n", "several speeds"),
        ("time,speed_mps\n0,130\n", "468 km/h at 0 s"),
        ("time,speed_kmh\n", "no timed speed"),
        pytest.param("time,speed_kmh" + "\n" * 1_000_001, "more than 1,000,000 rows", id="long"),
    ],
)
def test_a_doubtful_csv_is_refused_with_its_cause(beside, text, cause):
    with pytest.raises(InputError, match=f"clip.csv.*{cause}"):
        beside(text)


def test_a_speed_without_a_unit_is_never_read_silently(beside, caplog):
    assert speeds_at(beside("t,speed\n0,25\n3,25\n", "speed.csv"), 1) == [25]
    assert "m/s is assumed" in caplog.text


def test_a_given_speed_comes_before_the_file(beside):
    assert speeds_at(beside("nonsense", speed=20), 0, 3) == [20, 20]


def test_no_speed_is_made_up_long_after_the_file_ends(tmp_path):
    (tmp_path / "a.csv").write_text("t,kmh\n0,36\n5,36\n")
    assert read_track(tmp_path / "a.csv", None, 60).piece(0, 60)["car_state"]["time"][-1] == 7


@given(speeds=st.lists(st.floats(0, 60), min_size=1, max_size=6))
def test_gpx_positions_give_the_speed(clip, speeds):
    points = map(point, range(0, 20, 2), np.cumsum([0, *speeds]) * 2)
    (path := clip.with_name("other.gpx")).write_text(gpx(*points))
    assert read_track(path, None, 20).speeds["speed"][1:-1] == pytest.approx(speeds, abs=1e-3)


def test_gpx_is_matched_to_when_the_video_was_made(beside):
    extension = '<extensions><g:speed xmlns:g="urn:g">{}</g:speed></extensions>'
    route = beside(gpx(*(point(second, more=extension.format(second)) for second in range(30))), "Clip.GPX")
    assert speeds_at(route, 0, 2.5) == pytest.approx([2, 4.5])
    assert route.read("gps")[0].tolist() == (0, 48, 11, 500, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE gpx [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><gpx>&b;</gpx>', "declares an entity"),
        ("<gpx>" * 100, "more than 32 deep"),
        (gpx(point(0), point(1))[:-20], "cut off"),
        (gpx(point(0)), "no speed, nor two timed positions"),
        (gpx(point(0), point(1).replace("2024-03-04T", "4/3/24 ")), "should be like 2024-"),
    ],
    ids=range(5),
)
def test_a_bad_gpx_is_refused(beside, text, cause):
    with pytest.raises(InputError, match=cause):
        beside(text, "clip.gpx")


def test_a_huge_file_is_refused_unread(clip, tmp_path):
    with (tmp_path / "clip.gpx").open("wb") as file:
        file.truncate(1 << 32)
    with pytest.raises(InputError, match="larger than 64 MB"):
        open_route(shutil.copy(clip, tmp_path))
