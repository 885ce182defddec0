"""The jobs that are interrupted.

Each class makes a site ready for one case, and has - `STEPS`: the job's steps, each with the
seconds within which a blow is aimed; - `start()`, which returns the job's number; - `judge(jobs)`,
which looks at the nodes, mends what the panel says differs, and returns how the cluster stood.
"""

from tests.rig.interruptions.jobs.applying import Applying
from tests.rig.interruptions.jobs.copying import Copying
from tests.rig.interruptions.jobs.launching import Launching
from tests.rig.interruptions.jobs.updating import Updating

JOBS = {"apply": Applying, "launch": Launching, "copy": Copying, "update": Updating}
