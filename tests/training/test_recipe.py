import pytest
import torch

from splatpilot import InputError
from splatpilot.sim.view import VIEW
from splatpilot.training.ablations import arms
from splatpilot.training.checkpoint import new_network
from splatpilot.training.recipe import Recipe

DEFAULT = Recipe.load(None)


def load(tmp_path, content):
    (tmp_path / "recipe.toml").write_bytes(content)
    return Recipe.load(tmp_path / "recipe.toml")


@pytest.mark.parametrize(
    "content",
    [b"[planning]\nrounds = 2\n", b"\xef\xbb\xbf# mine\r\n\r\nplanning.rounds=2\r\n", b"[Planning]\nRounds = 2"],
)
def test_recipes_as_people_save_them(tmp_path, content):
    assert load(tmp_path, content) == DEFAULT.changed(planning={"rounds": 2}) != DEFAULT


def test_the_papers_preset_has_its_values_under_a_files_own(tmp_path):
    recipe = load(tmp_path, b'preset = "paper"\nreinforcement.batch = 8')
    settings = recipe.reinforcement
    assert (recipe.correction, recipe.longitudinal.spacing, recipe.lateral.spacing) == (False, 0.25, 0.025)
    assert (settings.gamma, settings.lambda_, settings.lateral_clip, settings.longitudinal_clip) == (
        0.9,
        0.95,
        0.1,
        0.2,
    )
    assert (settings.learning_rate, settings.updates, settings.batch) == (5e-6, 320, 8)


def test_every_arm_is_a_different_recipe_and_imitation_gets_as_many_updates():
    recipes = {name: DEFAULT.changed(**arm.changes) for name, arm in arms(DEFAULT).items()}
    assert len({(recipes[name].model_dump_json(), arm.stage) for name, arm in arms(DEFAULT).items()}) == 20
    updates = {(each.rounds, len(each.schedule), each.updates) for each in (r.reinforcement for r in recipes.values())}
    assert len(updates) == 1


@pytest.mark.parametrize(("arm", "sees"), [("blank-pictures", False), ("corrected", True)])
def test_the_arm_on_blank_pictures_cannot_tell_two_apart(arm, sees):
    network = new_network(DEFAULT.changed(**arms(DEFAULT)[arm].changes)).eval()
    pictures = torch.randint(256, (2, 1, VIEW.height, VIEW.width, 3), generator=torch.Generator().manual_seed(0))
    one, other = (network.tokens(picture, picture, torch.ones(1)) for picture in pictures)
    assert [torch.equal(one.image, other.image), torch.equal(one.map, other.map)] == [not sees] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"planning.runds = 2", "planning.runds: unknown key"),
        (b"planning.rounds = 0", "rounds: Input should be greater"),
        (b"planning.rounds = true", "rounds: Input should be a valid integer"),
        (b"planning = 2", r"headed \[planning\]"),
        (b"seed = 2\nSEED = 3", "twice"),
        (b'preset = "papper"', "preset must be one of"),
        (b"planning.learning_rate = nan", "learning_rate"),
        (b"planning.learning_rate = 0,003", "line 1"),
        (b"scenes.families.overtaking = 1", "unknown family overtaking"),
        (b'reinforcement.rewards = ["comfort"]', "rewards.0"),
        (b"lateral.low = 2", "low must be below high"),
        (b"lateral.low = 0.1", "low must be below 0"),
        (b"longitudinal.absolute = true", "from 0 up"),
        (b"lateral = {low = 0, absolute = true}", "only the longitudinal"),
        (b"imitation = {focal_weight = 0, distance_weight = 0}", "cannot both be 0"),
        (b"reinforcement.lambda_ = 0.9", " lambda, "),
        ("seed = 2".encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 5000, "TOML"),
        (b"#" * 100_000, "larger than"),
    ],
    ids=range(19),
)
def test_a_bad_recipe_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, content)
