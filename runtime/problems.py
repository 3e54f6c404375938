"""Everything that refuses or ends assist: what the driver is told, and how long steering may go on."""

from typing import NamedTuple

from splatpilot.runtime.messages import Alert, Level

AT_ONCE = 0.0
FADE_S = 0.6  # steering always ends with this fade, unless it ends at once
BRIEF_HAND_BACK_S = 2.0 + FADE_S  # the alarm itself may be impaired
HAND_BACK_S = 8.0 + FADE_S


class Problem(NamedTuple):
    what: str
    remedy: str
    grace: float  # s for which steering may go on

    def tell(self, level: Level) -> Alert:
        return Alert(self.what, self.remedy, level)

    def alarm(self, urgency: float = 1.0) -> Alert:
        return Alert(self.what, "Take the wheel now", Level.alarm, urgency)


RESTART = "If this lasts, restart the device"

SHADOW = Problem("Shadow mode: assist only watches", "You are steering", AT_ONCE)
STARTING = Problem("Assist is starting", "Wait a moment", AT_ONCE)
CRUISE_FIRST = Problem("Cruise control was on before assist was ready", "Cancel it and set it again", AT_ONCE)
BRAKING = Problem("The brake is pressed", "Release it, then set the cruise control", AT_ONCE)
NO_CAN = Problem("No valid data from the car", "Check the ignition and the harness", AT_ONCE)
STEERING_FAULT = Problem("The car reports a steering fault", "If this lasts, restart the car", AT_ONCE)
WRONG_GEAR = Problem("The car is not in drive", "Shift to D", AT_ONCE)
CAR_TOO_SLOW = Problem("Too slow for this car to steer", "Engage at a higher speed", AT_ONCE)
UNPLUGGED = Problem("The panda is unplugged", "Check its USB cable", AT_ONCE)
WITHDRAWN = Problem("The panda does not allow steering", "If this recurs, run splatpilot doctor", AT_ONCE)
INTERRUPTED = Problem("Assist was interrupted", RESTART, AT_ONCE)

NO_PLAN = Problem("Waiting for the camera and the model", RESTART, FADE_S)
STALE_PLAN = Problem("The camera or the model has stopped", "Check the camera's cable", FADE_S)
BAD_PLAN = Problem("The model has failed", RESTART, FADE_S)
COVERED = Problem("The camera is covered", "Clear the lens and the windscreen", FADE_S)
FROZEN = Problem("The camera's picture is frozen", "Unplug the camera and plug it in again", FADE_S)
KNOCKED = Problem("The camera does not point where it should", "Check its mount, and the settings", FADE_S)
UNSURE = Problem("Assist cannot make out the road", "Wait for a clearer view", FADE_S)

NO_SOUND = Problem("The sound does not work", "Check the speaker", BRIEF_HAND_BACK_S)
NO_SUPERVISOR = Problem("The supervisor has stopped", RESTART, BRIEF_HAND_BACK_S)

DOOR_OPEN = Problem("A door is open", "Close it", HAND_BACK_S)
BELT_OFF = Problem("The seat belt is undone", "Fasten it", HAND_BACK_S)
TOO_HOT = Problem("The device is too hot", "Shade it and let it cool", HAND_BACK_S)
TOO_SLOW = Problem("Too slow for assist", "Engage above 18 km/h", HAND_BACK_S)
UNCALIBRATED = Problem("The camera's mount is not calibrated", "Enter its position in the settings", HAND_BACK_S)


def restarted(process: str) -> Problem:
    grace = BRIEF_HAND_BACK_S if process in ("sound", "screen") else FADE_S
    return Problem(f"The {process} process has stopped", "Wait while it restarts", grace)


def locked_out(minutes: int) -> Problem:
    return Problem("Your hands were off the wheel for too long", f"Assist is locked for {minutes} min", HAND_BACK_S)
