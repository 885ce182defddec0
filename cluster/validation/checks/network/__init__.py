"""Checks of the 200G network: cables, links, addresses, routes and switches."""
