"""A simulated MikroTik CRS812, written from RouterOS's manual and owners' reports.

It has not been compared with a real one.
"""
