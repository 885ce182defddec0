"""Turns a validation into a document to keep or to share."""
