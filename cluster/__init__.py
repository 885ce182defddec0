"""The data of a cluster, and the rules that judge it. Nothing here contacts a node."""
