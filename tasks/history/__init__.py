"""Baselines, comparisons and schedules."""

from tasks.history.baselines import changes_since_baseline, note_run
from tasks.history.unattended import stand_down

__all__ = ["changes_since_baseline", "note_run", "stand_down"]
