"""Nodes: the lists of hosts that people type, and the facts that nodes report."""
