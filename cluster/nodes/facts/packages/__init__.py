"""Parses what a node reports of its package and firmware installers."""
