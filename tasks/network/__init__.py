"""Finds cables, and reads and changes the 200G network on nodes and switches."""
