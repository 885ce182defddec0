"""Stores, approves and imports recipes, with their files and secrets."""
