"""The 200G network: cables, address plans and switches. Nothing here contacts a node."""
