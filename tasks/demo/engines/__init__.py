"""Simulated inference servers: how they start, the memory they take, and their answers."""
