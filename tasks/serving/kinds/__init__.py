"""The kinds of job that act on models."""
