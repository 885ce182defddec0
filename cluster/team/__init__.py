"""Helpers for the team's features: the audit log's export, and times as people type them."""
