"""The bodies with which a simulated engine answers, in one module for each API."""
