"""A validation run as a document to keep or to share."""
