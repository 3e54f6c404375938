"""The real nodes steer a virtual car through the panda driver and the fake panda, on simulated time."""

from contextlib import closing

import pytest
from fake_panda import fake_usb

from splatpilot.hardware.panda import PandaBus, SafetyMode
from splatpilot.hardware.platforms import safety_mode
from splatpilot.runtime.messages import Assist, Can, Health, Level, Sound
from splatpilot.sim.rig import FRAME_TICKS, Rig, steady_path


class PandaRig(Rig):
    def __init__(self, panda, platform):
        super().__init__(steady_path(25, 1.5), platform)
        self.vehicle.safety = None  # the panda has its own
        self.panda, self.bus = panda, PandaBus(SafetyMode(*safety_mode(platform)), clock=lambda: self.now)
        self.forwarded = []

    def step(self):
        self._ticks += 1
        said = self.vehicle.step(self.forwarded + self.panda.exchange([], self.now))
        self.forwarded = self.panda.exchange(said, self.now)
        if self._ticks % FRAME_TICKS == 0:
            self.graph.publish("health", Health(), self.now)
            self.graph.publish("sound", Sound(), self.now)
            self._show(self.vehicle.truth)
        sendcan = self.graph.publish("can", Can(tuple(self.bus.receive()), self.bus.status()), self.now)["sendcan"]
        self.bus.send(sendcan.body.frames)
        self.bus.heartbeat(sendcan.body.engaged)


@pytest.fixture
def rig(request):
    """Assist has steered the car into a bend, for longer than the panda allows without the right heartbeat."""
    with fake_usb() as hub:
        rig = PandaRig(hub.devices[0], getattr(request, "param", "TOYOTA_RAV4"))
        with closing(rig.bus):
            assert rig.run(9).steering[-500:].all()
            yield rig


@pytest.mark.parametrize("rig", ["TOYOTA_RAV4", "HONDA_CIVIC_2022", "NISSAN_XTRAIL"], indirect=True)
def test_a_car_holds_its_lane_and_the_panda_refuses_nothing(rig):
    assert (rig.vehicle.truth.departures, rig.panda.refused) == (0, [])
    assert rig.vehicle.chassis.acceleration == pytest.approx(1.5, abs=0.3)


def test_unplugging_raises_the_alarm_and_replugging_does_not_steer_again(rig):
    rig.vehicle.driver.eager = False
    rig.panda.unplug()
    rig.run(0.03)
    assert (rig.command.assist.active, rig.command.alert.level) == (False, Level.alarm)
    rig.run(0.2)
    rig.panda.plug_in()
    assert not rig.run(6).steering.any()
    assert (rig.command.assist, rig.vehicle.ecus.cruise_on, rig.panda.refused) == (Assist.ready, False, [])
    rig.vehicle.driver.eager = True
    assert rig.run(2).steering[-1]
