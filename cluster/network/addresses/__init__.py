"""Chooses addresses and routes, and works out the files that give them to each node."""
