"""Reads a running model's metrics, log and test requests, to tell whether it serves."""
