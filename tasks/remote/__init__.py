"""SSH sessions to nodes."""
