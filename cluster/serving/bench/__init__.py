"""A benchmark's prompts, the reading of its replies, and the comparison of its figures."""
