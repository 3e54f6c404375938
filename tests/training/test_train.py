"""Whole runs, on Ray. They use the example of a researcher's own network, reward and scenes."""

import ipaddress
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from splatpilot import InputError, generate_traffic
from splatpilot.runtime.policy import BUNDLED, Policy
from splatpilot.sim.progress import quietly
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.scene_folder import save_scene
from splatpilot.training.ablations import Study
from splatpilot.training.checkpoint import Checkpoint
from splatpilot.training.cluster import Workers
from splatpilot.training.demonstrations import demonstration
from splatpilot.training.export import Driver, export
from splatpilot.training.recipe import Recipe
from splatpilot.training.train import train

EXAMPLE = Path(__file__).parents[2] / "examples" / "research"
TWO_NODES = Path(__file__).parents[1] / "fakes" / "two_nodes.py"


def no_bar(title):
    return nullcontext(quietly)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = Path(shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("own") / "research"))
    save_scene(generate_traffic("cut_in", 0), folder / "scenes" / "first")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep if "PYTHONPATH" in os.environ else None)
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.syspath_prepend(folder)
        yield folder


def start(study, out, *options):
    command = [sys.executable, "-m", "splatpilot", "train", study / "recipe.toml", "--out", out, "--json", *options]
    return psutil.Popen([*command, "--device", "cpu"], stdout=subprocess.PIPE, text=True)


def addresses(process):
    for each in process.children(recursive=True):
        with suppress(psutil.Error):
            yield from (end.ip for link in each.net_connections() for end in (link.laddr, link.raddr) if end)


@pytest.fixture(scope="module")
def finished(study):
    """The run's folder, what it printed, and every address that its workers listened on or talked to."""
    run, seen = start(study, study / "run", "--workers", "1"), set()
    while run.poll() is None:
        with suppress(psutil.Error):
            seen.update(addresses(run))
        time.sleep(0.5)
    assert run.returncode == 0
    return study / "run", json.loads(run.communicate()[0]), seen


def test_each_stage_updates_its_own_parts_and_draws_curves(finished):
    folder, result, _ = finished
    first, second, third = (
        Checkpoint.load(folder / f"{name}.pt").weights for name in ("perception", "planning", "reinforcement")
    )

    def changed(before, after):
        return {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}

    assert changed(first, second) == {"encoder", "planner", "correction"}
    assert changed(second, third) == {"planner"}
    assert result["reinforcement"]["RL/clipped_longitudinal"] < 0.5
    curves = EventAccumulator(str(folder / "curves" / "perception")).Reload().Scalars("perception/loss")
    assert [point.step for point in curves] == [1, 2]
    assert curves[-1].value == pytest.approx(result["perception"]["loss"])


def test_ray_stays_on_loopback(finished):
    seen = [ipaddress.ip_address(address) for address in finished[2]]
    assert seen
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in seen)


def test_the_exported_file_gives_the_networks_answers(finished):
    film = demonstration(generate_traffic("left_turn", 1), Chance(0))
    inputs = film.picture, film.past, film.speed.astype(np.float32), film.command
    with torch.no_grad():
        wanted = Driver(Checkpoint.load(finished[0] / "reinforcement.pt").network()).eval()(*map(torch.tensor, inputs))
    policy = Policy(finished[0] / "policy.onnx", "cpu")
    for ours, theirs in zip(policy(film.picture, film.speed, film.past, film.command), wanted, strict=True):
        assert np.abs(ours - theirs.numpy()).max() < 0.01 * np.abs(ours).max()
    assert str(finished[0].parent) not in policy.description.trained_by


def test_a_killed_run_leaves_no_worker_and_resumes_to_the_same_weights_on_two_nodes_that_lose_workers(
    study, finished, tmp_path
):
    run = start(study, tmp_path, "--until", "perception", "--workers", "1")
    while not (tmp_path / "perception.pt").exists():
        assert run.poll() is None
        time.sleep(0.005)
    family = run.children(recursive=True)
    run.kill()
    run.communicate()
    assert Checkpoint.load(tmp_path / "perception.pt").rounds_done == 1

    command = [sys.executable, TWO_NODES, study / "recipe.toml", tmp_path]
    said = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=200).stdout.splitlines()[-1])
    assert said == {"nodes": 2, "killed": ["roll_out", "watch"], "resumed_at_round": 1}
    for stage in ("perception.pt", "reinforcement.pt"):
        assert Checkpoint.load(finished[0] / stage).digest == Checkpoint.load(tmp_path / stage).digest
    assert [each for each in psutil.wait_procs(family, 10)[1] if each.status() != psutil.STATUS_ZOMBIE] == []


