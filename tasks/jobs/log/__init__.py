"""A job's log: its lines, steps and results."""
