"""Looks after models that are ready: gauges, probes, alerts and restarts."""
