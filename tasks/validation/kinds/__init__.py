"""The job that validates a cluster."""
