"""Keeps an eye on every cluster from inside a worker."""
