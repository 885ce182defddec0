"""Connections to nodes over SSH, and to switches over HTTPS."""
