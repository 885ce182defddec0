"""Backups: all that the panel stores, in one file that either kind of database can be filled from."""
