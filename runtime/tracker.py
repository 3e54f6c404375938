"""Follows the car's place in its lane from picture to picture, and learns what steadily pushes it aside."""

import numpy as np

MAX_PULL = 0.3  # m/s^2
MAX_BIAS = 0.15  # m/s
JUMP = 1.0  # m: a picture that disagrees by this much shows another lane

# Deviations of offset (m), drift (m/s), pull (m/s^2) and bias (m/s): at first, and gained in a second.
PRIOR = np.array([1e3, 1e3, 0.45, 0.06])
WANDER = np.array([0.0, 0.44, 0.22, 0.012])

# A picture's errors last for about a second, so these deviations are well above a single picture's.
OFFSET_NOISE, DRIFT_NOISE, HEADING_NOISE = 0.12, 0.21, 0.0022  # m, m/s, rad
NOISE_PERIOD = 0.05  # s between the pictures that they hold for
USUAL_UNCERTAINTY, DOUBLING_UNCERTAINTY = 0.05, 0.3  # m: they double when the policy's own rises by the second
USELESS = 0.4  # m of uncertainty, from which a picture teaches nothing that lasts

SEEN = np.array([[1.0, 0, 0, 0], [0, 1, 0, 1]])  # a picture shows the offset, and the drift plus the bias


class Tracker:
    """A Kalman filter.

    `pull` is the sideways acceleration that the steering does not explain: camber, wind, or a misjudged bend.
    The bias is the drift that pictures show of a car that has none, as when the camera is turned a little.
    """

    def __init__(self) -> None:
        self._state, self._covariance = np.zeros(4), np.diag(PRIOR**2)
        self.jumped = False  # at the last picture

    @property
    def place(self) -> tuple[float, float]:
        """The offset and the drift."""
        return float(self._state[0]), float(self._state[1])

    @property
    def pull(self) -> float:
        return float(self._state[2])

    def lose_place(self) -> None:
        """The next picture is taken at its word, and teaches nothing."""
        self._state[:2] = self._covariance[:2] = self._covariance[:, :2] = 0
        self._covariance[:2, :2] = np.diag(PRIOR[:2] ** 2)

    def move(self, acceleration: float, seconds: float) -> None:
        """`acceleration` is the steering's, less what the road's bend takes."""
        motion = np.eye(4)
        motion[:2, 1:3] = (seconds, seconds**2 / 2), (1, seconds)
        self._state = motion @ self._state
        self._state[:2] += motion[:2, 2] * acceleration
        self._covariance = motion @ self._covariance @ motion.T + np.diag(WANDER**2 * seconds)

    def see(self, offset: float, drift: float, speed: float, uncertainty: float, period: float) -> None:
        """`period` is the time since the last picture: the more that come, the less each one counts.

        Not in proportion, though: a lone picture's own error would then move the car more at low rates.
        """
        self.jumped = bool(abs(offset - self._state[0]) > JUMP)
        if self.jumped:
            self.lose_place()
        doubt = 1 + (max(uncertainty, 0) - USUAL_UNCERTAINTY) / DOUBLING_UNCERTAINTY
        deviations = doubt * np.array([OFFSET_NOISE, DRIFT_NOISE + HEADING_NOISE * speed])
        noise = np.diag(deviations**2 * (NOISE_PERIOD / max(period, 1e-3)) ** 0.5)
        gain = np.linalg.solve(SEEN @ self._covariance @ SEEN.T + noise, SEEN @ self._covariance).T
        gain[2:] *= uncertainty < USELESS
        self._state += gain @ ((offset, drift) - SEEN @ self._state)
        self._state[2:] = np.clip(self._state[2:], (-MAX_PULL, -MAX_BIAS), (MAX_PULL, MAX_BIAS))
        kept = np.eye(4) - gain @ SEEN
        self._covariance = kept @ self._covariance @ kept.T + gain @ noise @ gain.T
