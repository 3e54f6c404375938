from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from splatpilot.sim.environment import PENALTIES
from splatpilot.sim.evaluation.clip import Event
from splatpilot.training.actions import steer_of
from splatpilot.training.batches import as_arrays, joined
from splatpilot.training.bev import AGENT_SIZE
from splatpilot.training.buffer import Buffer
from splatpilot.training.checkpoint import new_network
from splatpilot.training.labels import MAP_RAYS, RAYS, RINGS
from splatpilot.training.planner import IMAGE_SIZE, IMAGE_TOKENS, Action
from splatpilot.training.recipe import PLACES_PER_JOB, Recipe
from splatpilot.training.reinforcement import (
    LATERAL,
    LONGITUDINAL,
    Steps,
    advantages,
    objectives,
    reinforcement_loss,
    smoothness_loss,
    surprise,
)
from splatpilot.training.rollouts import roll_out

RECIPE = Recipe.load(None).changed(reinforcement={"auxiliary_weight": 1.0})
GRIDS, BINS = (RECIPE.lateral, RECIPE.longitudinal), (30, 20)


def one_step(event, side, advantage=-0.5, ratio=1.0, **changes):
    """The loss's parts, and how a gradient step changes the expected displacement on each axis."""
    logits = [torch.zeros(1, grid.bins, requires_grad=True) for grid in GRIDS]
    stream = torch.eye(6)[None, PENALTIES.index(event)]
    before = torch.tensor([[1 / grid.bins / ratio for grid in GRIDS]]).log()
    steps = Steps(*[None] * 6, torch.tensor([BINS]), before, advantage * stream, 0 * stream, side * stream[:, :4], None)
    terms = objectives(logits, 0 * stream, steps, RECIPE.changed(reinforcement=changes).reinforcement, torch.ones(1))
    terms["loss"].backward()
    moved = [(-each.grad).softmax(1) - each.softmax(1) for each in logits]
    return terms, [
        float((m * grid.displacements(torch.zeros(1))).sum().detach()) for m, grid in zip(moved, GRIDS, strict=True)
    ]


@pytest.mark.parametrize(
    ("event", "side", "axis", "way"),
    [
        (Event.DYNAMIC_COLLISION, 1, LONGITUDINAL, -1),  # ahead: brake
        (Event.DYNAMIC_COLLISION, -1, LONGITUDINAL, 1),  # behind: speed up
        (Event.STATIC_COLLISION, 1, LATERAL, -1),  # an obstacle on the left: go right
        (Event.STATIC_COLLISION, -1, LATERAL, 1),
        (Event.POSITION, 1, LATERAL, -1),  # left of the path: go right
        (Event.POSITION, -1, LATERAL, 1),
        (Event.HEADING, 1, LATERAL, -1),  # the nose points left: go right
        (Event.HEADING, -1, LATERAL, 1),
    ],
)
def test_each_auxiliary_objective_pushes_the_safe_way(event, side, axis, way):
    _, moved = one_step(event, side, ppo_weight=0.0)
    assert way * moved[axis] > 1e-4
    assert moved[1 - axis] == 0


@pytest.mark.parametrize("case", [{"advantage": 0.5}, {"ratio": 1.3}, {"side": 0}, {"auxiliary": ["static"]}])
def test_it_rests_after_a_good_step_outside_the_clip_range_without_its_event_and_when_off(case):
    assert one_step(**{"event": Event.DYNAMIC_COLLISION, "side": 1, "ppo_weight": 0.0} | case)[1] == [0, 0]


@pytest.mark.parametrize(
    ("event", "advantage", "ratio", "wanted"),
    [
        (Event.POSITION, 2.0, 1.15, 2.2),  # the lateral range ends at 1.1
        (Event.DYNAMIC_COLLISION, 2.0, 1.15, 2.3),  # and the longitudinal one at 1.2
        (Event.DYNAMIC_COLLISION, -1.0, 0.5, -0.8),
        (Event.DYNAMIC_COLLISION, -1.0, 1.5, -1.5),
    ],
)
def test_ppo_against_values_worked_out_by_hand(event, advantage, ratio, wanted):
    assert one_step(event, 0, advantage, ratio)[0]["ppo"].item() == pytest.approx(wanted, rel=1e-5)


def test_gae_against_values_worked_out_by_hand():
    """The errors are 0.9 * -0.4 + 0.2, 0.9 * -0.7 + 0.4 and -1 + 0.7, and each counts 0.45 in the step before."""
    found = advantages(np.array([[0.0], [0], [-1]]), np.array([[-0.2], [-0.4], [-0.7], [0]]), 0.9, 0.5)
    assert found[:, 0] == pytest.approx([-0.32425, -0.365, -0.3])


@given(st.integers(0, 1000), st.floats(0, 1))
def test_gae_with_lambda_one_is_the_return_less_the_value(seed, gamma):
    rewards, values = np.split(np.random.default_rng(seed).normal(size=(15, 2)), [7])
    returns = [gamma ** np.arange(8 - t) @ np.vstack([rewards[t:], values[-1:]]) for t in range(7)]
    assert advantages(rewards, values, gamma, 1.0) == pytest.approx(returns - values[:-1])


