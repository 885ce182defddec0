"""Builds a launch plan, and checks it against the nodes before anything starts."""
