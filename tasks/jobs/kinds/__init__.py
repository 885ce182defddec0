"""The kind of job that follows an interruption."""
