"""Looks after the panel itself: its worker, backups, pruning and encryption key."""
