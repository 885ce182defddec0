"""Baselines, comparisons and schedules."""
