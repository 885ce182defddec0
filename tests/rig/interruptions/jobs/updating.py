"""An update of one node: a package whose script takes a few seconds, and a reboot."""

from tests.rig import packages
from tests.rig.interruptions import evidence
from tests.rig.interruptions.site import name_of

RUNS = packages.RUNS
POSTINST = f"echo began >> {RUNS}; echo postinst has begun; sleep 3; echo ended >> {RUNS}"
STOPS_DPKG = ("power", "disk")


class Updating:
    STEPS = {"Look": 0.5, "Validate": 1, "Packages": 3, "Reboot": 0, "Return": 0.5, "Revalidate": 1}

    def __init__(self, site, case):
        self.site, self.rig, self.node, self.blow = site, site.rig, case.node, case.blow
        if ("packages", self.node) not in site.prepared:
            site.prepared.add(("packages", self.node))
            packages.install_first_versions(self.rig, self.node)
        self.old = self._package()
        version = int(self.old.split()[0]) + 1
        self.new = f"{version} installed"
        packages.publish(self.rig, self.node, "slow", version, postinst=POSTINST)
        self.rig.sh(self.node, f": >{RUNS}")
        self.boots = site.boots

    def start(self):
        return self.site.start("update", nodes=[name_of(self.node)], full=False)

    def judge(self, jobs):
        self.site.rests_within(5)  # a reboot that was ordered comes a second later
        evidence.check_nothing_is_left(self.site)
        runs, package, name = self._runs(), self._package(), name_of(self.node)
        assert runs.count("ended") <= 1 and self.site.boots - self.boots <= 1, "it ran twice"
        if self.blow not in STOPS_DPKG:
            assert (runs, package) in (([], self.old), (["began", "ended"], self.new)), (
                f"dpkg was cut short: {runs}"
            )
        said = [job["output"] for job in jobs if "updated" in job["output"]]
        if said and name in said[-1]["updated"]:
            assert package == self.new and self._has_rebooted(), (
                f"the panel says updated, and it has {package}"
            )
            return "new"
        assert jobs[0]["state"] != "passed", "it passed, and updated nothing"
        if package == self.old:
            return "old"
        assert said and said[-1]["left"] == [name], (
            f"it has {package}, and the panel does not say so"
        )
        self.site.mend(jobs)
        assert self._package() == self.new and self._has_rebooted(), (
            f"the remedy left {self._package()}"
        )
        return "mended"

    def _package(self):
        return self.rig.sh(self.node, "dpkg-query -Wf '${Version} ${db:Status-Status}' slow")

    def _runs(self):
        return self.rig.sh(self.node, f"cat {RUNS}").split()

    def _has_rebooted(self):
        """Since the package's script last wrote. A boot makes /run anew."""
        return bool(self.rig.sh(self.node, f"find /run/systemd/system -maxdepth 0 -newer {RUNS}"))
