"""Repairs, reboots and updates nodes."""
