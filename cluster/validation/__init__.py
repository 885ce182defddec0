"""Judges a cluster: the checks, their history and reports, and explanations of pasted text."""
