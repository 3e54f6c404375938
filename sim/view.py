"""What the policy sees, what it can be told, and how far ahead it plans."""

from splatpilot.calib.camera import Camera

# 100 degrees wide, from 5 degrees above the horizon down to the road 4.2 m ahead. Symmetric, so it can be mirrored.
VIEW = Camera(width=224, height=64, fx=160.0, fy=160.0, cx=112.0, cy=14.0, height_m=1.3, squeeze=1.85)
PAST_S = 0.5  # the age of the second picture, which shows what moves
HORIZON = 0.5  # s: an action is the displacement over this time
PATH_STEP, PATH_POINTS = 5.0, 10  # m

LANE_COMMANDS = {"follow": 0, "change_left": 1, "change_right": -1}  # a car's, and the side that each goes to
COMMANDS = (*LANE_COMMANDS, *(f"{name}_{side}" for name in ("turn", "u_turn", "pass") for side in ("left", "right")))
MIRRORED_COMMANDS = [0, *(number + (1 if number % 2 else -1) for number in range(1, len(COMMANDS)))]
