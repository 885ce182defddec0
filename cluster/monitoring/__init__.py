"""Judges what the watcher sees between validations, and says when schedules are due."""
