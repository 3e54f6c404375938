import json
import math
import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from made_route import MadeRoute, dazzled_policy

from splatpilot.sim.replay import Options, Tuning, batch, hunt, regressions, replay_folder, stretches
from splatpilot.sim.replay.cache import SUFFIX, Cache
from splatpilot.sim.replay.scoring import TRACE, WORST, score
from splatpilot.sim.replay.stretches import Caches, score_stretch, survey
from splatpilot.sim.sources.own import save

AWKWARD = "it's $(a) drive"
STRAIGHT = {"speed": lambda time: 20.0, "curvature": lambda time: 0.0}


def glare(*moments):
    return lambda time: next((level for at, level in moments if abs(time - at) <= 1), 100)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "splatpilot"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return dazzled_policy(folder / "new.onnx", 5e-5), dazzled_policy(folder / "old.onnx", 0)


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    """Glare under a human at 60 s, across two segments, and at 10 s. Also under assist, and in a lane change."""
    folder = tmp_path_factory.mktemp("drives")
    save(MadeRoute(70, glare((10, 200), (60, 250)), hz=5, car_state=STRAIGHT), folder / AWKWARD)
    car, command = STRAIGHT | {"blinker": lambda time: time > 12}, {"assist": lambda t: "engaged" if t < 8 else "off"}
    save(MadeRoute(20, glare((4, 225), (16, 200)), hz=5, car_state=car, command=command), folder / "assisted")
    (folder / "broken.mp4").write_text("no video")
    return folder


def test_the_hunt_ranks_what_got_worse_lists_what_is_bad_and_resumes(splatpilot, drives, models, cache, monkeypatch):
    before = sorted(drives.rglob("*"))
    first = json.loads(splatpilot("replay", drives, "--model", models[0], "--against", models[1], "--json").stdout)
    monkeypatch.setattr(regressions, "worker_pool", lambda: ThreadPoolExecutor(1))  # processes are slow to start
    again = hunt(drives, Options(model=models[0]), models[1])
    assert [(each["time_s"], each["worse_mps2"]) for each in first["moments"]] == [
        (pytest.approx(60, abs=1), pytest.approx(2, abs=0.1)),
        (pytest.approx(4, abs=0.3), pytest.approx(1.5, abs=0.1)),
        (pytest.approx(10, abs=0.3), pytest.approx(1, abs=0.1)),
    ]
    assert [each["time_s"] for each in first["unjudged"]] == pytest.approx([16], abs=0.3)
    assert first["model"]["error_mps2"] > 0.3 > first["against"]["error_mps2"] == 0
    assert (first["scored_s"], first["assisted_s"]) == pytest.approx((82, 8), abs=0.5)
    assert [each["source"] for each in first["skipped"]] == [str(drives / "broken.mp4")]

    words = shlex.split(first["moments"][2]["command"])
    assert words[:4] == ["splatpilot", "replay", str(drives / AWKWARD), f"--model={models[0]}"]
    opened = json.loads(splatpilot(*(word for word in words[1:] if word != "--screen"), "--json").stdout)
    assert opened["steer_mps2"]["mean"] == pytest.approx(0.22, abs=0.03)

    assert [(each["frames"], each["decoded"], each["resumed"]) for each in (first, again)] == [(450, 3, 0), (450, 0, 3)]
    assert again["moments"] == first["moments"]
    assert sorted(drives.rglob("*")) == before
    assert (cache / "views").stat().st_mode & 0o077 == 0


def test_the_caches_serve_only_what_is_still_true(tmp_path, drives, models, cache, monkeypatch):
    route, model = shutil.copytree(drives / "assisted", tmp_path / "route"), shutil.copy(models[0], tmp_path / "a.onnx")

    def work(**changes):
        stretches._load.cache_clear()
        (stretch,) = survey(route, Options(model=model, tuning=Tuning(**changes)), caches := Caches.open(1))
        scored = score_stretch(stretch, models[1], caches)
        return "decoded" if scored.decoded else "resumed" if scored.resumed else "ran", scored.score

    assert [work()[0], work()[0], work(alpha=0.5)[0], work(pitch_deg=1)[0]] == ["decoded", "resumed", "ran", "decoded"]
    decoded = work()[1]
    for entry in (cache / "traces").glob(f"*{SUFFIX}"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert work() == ("ran", decoded)

    dazzled_policy(model, 1e-6)
    assert (work()[0], work()[1].unjudged) == ("ran", [])
    monkeypatch.setattr(stretches, "PLANNING", (("runtime",), ()))  # as if the code were another
    assert work()[0] == "ran"
    log = next(route.rglob("log.zst"))
    stamp = log.stat()
    log.write_bytes(log.read_bytes())
    os.utime(log, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert work()[0] == "decoded"


def test_a_full_cache_gives_up_old_entries_but_not_those_of_this_hunt(tmp_path):
    def fill(keys, began):
        for key in keys:
            Cache(tmp_path, 3500, began).array(key, lambda: np.random.default_rng(0).integers(0, 256, 1000, np.uint8))
        return sorted(path.name[0] for path in tmp_path.glob(f"*{SUFFIX}"))

    (tmp_path / "notes.txt").write_text("not ours")
    assert fill("abcde", 0) == list("abc")
    for age, key in enumerate("bac"):
        os.utime(tmp_path / f"{key}{SUFFIX}", (age, age))
    assert fill("xa", 100) == list("acx")
    Cache(tmp_path, 0, 0).trim()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lock", "notes.txt"]


def test_nan_from_a_model_is_the_worst_moment():
    good = np.array([(time, 0, 0, 0, True, False) for time in np.arange(200) / 10], TRACE)
    bad = good.copy()
    bad["asked"][20:50], bad["asked"][120:150] = 3.0, math.nan
    assert [(round(each.time), each.size) for each in score(bad, good).worse] == [(13, WORST), (3, 3)]
    assert not score(good, bad).worse


def test_in_closed_loop_a_folder_lists_the_interventions_that_are_new(drives, models, monkeypatch):
    monkeypatch.setattr(batch, "worker_pool", lambda: ThreadPoolExecutor(1))
    options = Options(tuning=Tuning(alpha=0), model=models[0], closed_loop=True, stop=14)
    result = replay_folder(drives, options, models[1])
    assert (result["frames"], result["against"]["interventions"], len(result["skipped"])) == (140, 0, 1)
    first = next(each for each in result["moments"] if AWKWARD in each["source"])
    assert (first["time_s"], first["side"]) == (pytest.approx(10.6, abs=0.3), "left")
    assert "--closed-loop" in first["command"]
