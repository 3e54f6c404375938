from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from array_route import ArrayRoute

from splatpilot import InputError, generate_road, generate_traffic
from splatpilot.sim.actors import Actors, Role
from splatpilot.sim.path import HumanPath, Waypoint
from splatpilot.sim.progress import quietly
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.sources.tables import table
from splatpilot.sim.view import COMMANDS
from splatpilot.training import recorded
from splatpilot.training.batches import rows_of, shuffled
from splatpilot.training.bev import Agents
from splatpilot.training.checkpoint import new_network
from splatpilot.training.demonstrations import demonstration
from splatpilot.training.examples import human_labels, offset_labels, road_examples
from splatpilot.training.imitation import Lessons, imitation_loss
from splatpilot.training.labels import NOBODY, RAYS, agent_labels
from splatpilot.training.optimiser import make_optimisers, orthogonalised
from splatpilot.training.recipe import Recipe

RECIPE = Recipe.load(None)


def test_labels_on_a_circle():
    s, radius = np.arange(0, 200, 0.25), 80.0
    flat = np.zeros_like(s)
    x, y = radius * np.sin(s / radius), radius * (1 - np.cos(s / radius))
    path = HumanPath(s, Waypoint(s / 10, x, y, flat, s / radius, flat + 1 / radius, flat + 10, flat, flat))
    displacement, bend = human_labels(path, np.array([30.0]), np.array([10.0]))
    assert 2 * displacement / (displacement**2 + 5**2) == pytest.approx(1 / radius, rel=2e-3)
    assert bend[0, :2] == pytest.approx([5 / radius, 10 / radius])


def test_examples_are_reproducible_and_steer_never_points_back_to_the_path():
    examples = road_examples(7, 200)
    assert all(map(partial(np.array_equal, equal_nan=True), examples, road_examples(7, 200)))
    known = np.isfinite(examples.offset[:, 0])
    assert np.ptp(examples.offset[known, 0]) > 2
    assert abs(np.corrcoef(examples.lateral[known], examples.offset[known, 0])[0, 1]) < 0.25


def test_offset_labels_beside_one_other_path():
    scene = generate_road("dirt", 0, 2)
    ours = scene.path.waypoints
    theirs = ours._replace(x=ours.x - 4 * np.sin(ours.heading), y=ours.y + 4 * np.cos(ours.heading))
    scene = replace(scene, beside={1: HumanPath(scene.path.s, theirs)})
    offsets = np.array([-1.0, 0.0, 1.5, 2.0, 3.0])
    follow, left, right = offset_labels(scene, 0 * offsets, offsets).T[:3]
    np.testing.assert_allclose(follow, [-1, 0, 1.5, np.nan, -1])
    np.testing.assert_allclose(left, [np.nan, -4, -2.5, -2, np.nan])
    np.testing.assert_allclose(right, [np.nan, np.inf, 1.5, 2, 3])


def test_a_mirrored_turn_is_the_other_turn():
    film = demonstration(generate_traffic("left_turn", 1), Chance(0))
    plain = Lessons.of(film, new_network(RECIPE).eval(), encoder_learns=True)
    mirrored = plain.mirrored()
    assert {COMMANDS[plain.command[0]], COMMANDS[mirrored.command[0]]} == {"turn_left", "turn_right"}
    assert mirrored.offset[0, mirrored.command[0]] == -plain.offset[0, plain.command[0]] != 0
    assert torch.equal(mirrored.picture[:, :, 0], plain.picture[:, :, -1])
    assert torch.equal(Agents.of(mirrored.agents).aside[:, 0], -Agents.of(plain.agents).aside[:, -1])
    for name, sign in (("lateral", -1), ("heading", -1), ("bend", -1), ("longitudinal", 1)):
        assert torch.equal(getattr(mirrored, name), sign * getattr(plain, name))


