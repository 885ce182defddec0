"""The interruptions. `strike` says whether it hit anything, and `lift` ends it."""

import os
import signal
import time

from tests.support.harness import wait_for

MUTE = """nft -f - <<RULES
table inet mute {
    chain in { type filter hook input priority -300; iif != lo drop; }
    chain out { type filter hook output priority -300; oif != lo drop; }
}
RULES
echo muted"""


class Blow:
    on_node = False
    lasts = False  # until it is lifted
    holds_worker = True  # the worker stands still meanwhile, so that the job cannot leave its step

    def __init__(self, site, node, job):
        self.site, self.rig, self.node, self.job = site, site.rig, node, job

    def lift(self):
        pass


class KillWorker(Blow):
    def strike(self):
        self.killed = self.site.worker()
        os.kill(self.killed, signal.SIGKILL)
        return True

    def lift(self):
        wait_for(lambda: self.site.worker() != self.killed, "the panel to start another worker")


class KillWeb(Blow):
    """The worker and Redis end with it."""

    def strike(self):
        worker = self.site.worker()
        self.site.panel.kill()
        os.kill(worker, signal.SIGCONT)
        return True

    def lift(self):
        self.site.panel.start()


class KillRedis(Blow):
    def strike(self):
        os.kill(self.site.redis(), signal.SIGKILL)
        return True


class Cancel(Blow):
    holds_worker = False  # it may hold the database's lock

    def strike(self):
        return self.site.api("POST", f"jobs/{self.job}/cancel")["cancel_requested"]


class CutSsh(Blow):
    on_node = True

    def strike(self):
        return bool(
            self.rig.sh(
                self.node, "kill -KILL $(ps -o pid= -C sshd-session); echo cut", check=False
            )
        )


class Silence(Blow):
    on_node = lasts = True

    def strike(self):
        return bool(self.rig.sh(self.node, MUTE, check=False))

    def lift(self):
        self.rig.sh(self.node, "nft delete table inet mute", check=False)  # unless it has rebooted


class CutPower(Blow):
    on_node = lasts = True

    def strike(self):
        was_on = self.rig.is_on(self.node)
        self.site.switched_off.add(self.node)
        self.rig("off", self.node)
        return was_on

    def lift(self):
        self.rig("reboot", self.node)
        self.site.switched_off.remove(self.node)


class FillDisk(Blow):
    on_node = lasts = True

    def strike(self):
        self.rig("disk", self.node, "full")
        probe = "head -c 1M /dev/zero 2>&1 >/root/probe || true; rm -f /root/probe"
        return "No space left" in self.rig.sh(self.node, probe, check=False)

    def lift(self):
        self.rig("disk", self.node, "free")


class FillPanelDisk(Blow):
    """A download takes all the room beside the panel. Its reserve is whole."""

    lasts = True

    def strike(self):
        self.site.disk.fill()
        return True

    def lift(self):
        said = self.site.panel_faults()
        self.site.disk.free()
        assert said and "disk is full" in said[0], f"the panel did not name its full disk: {said}"
        wait_for(lambda: not self.site.panel_faults(), "the panel to notice that it has room")


class SpendPanelReserve(FillPanelDisk):
    """The same with the reserve used up, so that every write fails."""

    def strike(self):
        while self.site.database_is_locked():  # the worker was paused within a write
            os.kill(self.site.worker(), signal.SIGCONT)
            time.sleep(0.002)
            os.kill(self.site.worker(), signal.SIGSTOP)
        super().strike()
        self.site.disk.spend_reserve()
        return True

    def lift(self):
        super().lift()
        self.site.disk.drop_ballast()


BLOWS = {
    "worker": KillWorker,
    "web": KillWeb,
    "redis": KillRedis,
    "ssh": CutSsh,
    "silence": Silence,
    "power": CutPower,
    "disk": FillDisk,
    "cancel": Cancel,
    "panel-disk": FillPanelDisk,
    "panel-reserve": SpendPanelReserve,
}
