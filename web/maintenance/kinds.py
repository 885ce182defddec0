"""Customises the job page for a repair."""

from tasks.maintenance.kinds.repair import Repair
from web.jobs.previews import ChangePages

PAGES = {Repair.kind: ChangePages("repair")}
