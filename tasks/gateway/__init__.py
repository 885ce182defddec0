"""What the gateway stores and reads: aliases, keys, usage, and the way to each model."""
