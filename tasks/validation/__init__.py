"""Runs a validation: collects evidence, measures bandwidth, and stores the outcome."""
