"""Watches the panel's own health: its disk, its database and its keys."""
