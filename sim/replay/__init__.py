"""Runs the car's nodes over a recording, on simulated time."""

from splatpilot.sim.replay.run import CameraFacts, Tuning, replay_video, run_nodes

__all__ = ["CameraFacts", "Tuning", "replay_video", "run_nodes"]
