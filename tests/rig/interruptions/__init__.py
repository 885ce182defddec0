"""Interrupts jobs on the rig, and judges what is left. See docs/architecture.md."""
