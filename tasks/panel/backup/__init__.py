"""Backs up, restores and resets the panel. One backup can fill either kind of database."""
