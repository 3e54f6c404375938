"""Sums up a replay's messages in running totals, so that memory does not grow with the route."""

import math
from collections import Counter
from typing import Any

import numpy as np

from splatpilot.runtime.cautions import COLLISION
from splatpilot.runtime.correction import MAX_GAP
from splatpilot.runtime.lateral import TICK
from splatpilot.runtime.messages import Level, Message
from splatpilot.runtime.plan import Plan
from splatpilot.sim.replay.closed_loop import Ghost

PLAN_FIGURES = ("steer_mps2", "correction_mps2", "offset_m")


class Summary:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()  # of messages by topic
        self.first_time, self.last_time = math.inf, -math.inf
        self._speed, self._first_frame, self._last_frame = 0.0, math.inf, -math.inf
        self._invalid_plans, self._sums, self._squares = 0, np.zeros(3), np.zeros(3)
        self._valid_ticks = self._steering_ticks = self._sent_frames = 0
        self._shown, self._alerts = set[str](), dict[str, dict[str, Any]]()
        self._ghost, self._ghost_time = Ghost(), -math.inf
        self._steered_s = self._offset_sum = 0.0
        self._interventions: list[dict[str, Any]] = []

    @property
    def frames(self) -> int:
        return self.counts["frame"] or self.counts["view"] or self.counts["plan"]

    @property
    def seconds(self) -> float:
        """The last picture counts for as long as the others."""
        if self.counts["sendcan"] or self.counts["frame"] < 2:
            return max(self.last_time - self.first_time, 0.0)
        return (self._last_frame - self._first_frame) * self.frames / (self.frames - 1)

    def add(self, message: Message) -> None:
        topic, body, now = message[:3]
        self.counts[topic] += 1
        self.first_time, self.last_time = min(self.first_time, now), max(self.last_time, now)
        if topic == "frame":
            self._first_frame, self._last_frame = min(self._first_frame, now), now
        elif topic == "car_state":
            self._speed = body.speed
            self._valid_ticks += body.can_valid
        elif topic == "sendcan":
            self._steering_ticks += body.steering
            self._sent_frames += len(body.frames)
        elif topic == "command":
            alerts = (body.alert, COLLISION._replace(level=body.collision))
            shown = {alert.what: alert.level for alert in alerts if alert.level is not Level.none}
            for what, level in shown.items():
                first = {"first_s": round(now, 2), "level": level.value, "times": 0}
                self._alerts.setdefault(what, first)["times"] += what not in self._shown
            self._shown = set(shown)
        elif topic == "plan":
            self._add_plan(body.plan)
        elif topic == "ghost":
            self._add_ghost(body, now)

    def _add_plan(self, plan: Plan) -> None:
        values = np.array([plan.steer * self._speed**2, (plan.curvature - plan.steer) * self._speed**2, plan.offset])
        if np.isfinite(values).all():
            self._sums += values
            self._squares += values**2
        else:
            self._invalid_plans += 1

    def _add_ghost(self, ghost: Ghost, now: float) -> None:
        if (ghost.steering or ghost.intervention) and (elapsed := now - self._ghost_time) <= MAX_GAP:
            self._steered_s += elapsed
            self._offset_sum += abs(ghost.left or ghost.intervention) * elapsed
        if ghost.intervention:
            side = "left" if ghost.intervention > 0 else "right"
            self._interventions.append({"time_s": round(now, 2), "side": side, "lane_change": ghost.lane_change})
        self._ghost, self._ghost_time = ghost, now

    def plans(self) -> dict[str, object]:
        valid = self.counts["plan"] - self._invalid_plans
        figures = {
            name: {"mean": float(total / valid), "rms": math.sqrt(squares / valid)} if valid else None
            for name, total, squares in zip(PLAN_FIGURES, self._sums, self._squares, strict=True)
        }
        return {"plans": self.counts["plan"], "invalid_plans": self._invalid_plans, **figures}

    def car(self) -> dict[str, object]:
        """Nothing unless the car nodes ran."""
        if not self.counts["sendcan"]:
            return {}
        return {
            "can_valid_s": round(self._valid_ticks * TICK, 2),
            "steering_s": round(self._steering_ticks * TICK, 2),
            "frames_to_send": self._sent_frames,
            "alerts": [{"what": what, **facts} for what, facts in self._alerts.items()],
        }

    def closed_loop(self) -> dict[str, object]:
        if not self.counts["ghost"]:
            return {}
        in_changes = sum(bool(each["lane_change"]) for each in self._interventions)
        return {
            "turning_from": self._ghost.turning_from,
            "steered_s": self._steered_s,
            "mean_offset_m": self._offset_sum / self._steered_s if self._steered_s else None,
            "interventions": len(self._interventions),
            "in_lane_changes": None if self._ghost.lane_change is None else in_changes,
            "intervention_list": self._interventions,
        }
