"""Stores, queries and trims past validations and the baseline."""
