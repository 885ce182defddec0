"""The checks, which turn facts and intent into findings. Each module holds one theme."""
