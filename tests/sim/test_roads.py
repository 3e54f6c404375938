import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splatpilot import Camera, InputError, generate_road
from splatpilot.calib.warp import MovedWarp, Warp
from splatpilot.sim.cameras import straight_into
from splatpilot.sim.car.vehicle import Truth
from splatpilot.sim.dashcam import Look
from splatpilot.sim.drive_world import Roadshow, photograph
from splatpilot.sim.evaluation.collisions import Collisions
from splatpilot.sim.roads import KINDS, Road
from splatpilot.sim.scene import Part
from splatpilot.sim.view import VIEW

CAMERA = Camera.from_fov(320, 180, math.radians(70))
kinds, seeds = st.sampled_from(list(KINDS)), st.integers(0, 2**32 - 1)


def first_picture(scene):
    return scene.render(CAMERA, [scene.path.pose(20.0)], [1.0])[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_one_road(kind):
    first, again, other = (generate_road(kind, seed, 5) for seed in (1, 1, 2))
    assert np.array_equal(first.splats.means, again.splats.means)
    assert np.array_equal(first_picture(first), first_picture(again))
    assert np.abs(first_picture(first).astype(int) - first_picture(other)).mean() > 5


@given(kinds, seeds)
@settings(max_examples=25)
def test_the_human_drives_hard_bends_both_ways_smoothly_and_touches_nothing(kind, seed):
    scene = generate_road(kind, seed)
    times = np.arange(0, 60, 0.2)
    s = scene.path.distance_at(times)
    human = scene.path.at(s)
    acceleration = human.curvature * human.speed**2
    assert 1.5 <= acceleration.max() < 1.75
    assert 1.5 <= -acceleration.min() < 1.75
    assert np.abs(np.gradient(acceleration, times)).max() < 2
    slowest, fastest = {"highway": (25, 36), "town": (8, 14)}.get(kind, (8, 26))
    assert slowest - 1e-9 <= human.speed.min() <= human.speed.max() <= fastest + 1e-9

    collisions = Collisions(scene)
    for pose, time in zip(scene.path.pose(s), times, strict=True):
        assert collisions.touching(pose, time) is None


@given(kinds, seeds, st.floats(0, 60), st.floats(-1.5, 1.5))
@settings(max_examples=15)
def test_the_path_agrees_with_itself(kind, seed, s, offset):
    path = generate_road(kind, seed, 10).path
    x, y = path.pose(s, offset)[:2, 3]
    assert path.locate(x, y, near=s + 5) == pytest.approx((s, offset), abs=0.02)
    before, here, after = (path.at(s + step) for step in (-1, 0, 1))
    assert math.atan2(after.y - before.y, after.x - before.x) == pytest.approx(here.heading, abs=1e-3)
    assert (after.heading - before.heading) / 2 == pytest.approx(here.curvature, abs=5e-4)


def test_roads_vary():
    scenes = [generate_road(kind, seed, 2) for kind in KINDS for seed in range(8)]
    for feature in (
        lambda scene: scene.weather.night,
        lambda scene: scene.weather.sun_elevation < 0.3,
        lambda scene: scene.weather.shadow < 1,
        lambda scene: scene.look.bonnet_slope < 1,
        lambda scene: len(scene.actors.bodies) > 2,
        lambda scene: np.ptp(scene.path.waypoints.z) > 1,
        lambda scene: np.abs(scene.path.waypoints.roll).max() > 0.02,
    ):
        assert {bool(feature(scene)) for scene in scenes} == {True, False}


def test_cars_move():
    scene = next(scene for seed in range(20) if len((scene := generate_road("highway", seed, 5)).actors.bodies) > 5)
    early, late = scene.actors.poses(np.array([0.0, 1.0]))[..., :3, 3]
    assert np.median(np.linalg.norm(late - early, axis=1)) > 15


def test_a_long_road_shows_no_seam_and_holds_only_what_is_near():
    road = Road("town", 0, 900)
    roadshow, before = Roadshow(road, CAMERA), Road("town", 0, 900).scene(1)
    for border in road.borders[1:3]:
        picture = roadshow.photograph(Truth(s=border + 0.1))
    assert np.abs(picture.astype(int) - photograph(before, CAMERA, Truth(s=border + 0.1))).mean() < 0.5
    assert np.ptp(before.splats.means[:, 0]) < 0.2 * np.ptp(road.path.waypoints.x)
    assert len(before.splats) < 2 * len(generate_road("town", 0, 60).splats)


@pytest.mark.parametrize("kind", KINDS)
def test_levels_of_detail_look_like_the_whole_scene(kind):
    scene = generate_road(kind, 1, 5)
    whole = first_picture(replace(scene, parts=[Part(scene.splats)]))
    assert 0 < np.abs(first_picture(scene).astype(int) - whole).mean() < 1.5


def test_headlights_light_the_road_and_not_the_sky():
    scene = next(scene for seed in range(50) if (scene := generate_road("dirt", seed, 2)).weather.night)
    picture = first_picture(scene)
    assert np.median(picture[102:118, 140:180]) > 3 * np.median(picture[:40])


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [({"kind": "moon"}, "moon"), ({"seed": -1}, "seed"), ({"seconds": 1e9}, "600"), ({"speed": math.nan}, "speed")],
)
def test_bad_arguments_are_refused(wrong, cause):
    with pytest.raises(InputError, match=cause):
        generate_road(**{"kind": "town", "seed": 0} | wrong)


def test_a_squeezed_view_is_drawn_as_it_is_warped():
    columns = np.linspace(0, VIEW.width, 9)
    assert VIEW.column_of(VIEW.slope_at(columns)) == pytest.approx(columns)
    assert np.degrees(2 * np.arctan(VIEW.slope_at(columns)[-1])) == pytest.approx(100, abs=1)

    scene, dashcam = generate_road("town", 1, 5), Camera(600, 180, 240, 240, 300, 50, height_m=1.6)
    scene = replace(scene, look=Look())
    drawn, photographed = (
        scene.render(camera, [scene.path.pose(20.0)], [1.0])[0] for camera in (straight_into(VIEW, 1.6), dashcam)
    )
    warped = Warp(dashcam, VIEW)(photographed)
    for part in np.split(np.arange(VIEW.width), 4):
        misfits = [np.abs(np.roll(drawn, shift, axis=1).astype(int) - warped)[:, part].mean() for shift in (-1, 0, 1)]
        assert np.argmin(misfits) == 1
    assert np.abs(MovedWarp(dashcam, VIEW)(photographed).astype(int) - warped).mean() < 0.5
