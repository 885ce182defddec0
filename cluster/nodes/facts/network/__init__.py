"""Parses a node's network facts: interfaces, routes, the ConnectX-7 and configuration files."""
