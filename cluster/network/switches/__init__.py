"""Managed switches: what is plugged where, what a MikroTik reports, and what to change on it."""
