"""Queues, runs, records and recovers jobs of every kind."""
