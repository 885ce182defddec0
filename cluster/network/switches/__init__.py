"""Switches: what is plugged into them, what a MikroTik reports, and what to change on it."""
