"""Roles, and what they allow a job to be given."""
