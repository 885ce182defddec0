"""Parses what nodes report into typed records, with one module for each tool."""
