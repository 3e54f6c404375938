import numpy as np
import pytest
import torch

from splatpilot import generate_traffic
from splatpilot.sim.evaluation.clip import Clip, Episode, Pedals
from splatpilot.sim.roads.chance import Chance
from splatpilot.training import lookout
from splatpilot.training.batches import joined
from splatpilot.training.demonstrations import rash_drive
from splatpilot.training.lookout import HORIZONS, Lookout, approaches, lookout_loss


@pytest.mark.parametrize("seed", range(3))
def test_impact_is_labelled_when_a_driver_who_holds_their_speed_has_it(seed, monkeypatch):
    scene = generate_traffic("lead_braking", 3, seed)
    episode = Episode(scene, None, Clip(10.0, 60, pedals=Pedals.HELD))
    while not episode.over:
        episode.advance_on_rails(lambda now: scene.path.speed_at(0) * now)
    assert episode.event

    drive = rash_drive(scene, Chance(seed), 1.0)
    monkeypatch.setattr(lookout, "rash_drive", lambda *_: drive)
    impact = approaches(scene, Chance(seed)).impact
    spare = drive.times[1:, None] + HORIZONS - episode.now
    assert (impact[spare > 0.1] == 1).all()
    assert (impact[spare < -0.2] == 0).all()
    assert impact.min() == 0 < impact.max()


def test_the_lookout_learns_from_its_labels_and_ignores_unknown_ones():
    examples = joined(approaches(generate_traffic("lead_braking", 3, take), Chance(take)) for take in range(2))
    examples.impact[::3, -4:] = np.nan
    torch.manual_seed(0)
    network, generator, losses = Lookout(), torch.Generator().manual_seed(0), []
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(25):
        optimiser.zero_grad()
        losses.append(lookout_loss(network, examples, generator))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.6 * losses[0]