def test_eval_reports_on_two_policies_with_films(finished, study, splatpilot, tmp_path, page):
    models = ("--model", finished[0] / "policy.onnx", "--against", BUNDLED)
    options = ("--suite", "traffic", "--scenes", study / "scenes", "--rate-hz", 10, "--out", "report", "--json")
    result = json.loads(splatpilot("eval", *models, *options).stdout)
    assert (result["clips"], list(result["families"]), result["failed_seeds"]) == (1, ["cut_in"], [0])
    assert [result["yardsticks"][name]["CR"] for name in ("human", "constant speed", "standing still")] == [0, 1, 0]
    assert (result["CR+DR"], result["against"]["CR+DR"], result["times_fewer"]["CR+DR"]["times"]) == (1, 0, 0)

    page.goto((tmp_path / result["report"]).as_uri())
    names = page.locator("table").first.locator("tr > th:first-child").all_inner_texts()[1:3]
    assert names == ["policy (policy)", "policy (against)"]
    page.wait_for_function("[...document.querySelectorAll('video')].every(video => video.videoWidth == 1120)")
    assert page.locator("video").count() == 2


def test_an_ablation_resumes_stage_3_and_refuses_another_runs_arms(finished, study, tmp_path):
    recipe = Recipe.load(study / "recipe.toml").changed(reinforcement={"rounds": 2})
    (tmp_path / "rad-0").mkdir()
    halfway = Checkpoint.load(finished[0] / "reinforcement.pt")._replace(recipe=recipe)
    halfway.save(tmp_path / "rad-0" / "reinforcement.pt")
    result = Study(finished[0], tmp_path, recipe, Workers(1), seeds=1, clips=2, roads=5).carry_out(["rad"], no_bar)
    assert [row["arm"] for row in result["traffic"] + result["roads"]] == ["rad", "rad", "lane-lines"]
    assert result["roads"][0]["dirt_CR+DR"] == 1
    (point,) = EventAccumulator(str(tmp_path / "rad-0/curves/reinforcement")).Reload().Scalars("reinforcement/RL/loss")
    assert point.step == 2

    halfway._replace(parent="another").save(tmp_path / "reinforcement.pt")
    with pytest.raises(InputError, match="began from another checkpoint"):
        train(recipe, tmp_path, Workers(), no_bar, after=finished[0] / "planning.pt")


def test_nothing_is_overwritten(finished, study, tmp_path):
    folder, recipe = finished[0], Recipe.load(study / "recipe.toml")
    with pytest.raises(InputError, match=r"policy\.onnx exists already"):
        train(recipe, folder, Workers(), no_bar)
    with pytest.raises(InputError, match="was trained with another seed"):
        train(recipe.changed(seed=1), folder, Workers(), no_bar, until="perception")
    shutil.copy(folder / "imitation.onnx", tmp_path)
    with pytest.raises(InputError, match=r"imitation\.onnx exists already, but not its checkpoint"):
        train(recipe, tmp_path, Workers(), no_bar)
    with pytest.raises(InputError, match="stage 2 was trained with another correction"):
        train(recipe.changed(correction=False), tmp_path, Workers(), no_bar, after=folder / "planning.pt")
    with pytest.raises(InputError, match="cannot drive yet"):
        export(folder / "perception.pt", tmp_path / "early.onnx")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"network": "nowhere:Network"}, "cannot find nowhere:Network"),
        ({"network": "1a:b"}, "cannot find 1a:b"),
        ({"network": "os:getcwd"}, "must be a subclass"),
        ({"reinforcement": {"extra_rewards": ["math:pi"]}}, "must be a function"),
        ({"scenes": {"folders": ["missing"]}}, "missing is not a folder"),
        ({"imitation": {"sources": ["missing"]}}, "missing"),
    ],
)
def test_what_a_recipe_names_is_checked_before_any_work(tmp_path, change, cause):
    with pytest.raises((InputError, FileNotFoundError), match=cause):
        train(Recipe.load(None).changed(**change), tmp_path / "run", Workers(), no_bar)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("keep", [0, 1000, -100])
def test_a_cut_off_checkpoint_is_refused(finished, tmp_path, keep):
    (tmp_path / "cut.pt").write_bytes((finished[0] / "planning.pt").read_bytes()[:keep])
    with pytest.raises(InputError, match=r"cut\.pt is cut off"):
        Checkpoint.load(tmp_path / "cut.pt")


@pytest.mark.parametrize("content", [{"format": 3}, {"format": 3, "recipe": {}, "weights": {}}, {"format": 4}, [1]])
def test_someone_elses_checkpoint_is_refused(tmp_path, content):
    torch.save(content, tmp_path / "other.pt")
    with pytest.raises(InputError, match=r"other\.pt"):
        Checkpoint.load(tmp_path / "other.pt")
