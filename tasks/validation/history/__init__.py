"""Stores, queries and thins past validations and the baseline."""
