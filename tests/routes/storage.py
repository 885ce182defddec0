"""Downloading ahead."""

JOBS = {"download": "operator"}