@given(st.floats(-0.7, 0.35), st.floats(0, 28))
def test_a_label_decodes_to_its_displacement_on_any_grid(displacement, speed):
    speeds, paper = torch.tensor([speed]), Recipe(preset="paper").longitudinal
    for grid, least in ((RECIPE.lateral, -1), (RECIPE.longitudinal, -1), (paper, -speed / 2)):
        label = grid.label(torch.tensor([displacement]), speeds)
        assert grid.decode(label.log(), speeds).item() == pytest.approx(max(displacement, least), abs=1e-4)


def test_steer_is_the_arc_through_the_displacement_and_positive_to_the_left():
    assert steer_of(torch.tensor([0.5, -0.5]), torch.tensor([20.0, 0.0])).tolist() == pytest.approx(
        [1 / 100.25, -1 / 6.5]
    )


@pytest.mark.parametrize("preset", ["two-cores", "paper"])
def test_rollouts_start_with_a_ratio_of_one_and_blame_only_the_event_that_happened(preset):
    recipe = Recipe(preset=preset).changed(scenes={"takes": 1})
    torch.manual_seed(0)
    network = new_network(recipe).eval()
    torch.nn.init.normal_(network.planner.lateral.answer.weight, std=0.02)
    with torch.no_grad():
        steps = joined([roll_out(2**64, recipe, "cpu", network)])
    tight = recipe.changed(reinforcement={"lateral_clip": 1e-3, "longitudinal_clip": 1e-3}).reinforcement
    terms = reinforcement_loss(network, steps, tight)
    assert terms["clipped_lateral"] == terms["clipped_longitudinal"] == 0
    assert steps.last.sum() == PLACES_PER_JOB
    assert steps.side.abs().sum() > 0
    assert torch.equal(steps.advantage[steps.last][:, :4], -steps.side[steps.last].abs())  # the critic starts at 0

    terms["loss"].backward()
    assert all(weight.grad is None for part in (network.correction, network.bev) for weight in part.parameters())


@pytest.mark.parametrize("rewards", [["dynamic", "static", "position", "heading"], []])
def test_the_future_is_worth_nothing_after_a_penalty_and_the_critics_value_otherwise(rewards):
    recipe = RECIPE.changed(scenes={"takes": 2}, reinforcement={"rewards": rewards, "extra_rewards": []})
    network = new_network(recipe).eval()
    torch.nn.init.ones_(network.planner.value_answer.bias)
    with torch.no_grad():
        steps = joined([roll_out(2**64 + 1, recipe, "cpu", network)])
    ended = steps.side[steps.last].any(dim=1)
    assert ended.any()
    wanted = recipe.reinforcement.gamma * ~(ended & bool(rewards))
    assert steps.value_target[steps.last][:, -1] == pytest.approx(wanted)


def one_crash_in(count):
    """Steps of which the first alone led to a collision ahead."""
    torch.manual_seed(0)
    shapes = (IMAGE_TOKENS, IMAGE_SIZE), (RAYS, AGENT_SIZE), (RINGS, MAP_RAYS, 3)
    tokens = (torch.randn(count, *shape) for shape in shapes)
    blame = torch.zeros(count, 6)
    blame[0, 0] = -1
    actions = torch.tensor([BINS]).repeat(count, 1), torch.full((count, 2), -2.0)
    state = torch.full((count,), 10.0), torch.zeros(count).long()
    return Steps(torch.empty(count, 0), *tokens, *state, *actions, blame, blame, -blame[:, :4], blame[:, 0] < 0)


def holding(steps):
    buffer = Buffer(SimpleNamespace(results=lambda jobs: [as_arrays(steps)], device="cpu"), window=1)
    buffer.add(["job"])
    return buffer


def test_smoothness_compares_neighbours_and_never_two_clips():
    """Each clip has two steps. The pedals move by 1 m/s^2 within one, and by 9 from one to the next."""
    steps = one_crash_in(6)._replace(speed=torch.tensor([0.0, 1, 10, 11, 20, 21]), last=torch.arange(6) % 2 == 1)
    network = SimpleNamespace(planner=lambda _, speed, __: SimpleNamespace(longitudinal=Action(None, speed / 8)))
    pairs = holding(steps).sample(40, torch.Generator().manual_seed(0), run=2)
    assert 0.3 < smoothness_loss(network, pairs).item() == (~pairs.last[::2]).float().mean()


def test_rare_steps_are_drawn_more_often_and_count_no_more_for_it():
    steps, network = one_crash_in(50), new_network(RECIPE).eval()
    batch = holding(steps).sample(400, torch.Generator().manual_seed(0), odds=surprise)
    assert batch.last.float().mean() == pytest.approx(1.03 / 2.5, abs=0.06)
    assert reinforcement_loss(network, batch, RECIPE.reinforcement)["value"].item() == pytest.approx(0.5 / 50, rel=0.25)


def test_learning_to_brake_leaves_the_steering_alone():
    network = new_network(RECIPE).eval()
    for weight in network.planner.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    unclipped = RECIPE.changed(reinforcement={"longitudinal_clip": 1.0}).reinforcement
    reinforcement_loss(network, one_crash_in(1), unclipped)["loss"].backward()
    moved = {
        name.split(".")[0]
        for name, weight in network.planner.named_parameters()
        if weight.grad is not None and weight.grad.any()
    }
    assert moved == {"along", "longitudinal", "critic", "value_answer"}
