"""Chooses the pings and bandwidth tests to run, and locates a fault from their results."""