def test_labels_of_a_car_ahead_that_brakes():
    scene = generate_road("dirt", 0, 5, hardest_bend=0.01)
    times = np.arange(0, 3, 0.1)
    ahead = scene.path.at(22 + 8 * times - times**2)
    track = np.column_stack([ahead.x, ahead.y, ahead.z, ahead.heading, 0 * times, 0 * times])
    scene = replace(scene, actors=Actors([], times, track[None], np.array([[2.0, 0.9]]), np.array([Role.CYCLIST])))
    (labels,) = agent_labels(scene, scene.path.pose([9.0]), np.array([1.0]), np.array([9.0]), np.ones(RAYS, bool))
    (rays,) = np.nonzero(labels[:, 0] != NOBODY)
    assert rays.tolist() == [26, 27, 28, 29]  # 1.8 m at 18 m is 16 pixels
    assert labels[rays].mean(axis=0) == pytest.approx([Role.CYCLIST, 18, 0, 5.9, 0, -2, 1, 4], abs=0.08)


def test_the_network_learns_to_read_the_offset_on_one_road():
    torch.manual_seed(0)
    network, generator = new_network(RECIPE).eval(), torch.Generator().manual_seed(0)
    torch.set_num_threads(1)  # a second one would spin while other tests have its core
    with torch.no_grad():
        lessons = Lessons.of(road_examples(3, 256), network, encoder_learns=True)
    learning = [*network.encoder.train().named_parameters(), *network.correction.named_parameters()]
    optimisers = make_optimisers(learning, RECIPE.planning)
    for batch in islice(shuffled(rows_of(lessons, slice(200)), 16, generator, "cpu"), 90):
        network.zero_grad()
        imitation_loss(network, batch, RECIPE, generator)["loss"].backward()
        for optimiser in optimisers:
            optimiser.step()
    unseen = rows_of(lessons, slice(200, None))
    known = unseen.offset[:, 0][unseen.offset[:, 0].isfinite()]
    assert imitation_loss(network.eval(), unseen, RECIPE, generator)["offset_m"] < 0.5 * known.abs().mean()


def test_a_recording_teaches_only_what_a_human_steered(monkeypatch):
    ticks = np.arange(3000) / 100
    route = ArrayRoute(
        frame=table(np.arange(600) / 20),
        car_state=table(ticks, speed=10 + ticks / 2, curvature=0.004, blinker=ticks > 25, cruise_on=False),
        command=table(ticks, assist=np.where(ticks < 10, "engaged", "off")),
    )
    route.mount_known = True
    monkeypatch.setattr(recorded, "find_routes", lambda source: [source])
    monkeypatch.setattr(recorded, "open_route", lambda path: route)
    (recording,) = recorded.survey([route.path], quietly)
    assert (recording.times[0], recording.times[-1]) == pytest.approx((11.5, 23.5), abs=0.3)
    examples = recorded.recorded_examples([recording], Chance(0), weaves=True)
    assert 2 * examples.lateral / (examples.speed / 2) ** 2 == pytest.approx(0.004, rel=0.03)
    assert examples.longitudinal == pytest.approx(0.5 * 0.5**2 / 2, rel=0.01)
    assert examples.bend[:, 1] == pytest.approx(0.04, rel=0.03)
    assert np.ptp(examples.offset[:, 0]) > 1

    route.tables["command"]["assist"] = "engaged"
    with pytest.raises(InputError, match="no pictures from a time when a human steered"):
        recorded.survey([route.path], quietly)


def test_a_real_recording_gives_examples(shared_data):
    examples = recorded.recorded_examples(recorded.survey([shared_data / "kitti-raw"], quietly), Chance(0), weaves=True)
    assert len(examples.speed) > 20
    assert np.abs(examples.lateral).max() < 0.3
    assert np.abs(examples.picture.astype(int) - examples.past).mean() > 3


@pytest.mark.parametrize("shape", [(16, 100), (100, 16)])
def test_orthogonalising_evens_out_singular_values(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * torch.linspace(0.2, 1, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert (left.T @ orthogonalised(matrix) @ right.T).numpy() == pytest.approx(np.eye(16), abs=0.35)
