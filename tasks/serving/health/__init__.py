"""Watches running models: gauges, test requests, alerts and restarts."""
