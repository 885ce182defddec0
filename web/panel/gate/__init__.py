"""Checks a request before Django sees it: its sender, host name, rate and size."""
