"""Adds, reads, edits and removes nodes, and manages the SSH keys on them."""
