"""Tells people of changes of state, through Apprise."""
