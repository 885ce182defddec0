"""Runs the web server, the worker and Redis as one foreground command."""
