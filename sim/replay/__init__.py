"""Runs the car's nodes over a recording, on simulated time. Nothing here can reach a CAN adapter."""

from splatpilot.sim.replay.batch import replay_folder
from splatpilot.sim.replay.open_loop import run_nodes
from splatpilot.sim.replay.options import CameraFacts, Options, Tuning
from splatpilot.sim.replay.player import watch
from splatpilot.sim.replay.regressions import hunt
from splatpilot.sim.replay.run import replay, replay_video

__all__ = ["CameraFacts", "Options", "Tuning", "hunt", "replay", "replay_folder", "replay_video", "run_nodes", "watch"]
