"""Launches, stops, watches and benchmarks models on a cluster's nodes."""
