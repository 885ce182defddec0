"""Parses a node's SSH files: host keys, user keys and known_hosts."""
