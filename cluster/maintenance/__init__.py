"""Decides about updates: what is on offer, how it is installed, and whether it did harm."""
