"""RAD's three stages. docs/training.md says where they differ from the paper's."""

import math
from itertools import chain, islice

from splatpilot.training import jobs
from splatpilot.training.batches import joined, shuffled
from splatpilot.training.buffer import Buffer
from splatpilot.training.cluster import Job, Workers
from splatpilot.training.imitation import imitation_loss
from splatpilot.training.lookout import lookout_loss
from splatpilot.training.perception import perception_loss
from splatpilot.training.reinforcement import reinforcement_loss, smoothness_loss, surprise
from splatpilot.training.rollouts import outcomes, roll_out
from splatpilot.training.stage import Stage


def perception(stage: Stage, workers: Workers) -> None:
    """Stage 1: the bird's-eye-view encoder learns the map and the other road users from their labels.

    The lookout, which serves the car's collision warning and is no part of RAD, learns beside it.
    """
    network, recipe, settings = stage.network, stage.recipe, stage.recipe.perception
    stage.updates(network.bev, network.lookout)

    def watch(number: int) -> list[Job]:
        return workers.start(jobs.watch, stage.seeds(number, settings.places), recipe, workers.draw_on)

    def approach(number: int) -> list[Job]:
        return workers.start(
            jobs.approach, stage.seeds(number, settings.lookout_places, use=1), recipe, workers.draw_on
        )

    approaches = Buffer(workers, settings.lookout_window)  # or it would learn each round's few places by heart
    approaches.refill(approach, range(stage.first_round))
    for films, generator in stage.examples(workers, watch):
        approaches.add(approach(stage.round))
        sightings = joined(films)
        steps = settings.passes * max(len(sightings.speed) // settings.batch, 1)
        ahead = shuffled(
            approaches.sample(steps * settings.batch, generator), settings.batch, generator, workers.device
        )
        for step, batch in enumerate(islice(shuffled(sightings, settings.batch, generator, workers.device), steps)):
            terms = perception_loss(network, batch, generator)
            terms["lookout"] = lookout_loss(network.lookout, next(ahead), generator)
            stage.learn(terms | {"loss": terms["loss"] + terms["lookout"]}, step / steps)


def planning(stage: Stage, workers: Workers) -> None:
    """Stage 2: with that frozen, the image encoder and both heads learn from the human's odometry."""
    network, recipe, settings = stage.network, stage.recipe, stage.recipe.planning
    stage.updates(network.encoder, network.planner, network.correction)

    def demonstrate(number: int) -> list[Job]:
        return _demonstrations(stage, workers, number, settings.places, settings.roads, encoder_learns=True)

    for films, generator in stage.examples(workers, demonstrate):
        lessons = joined(films)
        steps = settings.passes * max(len(lessons.speed) // settings.batch, 1)
        for step, batch in enumerate(islice(shuffled(lessons, settings.batch, generator, workers.device), steps)):
            stage.learn(imitation_loss(network, batch, recipe, generator), step / steps)


def reinforcement(stage: Stage, workers: Workers) -> None:
    """Stage 3: rounds of reinforcement in closed loop alternate with rounds of imitation."""
    network, recipe, settings = stage.network, stage.recipe, stage.recipe.reinforcement
    seeing = [network.encoder, network.correction] if settings.encoder_learns else []
    stage.updates(network.planner, *seeing, steering_rate=settings.steering_rate)
    network.eval()  # or the encoder's normalisation would move, and the probability ratios with it

    def demonstrate(number: int) -> list[Job]:
        places, roads = settings.demonstration_places, settings.demonstration_roads
        imitates = "IL" in settings.schedule
        return _demonstrations(stage, workers, number, places, roads, settings.encoder_learns) if imitates else []

    rollouts, demonstrations = Buffer(workers, settings.window), Buffer(workers, settings.demonstration_window)
    demonstrations.refill(demonstrate, range(stage.first_round - settings.demonstration_window, stage.first_round))
    for number, generator in stage.rounds():
        # Workers drive with the weights of this moment, while the learner takes up each turn's clips as they come.
        turns = [
            workers.start(roll_out, stage.seeds(number, settings.jobs, use=3 + turn), recipe, workers.draw_on, network)
            for turn in range(settings.schedule.count("RL"))
        ]
        demonstrations.add(demonstrate(number))
        if not workers.apart:
            workers.results([*chain(*turns), *demonstrations.newest])

        for turn, kind in enumerate(settings.schedule):
            if kind == "RL":
                rollouts.add(turns.pop(0))
                stage.note(outcomes(joined(workers.results(rollouts.newest))))
            for step in range(settings.updates):
                if kind == "RL":
                    steps = rollouts.sample(settings.batch, generator, odds=surprise)
                    terms = reinforcement_loss(network, steps, settings)
                    if settings.smoothness_weight:
                        pairs = rollouts.sample(math.ceil(settings.batch / 4), generator, run=2)
                        terms["smoothness"] = smoothness_loss(network, pairs)
                        terms["loss"] = terms["loss"] + settings.smoothness_weight * terms["smoothness"]
                else:
                    lessons = demonstrations.sample(settings.imitation_batch, generator)
                    terms = imitation_loss(network, lessons, recipe, generator)
                stage.learn(terms, (turn + step / settings.updates) / len(settings.schedule), kind)


def _demonstrations(
    stage: Stage, workers: Workers, number: int, places: int, roads: int, encoder_learns: bool
) -> list[Job]:
    """Drives through traffic, pictures from all kinds of road, and recorded drives in step with the traffic."""
    shared = stage.recipe, workers.draw_on, stage.network, encoder_learns
    stretches = stage.recipe.imitation.source_stretches * places / stage.recipe.planning.places
    recorded = stage.seeds(number, math.ceil(stretches) if stage.recordings else 0, use=2)
    return [
        *workers.start(jobs.replay_stretch, recorded, *shared, stage.recordings),
        *workers.start(jobs.demonstrate, stage.seeds(number, places), *shared),
        *workers.start(jobs.drive_road, stage.seeds(number, roads, use=1), *shared),
    ]
